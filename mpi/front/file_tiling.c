/* Where the bytes of a view lie in the file. */
#include "front.h"
#include "file_view.h"
#include "typemap.h"

void stripes_add(struct stripes *s, int64_t first, struct stripe added)
{
	if (added.count > 1 && added.stride == added.length)
		added = (struct stripe){.offset = added.offset, .length = added.length * added.count, .count = 1};
	struct stripe *last = s->count > first ? &s->all[s->count - 1] : NULL;
	if (last && last->count == 1 && added.count == 1 && added.offset == last->offset + last->length) {
		last->length += added.length;
		return;
	}
	if (last && last->length == added.length) {
		int64_t stride = last->count > 1 ? last->stride : added.offset - last->offset;
		if (added.offset == last->offset + last->count * stride && (added.count == 1 || added.stride == stride)) {
			last->stride = stride;
			last->count += added.count;
			return;
		}
	}
	added.before = last ? last->before + last->count * last->length : 0;
	s->all = lengthen(s->all, s->count, sizeof *s->all);
	s->all[s->count++] = added;
}

struct laying {
	struct tiling *tiling;
	int64_t start, end; /* of the last run */
	bool descends;
};

static void lay(struct laying *l, int64_t offset, int64_t length, int64_t count, int64_t stride)
{
	l->descends |= offset < l->start || (count > 1 && stride < 0);
	l->tiling->overlaps |= offset < l->end || (count > 1 && stride < length);
	l->start = offset + (count - 1) * stride;
	l->end = l->start + length;
	stripes_add(&l->tiling->stripes, 0, (struct stripe){offset, length, count, stride, 0});
}

static enum step lay_copies(void *state, const struct datatype *t, uintptr_t address, MPI_Count copies)
{
	struct laying *l = state;
	const struct member *m = t->members;
	if (t->contiguous)
		lay(l, address + t->true_lb, copies * t->size, 1, 0);
	else if (t->dense)
		lay(l, address + t->true_lb, t->size, copies, t->extent);
	else if (t->member_count == 1 && (m->length == 1 ? m->type->dense : m->type->contiguous))
		for (MPI_Count i = 0; i < copies; i++)
			lay(l, address + i * t->extent + m->displacement + m->type->true_lb, m->length * m->type->size, t->repeats, t->stride);
	else
		return STEP_INTO;
	return l->descends ? STEP_STOP : STEP_OVER;
}

/* A bad layout has the class that ROMIO gives it. */
int tiling_make(struct tiling *t, const struct datatype *type, int64_t displacement, bool may_overlap)
{
	*t = (struct tiling){.displacement = displacement, .size = type->size, .extent = type->extent, .tangled = type->extent < type->true_extent};
	struct laying l = {.tiling = t};
	datatype_walk(type, 0, 1, lay_copies, &l);
	if (l.descends || type->extent < 0)
		return REFUSE(MPI_ERR_IO, "the displacements of an etype or a filetype must not be negative, or decrease");
	if (t->overlaps && !may_overlap)
		return REFUSE(MPI_ERR_IO, "an etype or a filetype may overlap itself only in a file that is read-only");
	if (type->contiguous && type->size > 0)
		t->size = t->extent = t->stripes.all->length = FILE_LIMIT; /* the tiles are one run */
	for (int64_t i = 0; i < t->stripes.count; i++)
		t->runs += t->stripes.all[i].count;
	return MPI_SUCCESS;
}

struct cursor cursor_at(const struct tiling *t, int64_t position, int64_t bytes)
{
	if (bytes == 0)
		return (struct cursor){0};
	int64_t within = position % t->size, low = 0;
	for (int64_t high = t->stripes.count; high - low > 1;) {
		int64_t middle = low + (high - low) / 2;
		*(t->stripes.all[middle].before <= within ? &low : &high) = middle;
	}
	const struct stripe *s = &t->stripes.all[low];
	within -= s->before;
	return (struct cursor){.tiling = t, .stripe = s, .tile = position / t->size, .run = within / s->length, .within = within % s->length, .left = bytes};
}

static int64_t offset_of(const struct cursor *c)
{
	__int128 offset = (__int128)c->tile * c->tiling->extent + c->tiling->displacement + c->stripe->offset + c->run * c->stripe->stride + c->within;
	return offset < FILE_LIMIT ? (int64_t)offset : FILE_LIMIT;
}

bool cursor_next(struct cursor *c)
{
	if (c->left == 0)
		return false;
	c->offset = offset_of(c);
	c->length = least(c->stripe->length - c->within, c->left);
	c->left -= c->length;
	c->within = 0;
	if (++c->run < c->stripe->count)
		return true;
	c->run = 0;
	if (++c->stripe == c->tiling->stripes.all + c->tiling->stripes.count) {
		c->stripe = c->tiling->stripes.all;
		c->tile++;
	}
	return true;
}

int64_t tiling_offset(const struct tiling *t, int64_t position)
{
	struct cursor c = cursor_at(t, position, 1);
	return offset_of(&c);
}

int64_t tiling_search(const struct tiling *t, int64_t low, int64_t high, int64_t offset)
{
	while (low < high) {
		int64_t middle = low + (high - low) / 2;
		if (tiling_offset(t, middle) < offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

bool tiling_ascends(const struct tiling *t, int64_t position, int64_t bytes)
{
	return !t->overlaps && (!t->tangled || position / t->size == (position + bytes - 1) / t->size);
}
