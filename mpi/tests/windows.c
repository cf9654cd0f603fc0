/* Windows of every flavour: their operations on any datatypes, under each kind of epoch. */
#include "check.h"

#include <stdbool.h>

/* The ints of a window. Every other one of them is more than one request's list of blocks, or its result, may have. */
enum { N = 600000 };

static int next, previous;

struct window {
	MPI_Win win;
	int flavor, *own;
	MPI_Aint bases[64]; /* of a dynamic one */
};

static struct window make(int flavor)
{
	struct window w = {.flavor = flavor};
	switch (flavor) {
	case MPI_WIN_FLAVOR_CREATE: OK(MPI_Win_create(w.own = malloc(N * sizeof(int)), N * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &w.win)); break;
	case MPI_WIN_FLAVOR_ALLOCATE: OK(MPI_Win_allocate(N * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &w.own, &w.win)); break;
	case MPI_WIN_FLAVOR_SHARED: OK(MPI_Win_allocate_shared(N * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &w.own, &w.win)); break;
	default:
		OK(MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &w.win));
		w.own = malloc(N * sizeof(int));
		OK(MPI_Win_attach(w.win, w.own + 10, (N - 10) * sizeof(int)));
		OK(MPI_Win_attach(w.win, w.own, 10 * sizeof(int)));
		OK(MPI_Allgather(&w.own, 1, MPI_AINT, w.bases, 1, MPI_AINT, MPI_COMM_WORLD));
	}
	OK(MPI_Win_set_errhandler(w.win, MPI_ERRORS_RETURN));
	return w;
}

static MPI_Aint at(const struct window *w, int target, int index)
{
	return w->flavor == MPI_WIN_FLAVOR_DYNAMIC ? w->bases[target] + index * (MPI_Aint)sizeof(int) : index;
}

static void fence(const struct window *w) { OK(MPI_Win_fence(0, w->win)); }

static void clear(const struct window *w, int count)
{
	fence(w);
	memset(w->own, 0, count * sizeof(int));
	fence(w);
}

/* Where the ith of n ints goes, in each of the target's datatypes. */
enum pattern { DENSE, STRIDED, BACKWARDS, SHUFFLED, PATTERNS };

static int place(enum pattern p, int i, int n) { return p == DENSE ? i : p == STRIDED ? 2 * i : p == BACKWARDS ? 2 * (n - 1 - i) : 2 * (i ^ 1); }

static MPI_Datatype type_of(enum pattern p, int n)
{
	MPI_Datatype type;
	int *places = malloc(n * sizeof *places);
	for (int i = 0; i < n; i++)
		places[i] = place(p, i, n);
	OK(p == BACKWARDS ? MPI_Type_vector(n, 1, -2, MPI_INT, &type) : MPI_Type_create_indexed_block(n, 1, places, MPI_INT, &type));
	OK(MPI_Type_commit(&type));
	free(places);
	return type;
}

/* Each operation in turn, between a buffer with gaps and a pattern at the target. */
static void move(const struct window *w, enum pattern p, int n)
{
	MPI_Datatype target = type_of(p, n), spaced = type_of(STRIDED, n);
	MPI_Aint disp = at(w, next, p == BACKWARDS ? 2 * (n - 1) : 0);
	int *data = calloc(2 * n, sizeof *data), *found = calloc(2 * n, sizeof *found), *seen = calloc(n, sizeof *seen);
	for (int i = 0; i < n; i++)
		data[2 * i] = rank + i + 1;
	clear(w, 2 * n);
	OK(MPI_Put(data, 1, spaced, next, disp, 1, target, w->win));
	fence(w);
	OK(MPI_Accumulate(data, 1, spaced, next, disp, 1, target, MPI_SUM, w->win));
	OK(MPI_Get_accumulate(data, 1, spaced, found, 1, spaced, next, disp, 1, target, MPI_SUM, w->win));
	OK(MPI_Get_accumulate(NULL, 0, MPI_DATATYPE_NULL, seen, n, MPI_INT, next, disp, 1, target, MPI_NO_OP, w->win));
	fence(w);
	OK(MPI_Get(found + 1, 1, spaced, next, disp, 1, target, w->win));
	OK(MPI_Type_free(&target));
	OK(MPI_Type_free(&spaced));
	fence(w);
	for (int i = 0; i < n; i++) {
		EQUAL(found[2 * i], 2 * data[2 * i]);
		EQUAL(seen[i], 3 * data[2 * i]);
		EQUAL(found[2 * i + 1], 3 * data[2 * i]);
		EQUAL(w->own[place(p, i, n)], 3 * (previous + i + 1));
		EQUAL(w->own[p == DENSE ? n + i : 2 * i + 1], 0);
	}
	free(data), free(found), free(seen);
}

