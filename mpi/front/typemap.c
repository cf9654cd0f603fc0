/* The sizes and bounds of derived datatypes, and their lives. */
#include "front.h"
#include "typemap.h"

/* It holds any product of a count and a distance. */
typedef __int128 wide;

/* The engine takes sizes and distances up to this. */
static bool reachable(wide n) { return n > -(INT64_MAX / 2) && n < INT64_MAX / 2; }

/* Drops a reference, and lists the datatype if it was the last. */
static void release(struct datatype *t, struct datatype **dying)
{
	if (!t->object.predefined && atomic_fetch_sub_explicit(&t->object.references, 1, memory_order_acq_rel) == 1) {
		t->next = *dying;
		*dying = t;
	}
}

/* It does not recurse, because datatypes nest deeper than a stack. */
static void destroy(void *object)
{
	for (struct datatype *dying = object, *t; (t = dying);) {
		dying = t->next;
		for (int i = 0; i < t->member_count; i++)
			release(t->members[i].type, &dying);
		if (t->contents) {
			for (int i = 0; i < t->contents->type_count; i++)
				release(t->contents->types[i], &dying);
			free(t->contents->integers);
			free(t->contents->addresses);
			free(t->contents->types);
			free(t->contents);
		}
		if (t->core)
			core_type_free(t->core);
		free(t->members);
		object_delete(KIND_DATATYPE, &t->object);
	}
}

struct datatype *datatype_new(int members)
{
	struct datatype *t = object_new(KIND_DATATYPE, sizeof *t, destroy);
	t->members = allocate(members, sizeof *t->members);
	t->repeats = 1;
	return t;
}

void datatype_add(struct datatype *t, MPI_Aint displacement, MPI_Count length, struct datatype *type)
{
	/* An empty datatype can still be reduced. */
	if (!t->basic)
		t->basic = type->basic;
	if (length > 0)
		t->members[t->member_count++] = (struct member){displacement, length, hold(type)};
}

/* The least or the greatest of some addresses. */
struct bound {
	wide at;
	bool found;
	bool marked; /* by MPI_LB, MPI_UB or a resizing, which overrule the data */
};

enum side { LOWER = -1, UPPER = 1 };

/* Takes in copies of an address that are step apart. */
static void extend(struct bound *b, enum side side, bool marked, wide at, MPI_Count copies, MPI_Aint step)
{
	if ((step < 0) == (side == LOWER))
		at += (wide)(copies - 1) * step;
	if (!b->found || marked > b->marked || (marked == b->marked && side * at > side * b->at))
		*b = (struct bound){at, true, marked};
}

/* Returns where a bound of the members is, once they are repeated. */
static MPI_Aint repeated(struct datatype *t, struct bound b, enum side side)
{
	if (b.found)
		extend(&b, side, b.marked, b.at, t->repeats, t->stride);
	t->too_large |= !reachable(b.at);
	return t->too_large ? 0 : b.at;
}

static void measure_bounds(struct datatype *t, bool padded)
{
	struct bound lb = {0}, ub = {0}, low = {0}, high = {0};
	for (struct member *m = t->members; m < t->members + t->member_count; m++) {
		const struct datatype *c = m->type;
		wide at = m->displacement;
		if (c->size > 0) {
			extend(&low, LOWER, false, at + c->true_lb, m->length, c->extent);
			extend(&high, UPPER, false, at + c->true_lb + c->true_extent, m->length, c->extent);
		}
		if (c->size > 0 || c->marked_lb)
			extend(&lb, LOWER, c->marked_lb, at + c->lb, m->length, c->extent);
		if (c->size > 0 || c->marked_ub)
			extend(&ub, UPPER, c->marked_ub, at + c->lb + c->extent, m->length, c->extent);
	}
	t->marked_lb = lb.marked;
	t->marked_ub = ub.marked;
	t->true_lb = repeated(t, low, LOWER);
	t->true_extent = repeated(t, high, UPPER) - t->true_lb;
	t->lb = repeated(t, lb, LOWER);
	t->extent = repeated(t, ub, UPPER) - t->lb;
	t->too_large |= !reachable(t->extent) || !reachable(t->true_extent);
	if (padded && !t->too_large && !t->marked_ub && t->extent > 0)
		t->extent += (t->alignment - t->extent % t->alignment) % t->alignment;
}

