/* Random nested datatypes against a model that lists every element. ranks: 2 */
#include "check.h"

enum { DEEPEST = 4, MOST = 6000, REACH = 1 << 16 };

struct model {
	MPI_Datatype type;
	int count, size;
	struct {
		MPI_Aint at;
		int size;
	} elements[MOST];
};

static int draw(int least, int most)
{
	static unsigned long long state = 1;
	state = state * 6364136223846793005u + 1442695040888963407u;
	return least + (int)((state >> 33) % (most - least + 1));
}

static MPI_Aint extent_of(const struct model *m)
{
	MPI_Aint lb, extent;
	OK(MPI_Type_get_extent(m->type, &lb, &extent));
	return extent;
}

static void append(struct model *m, MPI_Aint at, int length, const struct model *old)
{
	for (int i = 0; i < length; i++, at += extent_of(old))
		for (int j = 0; j < old->count; j++) {
			TRUE(m->count < MOST);
			m->elements[m->count] = old->elements[j];
			m->elements[m->count++].at += at;
			m->size += old->elements[j].size;
		}
}

static void release(struct model *m)
{
	int integers, addresses, types, combiner;
	OK(MPI_Type_get_envelope(m->type, &integers, &addresses, &types, &combiner));
	if (combiner != MPI_COMBINER_NAMED)
		OK(MPI_Type_free(&m->type));
}

static void draw_basic(struct model *m)
{
	switch (draw(0, 3)) {
	case 0: *m = (struct model){MPI_CHAR, 1, 1, {{0, 1}}}; break;
	case 1: *m = (struct model){MPI_INT, 1, 4, {{0, 4}}}; break;
	case 2: *m = (struct model){MPI_DOUBLE, 1, 8, {{0, 8}}}; break;
	default: *m = (struct model){MPI_SHORT_INT, 2, 6, {{0, 2}, {4, 4}}};
	}
}

static void draw_type(struct model *m, int depth)
{
	static struct model members[DEEPEST][3];
	if (depth == 0) {
		draw_basic(m);
		return;
	}
	struct model *old = members[depth - 1];
	MPI_Datatype types[3];
	MPI_Aint bytes[3];
	int lengths[3], indices[3], n = draw(0, 15) ? draw(1, 3) : 0, kind = draw(0, 9);
	for (int i = 0; i < 3; i++) {
		draw_type(&old[i], i == 0 ? depth - 1 : draw(0, depth - 1));
		types[i] = old[i].type;
		lengths[i] = draw(0, 15) ? draw(1, 2) : 0;
		indices[i] = draw(-2, 3);
		bytes[i] = draw(0, 2) ? draw(-40, 40) : i * lengths[0] * extent_of(old);
	}
	MPI_Aint extent = extent_of(old);
	m->count = m->size = 0;
	switch (kind) {
	case 0: OK(MPI_Type_contiguous(n, types[0], &m->type)); break;
	case 1: OK(MPI_Type_vector(n, lengths[0], indices[0], types[0], &m->type)); break;
	case 2: OK(MPI_Type_create_hvector(n, lengths[0], bytes[0], types[0], &m->type)); break;
	case 3: OK(MPI_Type_indexed(n, lengths, indices, types[0], &m->type)); break;
	case 4: OK(MPI_Type_create_hindexed(n, lengths, bytes, types[0], &m->type)); break;
	case 5: OK(MPI_Type_create_indexed_block(n, lengths[0], indices, types[0], &m->type)); break;
	case 6: OK(MPI_Type_create_hindexed_block(n, lengths[0], bytes, types[0], &m->type)); break;
	case 7: OK(MPI_Type_create_struct(n, lengths, bytes, types, &m->type)); break;
	case 8: OK(MPI_Type_create_resized(types[0], bytes[0], bytes[1], &m->type)); break;
	default: OK(MPI_Type_dup(types[0], &m->type));
	}
	for (int i = 0; i < (kind >= 8 ? 1 : n); i++) {
		MPI_Aint at[] = {i * extent, i * indices[0] * extent, i * bytes[0], indices[i] * extent, bytes[i], indices[i] * extent, bytes[i], bytes[i], 0, 0};
		int length[] = {1, lengths[0], lengths[0], lengths[i], lengths[i], lengths[0], lengths[0], lengths[i], 1, 1};
		append(m, at[kind], length[kind], &old[kind == 7 ? i : 0]);
	}
	for (int i = 0; i < 3; i++)
		release(&old[i]);
}

