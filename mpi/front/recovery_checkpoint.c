/* The checkpoints of muster.h. */
#include "front.h"
#include "../recovery/muster.h"

#include <limits.h>
#include <stdio.h>

_Static_assert(MUSTER_MAX_DIMS == CORE_DIMENSIONS, "the core takes every piece");

/* Writes the stored format's name for a predefined datatype. The core stores bytes where it knows no such name. */
static void name_number(const struct datatype *basic, char *name, size_t size)
{
	static const char *const letters[FAMILY_MARKER + 1] = {
		[FAMILY_SIGNED] = "i", [FAMILY_UNSIGNED] = "u", [FAMILY_LOGICAL] = "u", [FAMILY_FLOAT] = "f", [FAMILY_COMPLEX] = "c"};
	if (basic && basic->family == FAMILY_LOGICAL && basic->size == 1)
		snprintf(name, size, "bool");
	else if (basic && letters[basic->family])
		snprintf(name, size, "%s%d", letters[basic->family], 8 * (unsigned char)basic->size);
}

/* The core checks the box against the shape. */
static int describe(struct core_piece *described, const muster_piece *p)
{
	TRY(NOT_NULL(p->name));
	if (p->ndims < 0 || p->ndims > MUSTER_MAX_DIMS)
		return REFUSE(MPI_ERR_DIMS, "ndims is %d, and must be from 0 to %d", p->ndims, MUSTER_MAX_DIMS);
	if (p->ndims < MUSTER_MAX_DIMS && (p->shape[p->ndims] || p->start[p->ndims] || p->size[p->ndims]))
		return REFUSE(MPI_ERR_DIMS, "ndims is %d, but the shape, the start or the size has more dimensions", p->ndims);
	struct datatype *type = datatype_of(p->type);
	TRY(datatype_check(type));
	if (type->size == 0 || type->size > INT_MAX)
		return REFUSE(MPI_ERR_TYPE, "the datatype has %lld bytes, and an element must have from 1 to %d", (long long)type->size, INT_MAX);
	*described = (struct core_piece){.name = (char *)p->name, .dimensions = p->ndims, .constant = p->constant};
	bool empty = false;
	for (int64_t d = p->ndims - 1, gapless = type->extent; d >= 0; d--) {
		if (p->size[d] < 0)
			return REFUSE(MPI_ERR_COUNT, "size[%d] is %lld, and must not be negative", (int)d, (long long)p->size[d]);
		described->shape[d] = p->shape[d];
		described->start[d] = p->start[d];
		described->size[d] = p->size[d];
		described->stride[d] = p->stride[d] ? p->stride[d] : gapless;
		if (__builtin_mul_overflow(described->stride[d], p->size[d], &gapless))
			return REFUSE(MPI_ERR_COUNT, "the box is larger than any memory");
		empty = empty || p->size[d] == 0;
	}
	name_number(type->basic, described->number, sizeof described->number);
	described->first.bytes = type->size;
	return empty ? MPI_SUCCESS : buffer_describe(&described->first, p->data, 1, type);
}

/* The caller frees the result. */
static struct core_piece *describe_all(const char *call, int count, const muster_piece pieces[])
{
	recovery_require(call, ARRAY(pieces, count));
	struct core_piece *described = allocate(count, sizeof *described);
	for (int i = 0; i < count; i++) {
		int code = describe(&described[i], &pieces[i]);
		if (code != MPI_SUCCESS) {
			char place[64];
			snprintf(place, sizeof place, "%s: piece \"%.32s\"", call, pieces[i].name ? pieces[i].name : "");
			recovery_require(place, code);
		}
	}
	return described;
}

int muster_save(int step, int count, const muster_piece pieces[])
{
	if (!recovery_enter(__func__))
		return MPI_ERR_REVOKED;
	struct core_piece *described = describe_all(__func__, count, pieces);
	bool done = core_loop_save(step, described, count, recovery_retiring());
	free(described);
	return done ? MPI_SUCCESS : MPI_ERR_REVOKED;
}

int muster_load(int *step, int count, const muster_piece pieces[])
{
	recovery_require(__func__, NOT_NULL(step));
	*step = 0;
	if (!recovery_enter(__func__))
		return MPI_ERR_REVOKED;
	struct core_piece *described = describe_all(__func__, count, pieces);
	bool done = core_loop_load(step, described, count);
	free(described);
	return done ? MPI_SUCCESS : MPI_ERR_REVOKED;
}

int muster_length(const char *name, int64_t *length)
{
	recovery_require(__func__, name ? NOT_NULL(length) : NOT_NULL(name));
	*length = -1;
	return recovery_enter(__func__) && core_loop_length((char *)name, length) ? MPI_SUCCESS : MPI_ERR_REVOKED;
}

int muster_flush(void) { return recovery_enter(__func__) && core_loop_flush() ? MPI_SUCCESS : MPI_ERR_REVOKED; }
