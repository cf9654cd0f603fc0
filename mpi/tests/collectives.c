/* The collectives that move data, on 4 ranks. */
#include "forms.h"

#define WORLD MPI_COMM_WORLD

/* The blocks lie in reverse order, with gaps, and rank 1's is empty. */
static const int counts[] = {1, 0, 2, 1}, displs[] = {6, 99, 2, 0};
static int mine[8], all[8];

static void reset(void)
{
	fill(mine, 8, 10 * rank, 1);
	fill(all, 8, -1, 0);
}

static void to_and_from_a_root(void)
{
	reset();
	OK(BARRIER(WORLD));
	OK(BCAST(mine, 2, MPI_INT, 3, WORLD));
	HOLDS(mine, 30, 31, 10 * rank + 2);
	reset();
	OK(GATHER(mine, 2, MPI_INT, rank == 1 ? all : NULL, rank == 1 ? 2 : -1, rank == 1 ? MPI_INT : MPI_DATATYPE_NULL, 1, WORLD));
	if (rank == 1)
		HOLDS(all, 0, 1, 10, 11, 20, 21, 30, 31);
	reset();
	OK(GATHERV(mine, counts[rank], MPI_INT, all, rank == 2 ? counts : NULL, rank == 2 ? displs : NULL, MPI_INT, 2, WORLD));
	if (rank == 2)
		HOLDS(all, 30, -1, 20, 21, -1, -1, 0, -1);
	reset();
	OK(SCATTER(rank == 2 ? mine : NULL, 2, MPI_INT, all, 2, MPI_INT, 2, WORLD));
	HOLDS(all, 20 + 2 * rank, 21 + 2 * rank, -1);
	reset();
	OK(SCATTERV(mine, counts, displs, MPI_INT, rank == 1 ? NULL : all, counts[rank], MPI_INT, 3, WORLD));
	HOLDS(all, rank == 1 ? -1 : 30 + displs[rank], rank == 2 ? 33 : -1, -1);
}

static void among_all(void)
{
	reset();
	OK(ALLGATHER(mine, 2, MPI_INT, all, 1, MPI_2INT, WORLD));
	HOLDS(all, 0, 1, 10, 11, 20, 21, 30, 31);
	reset();
	OK(ALLGATHERV(mine, counts[rank], MPI_INT, all, counts, displs, MPI_INT, WORLD));
	HOLDS(all, 30, -1, 20, 21, -1, -1, 0, -1);
	reset();
	OK(ALLGATHERV(mine, counts[rank], MPI_INT, all, counts, ((int[]){1, 0, 2, 4}), MPI_INT, WORLD));
	HOLDS(all, -1, 0, 20, 21, 30, -1);
	reset();
	OK(ALLTOALL(mine, 1, MPI_INT, all, 1, MPI_INT, WORLD));
	HOLDS(all, rank, 10 + rank, 20 + rank, 30 + rank, -1);

	int own = counts[rank], sent[] = {own, own, own, own}, from[] = {0, 1, 2, 3}, bytes[4], to[4];
	reset();
	OK(ALLTOALLV(mine, sent, from, MPI_INT, all, counts, displs, MPI_INT, WORLD));
	HOLDS(all, 30 + rank, -1, 20 + rank, 21 + rank, -1, -1, rank, -1);
	MPI_Datatype ints[] = {MPI_INT, MPI_INT, MPI_INT, MPI_INT}, mixed[] = {MPI_INT, MPI_DATATYPE_NULL, MPI_2INT, MPI_INT};
	for (int i = 0; i < 4; i++) {
		bytes[i] = from[i] * sizeof(int);
		to[i] = displs[i] * sizeof(int);
	}
	reset();
	OK(ALLTOALLW(mine, sent, bytes, ints, all, ((int[]){1, 0, 1, 1}), to, mixed, WORLD));
	HOLDS(all, 30 + rank, -1, 20 + rank, 21 + rank, -1, -1, rank, -1);
}

