/* The predefined datatypes, and buffers. */
#include "front.h"
#include "typemap.h"

static void define(MPI_Datatype handle, const char *name, enum family family, int size)
{
	struct datatype *t = allocate(1, sizeof *t);
	t->size = t->extent = t->true_extent = t->external_size = size;
	t->committed = t->contiguous = t->dense = true;
	t->elements = size > 0;
	t->alignment = family == FAMILY_COMPLEX || family == FAMILY_QUAD_COMPLEX ? size / 2 : size;
	t->basic = t;
	t->family = family;
	strcpy(t->name, name);
	object_define(KIND_DATATYPE, handle, &t->object);
}

/* A pair is a C struct of a value and an index. */
static void define_pair(MPI_Datatype pair, MPI_Datatype value, MPI_Datatype index)
{
	struct datatype *t = datatype_of(pair), *first = datatype_of(value), *second = datatype_of(index);
	t->members = allocate(2, sizeof *t->members);
	t->repeats = 1;
	datatype_add(t, 0, 1, first);
	datatype_add(t, first->size > second->alignment ? first->size : second->alignment, 1, second);
	datatype_measure(t, true);
	t->basic = t;
}

__attribute__((constructor)) static void define_datatypes(void)
{
#define DEFINE(handle, name, family, size) define(handle, name, family, size);
	PREDEFINED_DATATYPES(DEFINE)
	datatype_of(MPI_LB)->marked_lb = datatype_of(MPI_UB)->marked_ub = true;
	datatype_of(MPI_LONG)->external_size = datatype_of(MPI_UNSIGNED_LONG)->external_size = 4;
	datatype_of(MPI_WCHAR)->external_size = 2;
	strcpy(datatype_of(MPI_C_COMPLEX)->name, "MPI_C_COMPLEX"); /* the first of its two names */
	define_pair(MPI_FLOAT_INT, MPI_FLOAT, MPI_INT);
	define_pair(MPI_DOUBLE_INT, MPI_DOUBLE, MPI_INT);
	define_pair(MPI_LONG_DOUBLE_INT, MPI_LONG_DOUBLE, MPI_INT);
	define_pair(MPI_LONG_INT, MPI_LONG, MPI_INT);
	define_pair(MPI_SHORT_INT, MPI_SHORT, MPI_INT);
	define_pair(MPI_2INT, MPI_INT, MPI_INT);
	define_pair(MPI_2REAL, MPI_REAL, MPI_REAL);
	define_pair(MPI_2DOUBLE_PRECISION, MPI_DOUBLE_PRECISION, MPI_DOUBLE_PRECISION);
	define_pair(MPI_2INTEGER, MPI_INTEGER, MPI_INTEGER);
#if FACE_OPENMPI
	define_pair(MPI_2COMPLEX, MPI_COMPLEX, MPI_COMPLEX);
	define_pair(MPI_2DOUBLE_COMPLEX, MPI_DOUBLE_COMPLEX, MPI_DOUBLE_COMPLEX);
#endif
}

static bool needs_describing(const struct datatype *t) { return !t->contiguous && !t->core; }

/* Has the core describe a datatype whose members it knows. */
static void describe(struct datatype *t)
{
	struct core_member *members = allocate(t->member_count, sizeof *members);
	for (int i = 0; i < t->member_count; i++) {
		const struct member *m = &t->members[i];
		const struct datatype *c = m->type;
		members[i] = c->contiguous ? (struct core_member){m->displacement + c->true_lb, m->length * c->size, 0}
					   : (struct core_member){m->displacement, m->length, c->core};
	}
	uintptr_t none = 0, described = core_type_new(members, t->member_count, t->repeats, t->stride, t->extent);
	free(members);
	if (!atomic_compare_exchange_strong(&t->core, &none, described))
		core_type_free(described); /* another thread was quicker */
}

uintptr_t datatype_core(struct datatype *t)
{
	if (!needs_describing(t))
		return t->core;
	struct {
		struct datatype *type;
		int next;
	} *path = allocate(t->depth + 1, sizeof *path);
	path[0].type = t;
	for (int top = 0; top >= 0;) {
		struct datatype *parent = path[top].type;
		if (path[top].next == parent->member_count) {
			describe(path[top--].type);
			continue;
		}
		struct datatype *child = parent->members[path[top].next++].type;
		if (needs_describing(child)) {
			path[++top].type = child;
			path[top].next = 0;
		}
	}
	free(path);
	return t->core;
}

int buffer_check(const void *address, MPI_Count count, const struct datatype *type)
{
	enum { FIRST_MAPPED = 4096 };
	TRY(COUNT_GIVEN(count));
	TRY(datatype_check(type));
	if (!type->committed)
		return REFUSE(MPI_ERR_TYPE, "the datatype is not committed");
	if (count == 0 || type->size == 0)
		return MPI_SUCCESS;
	if (scaled(count, type->size) > INT64_MAX / 4 || scaled(count, labs(type->extent)) > INT64_MAX / 4)
		return REFUSE(MPI_ERR_COUNT, "%lld of the datatype are larger than any memory", (long long)count);
	if (address == MPI_IN_PLACE)
		return REFUSE(MPI_ERR_BUFFER, "the buffer is MPI_IN_PLACE");
	if (address == MPI_BOTTOM && type->true_lb < FIRST_MAPPED)
		return REFUSE(MPI_ERR_BUFFER, "the buffer is NULL, and the datatype holds no addresses");
	return MPI_SUCCESS;
}

int buffer_describe_slowly(struct core_buffer *buffer, const void *address, MPI_Count count, struct datatype *type)
{
	TRY(buffer_check(address, count, type));
	*buffer = (struct core_buffer){.address = (uintptr_t)address, .bytes = count * type->size, .count = count};
	if (type->contiguous)
		buffer->address += type->true_lb;
	else
		buffer->type = datatype_core(type);
	return MPI_SUCCESS;
}