/* A target has no datatype, so each of its kernels is checked against the one that reductions use. */
static void operators(const struct window *w)
{
	const MPI_Op ops[] = {MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX, MPI_BAND, MPI_BOR, MPI_BXOR, MPI_LAND, MPI_LOR, MPI_LXOR, MPI_MINLOC, MPI_MAXLOC};
	const MPI_Datatype types[] = {MPI_INT8_T, MPI_SHORT, MPI_INT, MPI_LONG, MPI_UINT8_T, MPI_UINT16_T, MPI_UNSIGNED, MPI_UINT64_T, MPI_FLOAT, MPI_DOUBLE,
				      MPI_C_BOOL, MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX, MPI_SHORT_INT, MPI_2INT, MPI_LONG_INT, MPI_FLOAT_INT, MPI_DOUBLE_INT,
				      MPI_2REAL, MPI_2DOUBLE_PRECISION};
	OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, w->win));
	for (size_t i = 0; i < sizeof ops / sizeof *ops * sizeof types / sizeof *types; i++) {
		MPI_Op op = ops[i % 12];
		MPI_Datatype type = types[i / 12];
		_Alignas(16) unsigned char before[48], operand[48], want[48], got[48];
		for (size_t j = 0; j < sizeof want; j++)
			want[j] = before[j] = 0x3d + (i + j) % 4, operand[j] = 0x3c + i * j % 7;
		int count = i % 5 ? 1 : 3, code = MPI_Reduce_local(operand, want, count, type, op);
		OK(MPI_Accumulate(before, 48, MPI_BYTE, next, at(w, next, 0), 48, MPI_BYTE, MPI_REPLACE, w->win));
		FAILS(MPI_Accumulate(operand, count, type, next, at(w, next, 0), count, type, op, w->win), code);
		OK(MPI_Get_accumulate(before, 48, MPI_BYTE, got, 48, MPI_BYTE, next, at(w, next, 0), 48, MPI_BYTE, MPI_REPLACE, w->win));
		OK(MPI_Win_flush(next, w->win));
		EQUAL(memcmp(got, want, sizeof want), 0);
	}
	OK(MPI_Win_unlock(next, w->win));
}

/* Pairs have gaps of their own, and a request must not end inside one. */
static void pairs(const struct window *w)
{
	enum { PAIRS = 3000 };
	static struct {
		short value;
		int index;
	} mine[PAIRS], found[PAIRS], *held;
	for (int i = 0; i < PAIRS; i++)
		mine[i].value = 1 + (i + rank) % size, mine[i].index = rank;
	clear(w, 2 * PAIRS);
	if (rank % 2)
		OK(MPI_Accumulate(mine, PAIRS, MPI_SHORT_INT, 0, at(w, 0, 0), PAIRS, MPI_SHORT_INT, MPI_MAXLOC, w->win));
	else
		OK(MPI_Get_accumulate(mine, PAIRS, MPI_SHORT_INT, found, PAIRS, MPI_SHORT_INT, 0, at(w, 0, 0), PAIRS, MPI_SHORT_INT, MPI_MAXLOC, w->win));
	OK(MPI_Win_fence(MPI_MODE_NOSUCCEED, w->win));
	held = (void *)w->own;
	for (int i = 0; rank == 0 && i < PAIRS; i++)
		TRUE(held[i].value == size && held[i].index == size - 1 - i % size);
}

