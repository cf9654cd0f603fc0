/* Packing. The native form is the bytes of the data in order, as in a message. External32 is big-endian. */
#include "front.h"
#include "pack.h"
#include "typemap.h"

#include <float.h>

/* Checks that packed memory of size bytes has so many after position. */
static int check_room(const void *packed, MPI_Aint size, MPI_Aint position, MPI_Count bytes)
{
	if (size < 0 || position < 0)
		return REFUSE(MPI_ERR_ARG, "the size is %lld and the position %lld", (long long)size, (long long)position);
	if (bytes > 0 && bytes > size - position)
		return REFUSE(MPI_ERR_TRUNCATE, "%lld bytes from position %lld pass the end of the packed buffer, at %lld", (long long)bytes,
			      (long long)position, (long long)size);
	return packed || bytes == 0 ? MPI_SUCCESS : REFUSE(MPI_ERR_BUFFER, "the packed buffer is NULL");
}

static int move(enum direction direction, const void *address, int count, MPI_Datatype datatype, const void *packed, int size, int *position)
{
	struct core_buffer data;
	TRY(NOT_NULL(position));
	TRY(buffer_describe(&data, address, count, datatype_of(datatype)));
	TRY(check_room(packed, size, *position, data.bytes));
	if (data.bytes == 0)
		return MPI_SUCCESS;
	struct core_buffer flat = buffer_of_bytes((const char *)packed + *position, data.bytes);
	struct core_buffer *to = direction == PACKING ? &flat : &data, *from = direction == PACKING ? &data : &flat;
	if (data.type)
		core_copy(to, from);
	else
		memmove((void *)to->address, (void *)from->address, data.bytes);
	*position += data.bytes;
	return MPI_SUCCESS;
}

int PMPI_Pack(const void *inbuf, int incount, MPI_Datatype datatype, void *outbuf, int outsize, int *position, MPI_Comm comm)
{
	COMM(c, comm);
	return RAISE(c, move(PACKING, inbuf, incount, datatype, outbuf, outsize, position));
}

int PMPI_Unpack(const void *inbuf, int insize, int *position, void *outbuf, int outcount, MPI_Datatype datatype, MPI_Comm comm)
{
	COMM(c, comm);
	return RAISE(c, move(UNPACKING, outbuf, outcount, datatype, inbuf, insize, position));
}

int PMPI_Pack_size(int incount, MPI_Datatype datatype, MPI_Comm comm, int *size)
{
	COMM(c, comm);
	const struct datatype *t = datatype_of(datatype);
	CHECK(c, COUNT_GIVEN(incount));
	CHECK(c, datatype_check(t));
	CHECK(c, NOT_NULL(size));
	*size = int_or_undefined(scaled(incount, t->size));
	return MPI_SUCCESS;
}

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "external32 reverses the bytes of every number");

/* A number in the machine's byte order. */
union number {
	unsigned char bytes[16];
#if LDBL_MANT_DIG == 64
	long double extended;
	__float128 quad;
#endif
};

/* Converts one number of the basic datatype t, of native bytes in memory and external bytes when packed. */
static void convert_number(enum direction direction, const struct datatype *t, void *memory, int native, unsigned char *packed, int external)
{
	union number n = {{0}};
	if (direction == PACKING) {
		memcpy(n.bytes, memory, native);
	} else {
		/* A long has fewer bytes when packed. */
		if (t->family == FAMILY_SIGNED && t != datatype_of(MPI_WCHAR) && packed[0] >> 7)
			memset(n.bytes, 0xff, native);
		for (int i = 0; i < external; i++)
			n.bytes[i] = packed[external - 1 - i];
	}
#if LDBL_MANT_DIG == 64
	if (native == sizeof(long double) && (t->family == FAMILY_FLOAT || t->family == FAMILY_COMPLEX)) {
		if (direction == PACKING)
			n.quad = n.extended;
		else
			n.extended = n.quad;
	}
#endif
	if (direction == UNPACKING)
		memcpy(memory, n.bytes, native);
	else
		for (int i = 0; i < external; i++)
			packed[i] = n.bytes[external - 1 - i];
}

struct conversion {
	enum direction direction;
	unsigned char *packed;
	MPI_Count elements; /* that are left */
};

static enum step convert_basic(void *state, const struct datatype *t, uintptr_t address, MPI_Count count)
{
	struct conversion *c = state;
	if (t->members)
		return STEP_INTO;
	count = count < c->elements ? count : c->elements;
	c->elements -= count;
	int parts = t->family == FAMILY_COMPLEX || t->family == FAMILY_QUAD_COMPLEX ? 2 : 1;
	int native = t->size / parts, external = t->external_size / parts;
	for (count *= parts; count > 0; count--, address += native, c->packed += external)
		convert_number(c->direction, t, (void *)address, native, c->packed, external);
	return c->elements > 0 ? STEP_OVER : STEP_STOP;
}

void convert_external32(enum direction direction, const struct datatype *type, const void *address, MPI_Count elements, void *packed)
{
	if (elements > 0)
		datatype_walk(type, (uintptr_t)address, (elements - 1) / type->elements + 1, convert_basic, &(struct conversion){direction, packed, elements});
}

static int check_representation(const char *datarep)
{
	TRY(NOT_NULL(datarep));
	return strcmp(datarep, "external32") == 0 ? MPI_SUCCESS : REFUSE(MPI_ERR_UNSUPPORTED_DATAREP, "the representation \"%s\" is not external32", datarep);
}

static int move_external(enum direction direction, const char *datarep, const void *address, int count, const struct datatype *t, const void *packed,
			 MPI_Aint size, MPI_Aint *position)
{
	TRY(check_representation(datarep));
	TRY(NOT_NULL(position));
	TRY(buffer_check(address, count, t));
	MPI_Count bytes = count * t->external_size;
	TRY(check_room(packed, size, *position, bytes));
	if (bytes > 0)
		convert_external32(direction, t, address, count * t->elements, (char *)packed + *position);
	*position += bytes;
	return MPI_SUCCESS;
}

int PMPI_Pack_external(const char *datarep, const void *inbuf, int incount, MPI_Datatype datatype, void *outbuf, MPI_Aint outsize, MPI_Aint *position)
{
	return RAISE(NULL, move_external(PACKING, datarep, inbuf, incount, datatype_of(datatype), outbuf, outsize, position));
}

int PMPI_Unpack_external(const char datarep[], const void *inbuf, MPI_Aint insize, MPI_Aint *position, void *outbuf, int outcount, MPI_Datatype datatype)
{
	return RAISE(NULL, move_external(UNPACKING, datarep, outbuf, outcount, datatype_of(datatype), inbuf, insize, position));
}

int PMPI_Pack_external_size(const char *datarep, int incount, MPI_Datatype datatype, MPI_Aint *size)
{
	DATATYPE(t, datatype);
	CHECK(NULL, check_representation(datarep));
	CHECK(NULL, COUNT_GIVEN(incount));
	CHECK(NULL, NOT_NULL(size));
	MPI_Aint bytes = scaled(incount, t->external_size);
	*size = bytes == INT64_MAX ? MPI_UNDEFINED : bytes;
	return MPI_SUCCESS;
}