static void measure_data(struct datatype *t)
{
	wide size = 0, elements = 0, external_size = 0, end = 0;
	t->dense = true;
	t->alignment = 1;
	for (struct member *m = t->members; m < t->members + t->member_count && !t->too_large; m++) {
		const struct datatype *c = m->type;
		t->depth = c->depth >= t->depth ? c->depth + 1 : t->depth;
		t->too_large = c->too_large;
		if (c->size == 0)
			continue;
		wide start = (wide)m->displacement + c->true_lb;
		t->dense &= (m->length == 1 ? c->dense : c->contiguous) && (size == 0 || start == end);
		t->basic = size == 0 || t->basic == c->basic ? c->basic : NULL;
		t->alignment = c->alignment > t->alignment ? c->alignment : t->alignment;
		end = start + (wide)m->length * c->size;
		size += (wide)m->length * c->size;
		elements += (wide)m->length * c->elements;
		external_size += (wide)m->length * c->external_size;
		t->too_large |= !reachable(size);
	}
	if ((t->too_large = t->too_large || !reachable(size * t->repeats)))
		return;
	t->dense &= t->repeats == 1 || size == 0 || t->stride == size;
	t->size = size * t->repeats;
	t->elements = elements * t->repeats;
	t->external_size = external_size * t->repeats;
}

static void note_contiguity(struct datatype *t) { t->contiguous = t->size == 0 || (t->dense && t->extent == t->size); }

void datatype_measure(struct datatype *t, bool padded)
{
	measure_data(t);
	measure_bounds(t, padded);
	note_contiguity(t);
}

void datatype_resize(struct datatype *t, MPI_Aint lb, MPI_Aint extent)
{
	t->too_large |= !reachable(lb) || !reachable(extent) || !reachable((wide)lb + extent);
	t->lb = t->too_large ? 0 : lb;
	t->extent = t->too_large ? 0 : extent;
	t->marked_lb = t->marked_ub = true;
	note_contiguity(t);
}

static struct contents *keep(const struct recipe *r)
{
	enum { LISTS = sizeof r->integers / sizeof *r->integers };
	struct contents *c = allocate(1, sizeof *c);
	*c = (struct contents){.combiner = r->combiner, .address_count = r->address_count, .type_count = r->type_count};
	size_t integers = 0;
	for (int i = 0; i < LISTS; i++)
		integers += r->integers[i].count;
	c->integers = allocate(integers, sizeof *c->integers);
	c->addresses = allocate(c->address_count, sizeof *c->addresses);
	c->types = allocate(c->type_count, sizeof *c->types);
	integers = 0;
	for (int i = 0; i < LISTS; i++)
		for (int j = 0; j < r->integers[i].count; j++)
			c->integers[integers++] = r->integers[i].values[j];
	c->integer_count = integers;
	for (int i = 0; i < c->address_count; i++)
		c->addresses[i] = r->addresses[i];
	for (int i = 0; i < c->type_count; i++)
		c->types[i] = hold(datatype_of(r->types[i]));
	return c;
}

int datatype_publish(struct datatype *t, const struct recipe *recipe, MPI_Datatype *handle)
{
	if (t->too_large || !handle) {
		drop(t);
		return handle ? REFUSE(MPI_ERR_VALUE_TOO_LARGE, "the datatype is larger than any memory") : REFUSE(MPI_ERR_ARG, "newtype is NULL");
	}
	t->contents = keep(recipe);
	t->handles = 1;
	*handle = t->object.handle;
	return MPI_SUCCESS;
}

/* Copies of a datatype that are being walked, and how far the first of them has come. */
struct place {
	const struct datatype *type;
	uintptr_t address;
	MPI_Count copies, repeat;
	int member;
};

void datatype_walk(const struct datatype *type, uintptr_t address, MPI_Count count, visitor *visit, void *state)
{
	if (type->size == 0 || count == 0 || visit(state, type, address, count) != STEP_INTO)
		return;
	struct place *path = allocate(type->depth + 1, sizeof *path);
	path[0] = (struct place){.type = type, .address = address, .copies = count};
	for (int top = 0; top >= 0;) {
		struct place *p = &path[top];
		const struct datatype *t = p->type;
		if (p->copies == 0) {
			top--;
		} else if (p->member < t->member_count) {
			const struct member *m = &t->members[p->member++];
			uintptr_t at = p->address + p->repeat * t->stride + m->displacement;
			enum step step = m->type->size == 0 ? STEP_OVER : visit(state, m->type, at, m->length);
			if (step == STEP_STOP)
				break;
			if (step == STEP_INTO)
				path[++top] = (struct place){.type = m->type, .address = at, .copies = m->length};
		} else if (p->member = 0, ++p->repeat == t->repeats) {
			*p = (struct place){.type = t, .address = p->address + t->extent, .copies = p->copies - 1};
		}
	}
	free(path);
}