/* Words, which origins may update themselves, stay atomic beside wider elements that the target updates. */
static void counters(const struct window *w)
{
	enum { ROUNDS = 100, TICKET = 0, SWAPPED = 2, WIDE = 4 };
	int one = 1, ones[2] = {1, 1}, ticket, last = -1;
	long double real = 1;
	clear(w, 8);
	OK(MPI_Win_lock_all(0, w->win));
	for (int i = 0; i < ROUNDS; i++) {
		OK(MPI_Fetch_and_op(&one, &ticket, MPI_INT, 0, at(w, 0, TICKET), MPI_SUM, w->win));
		OK(MPI_Win_flush_local(0, w->win));
		TRUE(ticket > last);
		last = ticket;
		OK(MPI_Accumulate(ones, 2, MPI_INT, 0, at(w, 0, TICKET), 2, MPI_INT, MPI_SUM, w->win));
		if (i % 25 == 0)
			OK(MPI_Accumulate(&real, 1, MPI_LONG_DOUBLE, 0, at(w, 0, WIDE), 1, MPI_LONG_DOUBLE, MPI_SUM, w->win));
	}
	int mine = rank + 1, zero = 0, found, winners;
	OK(MPI_Compare_and_swap(&mine, &zero, &found, MPI_INT, 0, at(w, 0, SWAPPED), w->win));
	OK(MPI_Win_flush_all(w->win));
	OK(MPI_Allreduce(&(int){found == 0}, &winners, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
	EQUAL(winners, 1);
	OK(MPI_Fetch_and_op(NULL, &ticket, MPI_INT, 0, at(w, 0, TICKET), MPI_NO_OP, w->win));
	OK(MPI_Fetch_and_op(NULL, &real, MPI_LONG_DOUBLE, 0, at(w, 0, WIDE), MPI_NO_OP, w->win));
	OK(MPI_Win_flush_local_all(w->win));
	EQUAL(ticket, 2 * ROUNDS * size);
	EQUAL(real, ROUNDS / 25 * size);
	OK(MPI_Win_unlock_all(w->win));
}

/* A buffer is the program's again as soon as its request is complete. */
static void requests(const struct window *w, int n)
{
	int *data = malloc(n * sizeof *data), *found = malloc(n * sizeof *found);
	MPI_Request r[2];
	OK(MPI_Barrier(MPI_COMM_WORLD));
	OK(MPI_Win_lock(MPI_LOCK_SHARED, next, MPI_MODE_NOCHECK, w->win));
	for (int i = 0; i < n; i++)
		data[i] = i;
	OK(MPI_Rput(data, n, MPI_INT, next, at(w, next, 0), n, MPI_INT, w->win, &r[0]));
	OK(MPI_Wait(&r[0], MPI_STATUS_IGNORE));
	for (int i = 0; i < n; i++)
		data[i] = 5;
	OK(MPI_Win_flush(next, w->win));
	OK(MPI_Raccumulate(data, n, MPI_INT, next, at(w, next, 0), n, MPI_INT, MPI_SUM, w->win, &r[0]));
	OK(MPI_Rget_accumulate(data, n, MPI_INT, found, n, MPI_INT, next, at(w, next, 0), n, MPI_INT, MPI_PROD, w->win, &r[1]));
	OK(MPI_Waitall(2, r, MPI_STATUSES_IGNORE));
	OK(MPI_Rget(data, n, MPI_INT, next, at(w, next, 0), n, MPI_INT, w->win, &r[0]));
	for (int done = false; !done;)
		OK(MPI_Test(&r[0], &done, MPI_STATUS_IGNORE));
	for (int i = 0; i < n; i++)
		TRUE(found[i] == i + 5 && data[i] == 5 * (i + 5));
	OK(MPI_Win_unlock(next, w->win));
	free(data), free(found);
}

static MPI_Group only(int member)
{
	MPI_Group all, one;
	OK(MPI_Comm_group(MPI_COMM_WORLD, &all));
	OK(MPI_Group_incl(all, 1, &member, &one));
	OK(MPI_Group_free(&all));
	return one;
}

static void post_start(const struct window *w)
{
	MPI_Group origin = only(previous), target = only(next);
	OK(MPI_Barrier(MPI_COMM_WORLD));
	for (int round = 0; round < 2; round++) {
		OK(MPI_Win_post(origin, MPI_MODE_NOSTORE, w->win));
		OK(MPI_Win_start(target, 0, w->win));
		int value = 10 * rank + round;
		OK(MPI_Put(&value, 1, MPI_INT, next, at(w, next, 7), 2, MPI_INT, w->win));
		FAILS(MPI_Put(&value, 1, MPI_INT, rank, at(w, rank, 7), 1, MPI_INT, w->win), MPI_ERR_RMA_SYNC);
		OK(MPI_Win_complete(w->win));
		if (round == 0)
			OK(MPI_Win_wait(w->win));
		for (int over = round == 0; !over;)
			OK(MPI_Win_test(w->win, &over));
		EQUAL(w->own[7], 10 * previous + round);
	}
	OK(MPI_Group_free(&origin));
	OK(MPI_Group_free(&target));
}

/* Rank 0 makes no call at all while rank 1 locks it and writes. */
static void passive(const struct window *w)
{
	clear(w, 1);
	if (rank == 1) {
		OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, w->win));
		OK(MPI_Put(&rank, 1, MPI_INT, 0, at(w, 0, 0), 1, MPI_INT, w->win));
		OK(MPI_Win_unlock(0, w->win));
	}
	while (rank == 0 && !*(volatile int *)w->own)
		;
	OK(MPI_Win_sync(w->win));
	OK(MPI_Barrier(MPI_COMM_WORLD));
}

int main(void)
{
	begin();
	next = (rank + 1) % size, previous = (rank + size - 1) % size;
	for (int flavor = MPI_WIN_FLAVOR_CREATE; flavor <= MPI_WIN_FLAVOR_SHARED; flavor++) {
		struct window w = make(flavor);
		for (enum pattern p = DENSE; p < PATTERNS; p++) {
			move(&w, p, 2);
			move(&w, p, 6000);
			if (flavor == MPI_WIN_FLAVOR_ALLOCATE + (int)p % 2)
				move(&w, p, p <= STRIDED ? N / 2 : 70000);
		}
		pairs(&w);
		OK(MPI_Barrier(MPI_COMM_WORLD));
		if (flavor <= MPI_WIN_FLAVOR_ALLOCATE)
			operators(&w);
		counters(&w);
		requests(&w, 3);
		requests(&w, 50000);
		post_start(&w);
		passive(&w);
		OK(MPI_Win_free(&w.win));
		TRUE(w.win == MPI_WIN_NULL);
	}

	/* A rank in MPI_Finalize still serves a window that is never freed. */
	struct window kept = make(MPI_WIN_FLAVOR_CREATE);
	if (rank == 0)
		operators(&kept);
	return end();
}