static void in_place(void)
{
	MPI_Datatype none = MPI_DATATYPE_NULL, ints[] = {MPI_INT, MPI_INT, MPI_INT, MPI_INT};
	int ones[] = {1, 1, 1, 1}, reversed[] = {3, 2, 1, 0}, bytes[] = {12, 8, 4, 0};
	reset();
	all[2] = 7;
	OK(GATHER(rank == 2 ? MPI_IN_PLACE : mine, 1, rank == 2 ? none : MPI_INT, all, 1, MPI_INT, 2, WORLD));
	if (rank == 2)
		HOLDS(all, 0, 10, 7, 30);
	reset();
	OK(SCATTERV(mine, ones, reversed, MPI_INT, rank == 0 ? MPI_IN_PLACE : all, 1, MPI_INT, 0, WORLD));
	HOLDS(all, rank == 0 ? -1 : 3 - rank);
	reset();
	OK(ALLGATHER(MPI_IN_PLACE, 0, none, mine, 1, MPI_INT, WORLD));
	HOLDS(mine, 0, 11, 22, 33);
	reset();
	OK(ALLGATHERV(MPI_IN_PLACE, 0, none, mine, ones, reversed, MPI_INT, WORLD));
	HOLDS(mine, 30, 21, 12, 3);
	reset();
	OK(ALLTOALL(MPI_IN_PLACE, 0, none, mine, 1, MPI_INT, WORLD));
	HOLDS(mine, rank, 10 + rank, 20 + rank, 30 + rank);
	reset();
	OK(ALLTOALLV(MPI_IN_PLACE, NULL, NULL, none, mine, ones, reversed, MPI_INT, WORLD));
	HOLDS(mine, 33 - rank, 23 - rank, 13 - rank, 3 - rank);
	reset();
	OK(ALLTOALLW(MPI_IN_PLACE, NULL, NULL, NULL, mine, ones, bytes, ints, WORLD));
	HOLDS(mine, 33 - rank, 23 - rank, 13 - rank, 3 - rank);
}

