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

struct datatype {
	struct object object;
	MPI_Count size;
	MPI_Aint lb, extent, true_lb, true_extent;
	bool committed;
	/* Any count of it lies in one piece, from true_lb on. */
	bool contiguous;
	/* The core's description, if it is committed and not contiguous. */
	uintptr_t core;
	/* The one predefined datatype that it consists of, which may be itself, or NULL if there are several. */
	struct datatype *basic;
	enum family family; /* of a predefined one */
	struct attribute *attributes;
	char name[MPI_MAX_OBJECT_NAME];
};

static inline struct datatype *datatype_of(MPI_Datatype handle) { return object_of(KIND_DATATYPE, handle); }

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
