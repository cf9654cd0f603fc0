/* The tables of handles, and the conversions to and from Fortran's. */
#include "front.h"

struct slot *slot_chunks[KINDS][1 << (SLOT_BITS - CHUNK_BITS)];
static struct slot *unused[KINDS];
static int used[KINDS];

pthread_mutex_t front_mutex = PTHREAD_MUTEX_INITIALIZER;
bool threaded = true;

void *allocate(size_t count, size_t size)
{
	void *memory = calloc(count ? count : 1, size ? size : 1);
	if (!memory)
		abort_job(MPI_ERR_NO_MEM, "out of memory");
	return memory;
}

void *lengthen(void *array, size_t count, size_t size)
{
	if (count & (count - 1))
		return array; /* it doubled at the last power of two */
	void *longer = allocate(count ? 2 * count : 1, size);
	if (array)
		memcpy(longer, array, count * size);
	free(array);
	return longer;
}

char *copy_text(const char *text, size_t most)
{
	size_t length = strnlen(text, most);
	return memcpy(allocate(length + 1, 1), text, length);
}

/* Open MPI's Fortran library also reads up to this far past a handle, and passes on what it finds. */
enum { OVERRUN_SLOTS = 512 / sizeof(struct slot) + 1 };

#if FACE_OPENMPI
_Static_assert(offsetof(struct slot, fortran_marks) == 84 && offsetof(struct slot, fortran_index) == 104, "where libmpi_mpifh looks");
#endif

static struct slot *reach(enum kind kind, int index)
{
	if (index >> SLOT_BITS)
		abort_job(MPI_ERR_NO_MEM, "out of handles: the program has made 67 million objects of one kind, and not freed them");
	struct slot **chunk = &slot_chunks[kind][index >> CHUNK_BITS];
	if (!*chunk)
		*chunk = allocate((1 << CHUNK_BITS) + OVERRUN_SLOTS, sizeof **chunk);
	struct slot *slot = slot_at(kind, index);
	slot->index = index;
	return slot;
}

/* It runs before the constructors that define objects. */
__attribute__((constructor(101))) static void name_predefined(void)
{
#define NAME(kind, name, index) \
	if (kind != KIND_FILE) \
		reach(kind, slot_index((handle_t)(intptr_t)name))->handle = (handle_t)(intptr_t)name;
	PREDEFINED_HANDLES(NAME)
}

void object_define(enum kind kind, handle_t handle, struct object *object)
{
	object->handle = handle;
	object->predefined = true;
	struct slot *slot = slot_at(kind, slot_index(handle));
	slot->handle = handle;
	slot->object = object;
}

void *object_new(enum kind kind, size_t size, void (*destroy)(void *))
{
	struct object *object = allocate(1, size);
	lock();
	struct slot *slot = unused[kind];
	if (slot) {
		unused[kind] = slot->next_unused;
	} else {
		slot = reach(kind, PREDEFINED_SLOTS + used[kind]++);
#if FACE_OPENMPI
		slot->handle = &slot->index;
		slot->fortran_index = slot->index;
#else
		slot->handle = (int)(3u << 30 | (unsigned)(kind + 1) << SLOT_BITS | slot->index);
#endif
	}
	slot->object = object;
	unlock();
	object->handle = slot->handle;
	object->references = 1;
	object->destroy = destroy;
	return object;
}

void object_delete(enum kind kind, struct object *object)
{
	struct slot *slot = slot_at(kind, slot_index(object->handle));
	lock();
	slot->object = NULL;
#if FACE_OPENMPI
	if (kind == KIND_OP)
		slot->fortran_marks = 0;
#endif
	slot->next_unused = unused[kind];
	unused[kind] = slot;
	unlock();
	free(object);
}

static handle_t from_fortran(enum kind kind, MPI_Fint handle)
{
#if FACE_OPENMPI
	struct slot *slot = slot_at(kind, handle);
	return slot ? slot->handle : NULL;
#else
	(void)kind;
	return handle;
#endif
}

MPI_Fint PMPI_Comm_c2f(MPI_Comm handle) { return handle_to_fortran(handle); }
MPI_Comm PMPI_Comm_f2c(MPI_Fint handle) { return from_fortran(KIND_COMM, handle); }
MPI_Fint PMPI_Group_c2f(MPI_Group handle) { return handle_to_fortran(handle); }
MPI_Group PMPI_Group_f2c(MPI_Fint handle) { return from_fortran(KIND_GROUP, handle); }
MPI_Fint PMPI_Type_c2f(MPI_Datatype handle) { return handle_to_fortran(handle); }
MPI_Datatype PMPI_Type_f2c(MPI_Fint handle) { return from_fortran(KIND_DATATYPE, handle); }
MPI_Fint PMPI_Op_c2f(MPI_Op handle) { return handle_to_fortran(handle); }
MPI_Op PMPI_Op_f2c(MPI_Fint handle) { return from_fortran(KIND_OP, handle); }
MPI_Fint PMPI_Errhandler_c2f(MPI_Errhandler handle) { return handle_to_fortran(handle); }
MPI_Errhandler PMPI_Errhandler_f2c(MPI_Fint handle) { return from_fortran(KIND_ERRHANDLER, handle); }
MPI_Fint PMPI_Info_c2f(MPI_Info handle) { return handle_to_fortran(handle); }
MPI_Info PMPI_Info_f2c(MPI_Fint handle) { return from_fortran(KIND_INFO, handle); }
MPI_Fint PMPI_Request_c2f(MPI_Request handle) { return handle_to_fortran(handle); }
MPI_Request PMPI_Request_f2c(MPI_Fint handle) { return from_fortran(KIND_REQUEST, handle); }
MPI_Fint PMPI_Message_c2f(MPI_Message handle) { return handle_to_fortran(handle); }
MPI_Message PMPI_Message_f2c(MPI_Fint handle) { return from_fortran(KIND_MESSAGE, handle); }
MPI_Fint PMPI_Session_c2f(MPI_Session handle) { return handle_to_fortran(handle); }
MPI_Session PMPI_Session_f2c(MPI_Fint handle) { return from_fortran(KIND_SESSION, handle); }
MPI_Fint PMPI_Win_c2f(MPI_Win handle) { return handle_to_fortran(handle); }
MPI_Win PMPI_Win_f2c(MPI_Fint handle) { return from_fortran(KIND_WIN, handle); }

/* The null file is 0 in Fortran on both faces. */
MPI_Fint PMPI_File_c2f(MPI_File handle) { return handle == MPI_FILE_NULL ? 0 : handle_to_fortran(handle_of_file(handle)); }
MPI_File PMPI_File_f2c(MPI_Fint handle) { return handle == 0 ? MPI_FILE_NULL : file_handle(from_fortran(KIND_FILE, handle)); }
