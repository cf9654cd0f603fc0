/* The predefined datatypes, and buffers. */
#include "front.h"

static void define(MPI_Datatype handle, const char *name, enum family family, int size)
{
	struct datatype *t = allocate(1, sizeof *t);
	t->size = t->extent = t->true_extent = size;
	t->committed = t->contiguous = true;
	t->basic = t;
	t->family = family;
	strcpy(t->name, name);
	object_define(KIND_DATATYPE, handle, &t->object);
}

__attribute__((constructor)) static void define_datatypes(void)
{
#define DEFINE(handle, name, family, size) define(handle, name, family, size);
	PREDEFINED_DATATYPES(DEFINE)
}

int buffer_describe_slowly(struct core_buffer *buffer, const void *address, MPI_Count count, struct datatype *type)
{
	if (count < 0)
		return REFUSE(MPI_ERR_COUNT, "the count is %lld", (long long)count);
	if (!type)
		return REFUSE(MPI_ERR_TYPE, "the datatype is null, freed or no datatype");
	if (count > 0 && type->size > 0 && (!address || address == MPI_IN_PLACE))
		return REFUSE(MPI_ERR_BUFFER, "the buffer is %s", address ? "MPI_IN_PLACE" : "NULL");
	*buffer = buffer_of_bytes(address, count * type->size);
	return MPI_SUCCESS;
}
