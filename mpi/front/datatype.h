/* Datatypes, and the buffers that they describe. */

/* What the operators make of a predefined datatype. A float of 16 bytes is a long double, and a QUAD is IEEE's. */
enum family {
	FAMILY_SIGNED,
	FAMILY_UNSIGNED,
	FAMILY_FLOAT,
	FAMILY_QUAD,
	FAMILY_COMPLEX,
	FAMILY_QUAD_COMPLEX,
	FAMILY_LOGICAL,
	FAMILY_BYTE,
	FAMILY_PAIR,
	FAMILY_MARKER
};

/* So many copies of a datatype, at least one, each an extent after the last. */
struct member {
	MPI_Aint displacement;
	MPI_Count length;
	struct datatype *type;
};

struct datatype {
	struct object object;
	MPI_Count size;
	MPI_Aint lb, extent, true_lb, true_extent;
	bool committed;
	/* Any count of it lies in one piece, from true_lb on. */
	bool contiguous;
	/* The core's description, once one that is not contiguous has been used. */
	_Atomic uintptr_t core;
	/* The one predefined datatype that it consists of, which may be itself, or NULL if there are several. */
	struct datatype *basic;
	enum family family; /* of a predefined one */
	struct attribute *attributes;
	char name[MPI_MAX_OBJECT_NAME];

	/* Every datatype but a basic one is a list of members, which it holds, repeated stride bytes apart. */
	struct member *members;
	int member_count, repeats;
	MPI_Aint stride;
	int depth, alignment;
	MPI_Count elements, external_size;
	bool dense;                /* one of it lies in one piece */
	bool marked_lb, marked_ub; /* the program has set that bound */
	bool too_large;            /* its figures mean nothing, and no program gets it */
	struct contents *contents; /* NULL in a named one */
	atomic_int handles;        /* how many the program has to free */
	struct datatype *next;
};

static inline struct datatype *datatype_of(MPI_Datatype handle) { return object_of(KIND_DATATYPE, handle); }

static inline int datatype_check(const struct datatype *type)
{
	return type ? MPI_SUCCESS : REFUSE(MPI_ERR_TYPE, "the datatype is null, freed or no datatype");
}

/* In a PMPI_ function that has no communicator: declares t as the datatype of a handle, or returns an error. */
#define DATATYPE(t, handle) \
	struct datatype *t = datatype_of(handle); \
	CHECK(NULL, datatype_check(t))

/* Returns the core's description, or 0 for a contiguous datatype. The core must be loaded. */
uintptr_t datatype_core(struct datatype *type);

int buffer_check(const void *address, MPI_Count count, const struct datatype *type);
int buffer_describe_slowly(struct core_buffer *buffer, const void *address, MPI_Count count, struct datatype *type);

/* Checks a buffer, and describes it for the core. An operation that has begun no longer needs the datatype. */
static inline int buffer_describe(struct core_buffer *buffer, const void *address, MPI_Count count, struct datatype *type)
{
	if (UNLIKELY(!type || !type->object.predefined || !type->contiguous || count < 0 || !address || address == MPI_IN_PLACE))
		return buffer_describe_slowly(buffer, address, count, type);
	*buffer = (struct core_buffer){.address = (uintptr_t)address, .bytes = count * type->size, .count = count};
	return MPI_SUCCESS;
}

static inline struct core_buffer buffer_of_bytes(const void *address, int64_t bytes)
{
	return (struct core_buffer){.address = (uintptr_t)address, .bytes = bytes, .count = bytes};
}