static void longer_receives(void)
{
	reset();
	OK(BCAST(mine, 1 + rank, MPI_INT, 0, WORLD));
	HOLDS(mine, 0, 10 * rank + 1);
	reset();
	OK(ALLGATHER(mine, 1, MPI_INT, all, 2, MPI_INT, WORLD));
	HOLDS(all, 0, -1, 10, -1, 20, -1, 30, -1);
	reset();
	OK(SCATTER(mine, 1, MPI_INT, all, 8, MPI_INT, 1, WORLD));
	HOLDS(all, 10 + rank, -1);
	int twos[] = {2, 2, 2, 2}, evens[] = {0, 2, 4, 6};
	reset();
	OK(GATHERV(mine, rank % 2, MPI_INT, all, twos, evens, MPI_INT, 0, WORLD));
	if (rank == 0)
		HOLDS(all, -1, -1, 10, -1, -1, -1, 30, -1);
	/* A shorter one fails only its own rank's call. */
	FAILS(GATHERV(mine, rank, MPI_INT, all, twos, evens, MPI_INT, 0, WORLD), rank == 0 ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
}

/* Large messages take other protocols. */
static void longer_large_receives(void)
{
	enum { N = 40000 };
	static int data[4 * N];
	int ns[] = {N, N, N, N}, starts[] = {0, N, 2 * N, 3 * N};
	fill(data, 4 * N, rank ? -1 : 0, !rank);
	OK(BCAST(data, N + 1000 * rank, MPI_INT, 0, WORLD));
	HOLDS(data + N - 1, N - 1, rank ? -1 : N);
	OK(SCATTERV(data, ns, starts, MPI_INT, rank ? data : MPI_IN_PLACE, 4 * N, MPI_INT, 0, WORLD));
	HOLDS(data + N - 1, (rank + 1) * N - 1, rank ? -1 : N);
	FAILS(SCATTERV(data, ns, starts, MPI_INT, rank ? data : MPI_IN_PLACE, N - rank / 3, MPI_INT, 0, WORLD),
	      rank == 3 ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
}

static void bad_arguments(void)
{
	int ones[] = {1, 1, 1, 1}, negative[] = {1, -1, 1, 1};
	FAILS(BARRIER(MPI_COMM_NULL), MPI_ERR_COMM);
	FAILS(BCAST(mine, 1, MPI_INT, 4, WORLD), MPI_ERR_ROOT);
	FAILS(BCAST(mine, 1, MPI_INT, MPI_ROOT, WORLD), MPI_ERR_ROOT);
	FAILS(BCAST(MPI_IN_PLACE, 1, MPI_INT, 0, WORLD), MPI_ERR_BUFFER);
	FAILS(GATHER(mine, -1, MPI_INT, all, 1, MPI_INT, 0, WORLD), MPI_ERR_COUNT);
	FAILS(GATHERV(MPI_IN_PLACE, 1, MPI_INT, all, ones, ones, MPI_INT, (rank + 1) % 4, WORLD), MPI_ERR_BUFFER);
	FAILS(SCATTER(mine, 1, MPI_INT, all, 1, MPI_DATATYPE_NULL, 0, WORLD), MPI_ERR_TYPE);
	FAILS(SCATTERV(mine, NULL, ones, MPI_INT, all, 1, MPI_INT, rank, WORLD), MPI_ERR_ARG);
	FAILS(ALLGATHER(mine, 1, MPI_INT, NULL, 1, MPI_INT, WORLD), MPI_ERR_BUFFER);
	FAILS(ALLGATHERV(mine, 1, MPI_INT, MPI_IN_PLACE, ones, ones, MPI_INT, WORLD), MPI_ERR_BUFFER);
	FAILS(ALLTOALL(mine, 1, MPI_INT, all, -1, MPI_INT, WORLD), MPI_ERR_COUNT);
	FAILS(ALLTOALLV(mine, negative, ones, MPI_INT, all, ones, ones, MPI_INT, WORLD), MPI_ERR_COUNT);
	FAILS(ALLTOALLW(mine, ones, ones, NULL, all, ones, ones, NULL, WORLD), MPI_ERR_ARG);
	FAILS(NEIGHBOR_ALLGATHER(mine, 1, MPI_INT, all, 1, MPI_INT, WORLD), MPI_ERR_TOPOLOGY);
	FAILS(MPI_Ibarrier(WORLD, NULL), MPI_ERR_ARG);
	FAILS(MPI_Barrier_init(WORLD, MPI_INFO_NULL, NULL), MPI_ERR_ARG);
}

static void persistent_in_any_order(void)
{
	MPI_Request both[2];
	int first, second;
	OK(MPI_Bcast_init(&first, 1, MPI_INT, 0, WORLD, MPI_INFO_NULL, &both[rank % 2]));
	OK(MPI_Bcast_init(&second, 1, MPI_INT, 1, WORLD, MPI_INFO_NULL, &both[1 - rank % 2]));
	for (int round = 0; round < 3; round++) {
		first = second = 10 * round + rank;
		OK(MPI_Startall(2, both));
		OK(MPI_Waitall(2, both, (MPI_Status[2]){{0}}));
		EQUAL(first, 10 * round);
		EQUAL(second, 10 * round + 1);
	}
	OK(MPI_Request_free(&both[0]));
	OK(MPI_Request_free(&both[1]));
}

int main(void)
{
	begin();
	for (form = 0; form < FORMS; form++) {
		to_and_from_a_root();
		among_all();
		in_place();
		longer_receives();
		longer_large_receives();
		bad_arguments();
		OK(ALLTOALL(NULL, 0, MPI_INT, NULL, 0, MPI_DOUBLE, WORLD));
	}
	persistent_in_any_order();
	return end();
}