static unsigned char memory[2 * REACH], *const origin = memory + REACH;

static void check_measures(const struct model *m)
{
	MPI_Aint low = REACH, high = -REACH, true_lb, true_extent;
	int bytes;
	for (int i = 0; i < m->count; i++) {
		MPI_Aint start = m->elements[i].at, end = start + m->elements[i].size;
		low = start < low ? start : low;
		high = end > high ? end : high;
	}
	OK(MPI_Type_size(m->type, &bytes));
	EQUAL(bytes, m->size);
	OK(MPI_Type_get_true_extent(m->type, &true_lb, &true_extent));
	EQUAL(true_lb, m->count ? low : 0);
	EQUAL(true_extent, m->count ? high - low : 0);
}

/* all lists count copies of type. */
static void check_packing(MPI_Datatype type, int count, const struct model *all)
{
	static unsigned char native[8 * MOST], external[8 * MOST], sent[8 * MOST];
	int position = 0, at = 0, elements;
	MPI_Aint external_position = 0;
	MPI_Status status;
	OK(MPI_Pack(origin, count, type, native, sizeof native, &position, MPI_COMM_WORLD));
	OK(MPI_Pack_external("external32", origin, count, type, external, sizeof external, &external_position));
	OK(MPI_Sendrecv(origin, count, type, 1 - rank, 0, sent, sizeof sent, MPI_PACKED, 1 - rank, 0, MPI_COMM_WORLD, &status));
	EQUAL(position, all->size);
	EQUAL(external_position, all->size);
	EQUAL(memcmp(sent, native, all->size), 0);
	for (int i = 0; i < all->count; at += all->elements[i++].size) {
		for (int j = 0; j < all->elements[i].size; j++) {
			EQUAL(native[at + j], origin[all->elements[i].at + j]);
			EQUAL(external[at + all->elements[i].size - 1 - j], native[at + j]);
		}
		OK(MPI_Status_set_elements(&status, type, i));
		OK(MPI_Get_count(&status, MPI_BYTE, &elements));
		EQUAL(elements, at);
		OK(MPI_Status_set_elements(&status, MPI_BYTE, at + 1));
		OK(MPI_Get_elements(&status, type, &elements));
		EQUAL(elements, all->elements[i].size == 1 ? i + 1 : MPI_UNDEFINED);
	}
}

/* A short message changes its own bytes, and no others. Elements that overlap get the same bytes. */
static void check_receiving(MPI_Datatype type, int count, const struct model *all)
{
	static unsigned char target[2 * REACH], want[2 * REACH];
	unsigned char message[8 * MOST];
	int n = draw(0, all->count), bytes = 0, elements;
	MPI_Status status;
	for (int i = 0; i < n; i++)
		for (int j = 0; j < all->elements[i].size; j++)
			message[bytes++] = want[REACH + all->elements[i].at + j] = origin[all->elements[i].at + j];
	OK(MPI_Sendrecv(message, bytes, MPI_PACKED, 1 - rank, 0, target + REACH, count, type, 1 - rank, 0, MPI_COMM_WORLD, &status));
	OK(MPI_Get_elements(&status, type, &elements));
	EQUAL(elements, n);
	EQUAL(memcmp(target, want, sizeof want), 0);
	memset(target, 0, sizeof target);
	memset(want, 0, sizeof want);
}

int main(void)
{
	begin();
	for (int i = 0; i < 2 * REACH; i++)
		memory[i] = draw(1, 255);
	for (int round = 0; round < 500; round++) {
		static struct model m, all;
		int count = draw(1, 2);
		draw_type(&m, draw(1, DEEPEST));
		OK(MPI_Type_commit(&m.type));
		all.count = all.size = 0;
		append(&all, 0, count, &m);
		check_measures(&m);
		check_packing(m.type, count, &all);
		check_receiving(m.type, count, &all);
		release(&m);
	}
	return end();
}
