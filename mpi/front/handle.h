/* Objects, and the handles by which a program names them. */
#include <pthread.h>

enum kind {
	KIND_COMM,
	KIND_GROUP,
	KIND_DATATYPE,
	KIND_OP,
	KIND_ERRHANDLER,
	KIND_INFO,
	KIND_REQUEST,
	KIND_MESSAGE,
	KIND_SESSION,
	KIND_WIN,
	KIND_FILE,
	KINDS
};

/* Any handle of this face. On Open MPI's it points at the index of its slot. On MPICH's it holds that index. */
#if FACE_OPENMPI
typedef void *handle_t;
#else
typedef int handle_t;
#endif

/* MPI_File is a pointer on MPICH's face too. There it holds the number. */
static inline MPI_File file_handle(handle_t handle) { return (MPI_File)(uintptr_t)handle; }
static inline handle_t handle_of_file(MPI_File file) { return (handle_t)(uintptr_t)file; }

/* Every object begins with this. */
struct object {
	handle_t handle;
	atomic_int references;
	bool predefined;
	/* Frees what the object holds, and the object. */
	void (*destroy)(void *object);
};

/* Slots never move and are never freed, so a look-up needs no lock, and a stale handle is only an error. */
struct slot {
	int index;
	handle_t handle;
	void *object;
	struct slot *next_unused;
#if FACE_OPENMPI
	/* Open MPI's Fortran library reaches through handles: it marks its operators, and reads a request's index. */
	char unused[52];
	unsigned fortran_marks, also_unused[4];
	int fortran_index;
#endif
};

enum { SLOT_BITS = 26, CHUNK_BITS = 12, PREDEFINED_SLOTS = 256 };
extern struct slot *slot_chunks[KINDS][1 << (SLOT_BITS - CHUNK_BITS)];

static inline struct slot *slot_at(enum kind kind, unsigned index)
{
	struct slot *chunk = index >> SLOT_BITS ? NULL : slot_chunks[kind][index >> CHUNK_BITS];
	return chunk ? &chunk[index & ((1 << CHUNK_BITS) - 1)] : NULL;
}

static inline unsigned slot_index(handle_t handle)
{
#if FACE_OPENMPI
	return (uintptr_t)handle < 4096 ? ~0u : *(unsigned *)handle;
#else
	/* The top two bits are 3 for what a program has made, 2 for the pair types, 1 for the rest, and 0 for a null handle. */
	unsigned bits = handle, class = bits >> 30;
	return class == 3 ? bits & ((1 << SLOT_BITS) - 1) : class ? (bits & 0x7f) | (class == 2) << 7 : PREDEFINED_SLOTS - 1;
#endif
}

static inline MPI_Fint handle_to_fortran(handle_t handle) { return FACE_OPENMPI ? (MPI_Fint)slot_index(handle) : (MPI_Fint)(intptr_t)handle; }

/* Returns NULL for a null handle, and for anything that is no live handle of this kind. */
static inline void *object_of(enum kind kind, handle_t handle)
{
	struct slot *slot = slot_at(kind, slot_index(handle));
	return slot && slot->handle == handle ? slot->object : NULL;
}

/* Gives a predefined handle its object, which is never destroyed. Constructors may call it. */
void object_define(enum kind kind, handle_t handle, struct object *object);
/* Returns a zeroed object with a handle and one reference. */
void *object_new(enum kind kind, size_t size, void (*destroy)(void *object));
/* Makes the handle invalid and frees the object's memory. It is the last thing that destroy does. */
void object_delete(enum kind kind, struct object *object);

/* The last drop destroys the object. Both take NULL, and neither may be called with the lock held. */
static inline void *hold(void *object)
{
	struct object *o = object;
	if (o && !o->predefined)
		atomic_fetch_add_explicit(&o->references, 1, memory_order_relaxed);
	return o;
}

static inline void drop(void *object)
{
	struct object *o = object;
	if (o && !o->predefined && atomic_fetch_sub_explicit(&o->references, 1, memory_order_acq_rel) == 1)
		o->destroy(o);
}

/* Zeroed memory. Without it the job ends, as it would in the core. */
void *allocate(size_t count, size_t size);
/* Makes room for one more element in an array that has count, and has only ever been lengthened by this. */
void *lengthen(void *array, size_t count, size_t size);
/* Returns a copy of at most so many characters. */
char *copy_text(const char *text, size_t most);

/* One lock guards the front's shared lists, for a few instructions at a time. It is not recursive, object_new and
 * object_delete take it, and it is never held across a call of the core or of the program. */
extern pthread_mutex_t front_mutex;
/* False once the program has said that one thread at a time calls MPI. */
extern bool threaded;

static inline void lock(void)
{
	if (threaded)
		pthread_mutex_lock(&front_mutex);
}

static inline void unlock(void)
{
	if (threaded)
		pthread_mutex_unlock(&front_mutex);
}
