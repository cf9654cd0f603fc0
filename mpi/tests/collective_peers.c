/* Collectives among neighbours, between two groups, and among ranks that disagree or die, on 4 ranks. */
#include "forms.h"

#include <signal.h>

#define WORLD MPI_COMM_WORLD

/* The grid is 2 x 1 x 2, and periodic but for its last dimension. So one rank is both neighbours in each of the others. */
static void on_a_grid(void)
{
	MPI_Comm grid;
	MPI_Datatype ints[] = {MPI_INT, MPI_INT, MPI_INT, MPI_INT, MPI_INT, MPI_INT};
	int mine[6], got[6], ones[] = {1, 1, 1, 1, 1, 1}, ahead[] = {0, 1, 2, 3, 4, 5}, back[] = {5, 4, 3, 2, 1, 0};
	int own = 10 * rank, far = 10 * (rank ^ 2), below = rank % 2 ? own - 10 : -1, above = rank % 2 ? -1 : own + 10;
	OK(MPI_Cart_create(WORLD, 3, (int[]){2, 1, 2}, (int[]){1, 1, 0}, 0, &grid));
	fill(mine, 6, own, 1);
	fill(got, 6, -1, 0);
	OK(NEIGHBOR_ALLGATHER(mine, 1, MPI_INT, got, 1, MPI_INT, grid));
	HOLDS(got, far, far, own, own, below, above);
	fill(got, 6, -1, 0);
	OK(NEIGHBOR_ALLGATHERV(mine, 1, MPI_INT, got, ones, back, MPI_INT, grid));
	HOLDS(got, above, below, own, own, far, far);
	below += below < 0 ? 0 : 5;
	above += above < 0 ? 0 : 4;
	fill(got, 6, -1, 0);
	OK(NEIGHBOR_ALLTOALL(mine, 1, MPI_INT, got, 1, MPI_INT, grid));
	HOLDS(got, far + 1, far, own + 3, own + 2, below, above);
	fill(got, 6, -1, 0);
	OK(NEIGHBOR_ALLTOALLV(mine, ones, ahead, MPI_INT, got, ones, back, MPI_INT, grid));
	HOLDS(got, above, below, own + 2, own + 3, far, far + 1);
	MPI_Aint from[6], to[6];
	for (int i = 0; i < 6; i++) {
		OK(MPI_Get_address(&mine[i], &from[i]));
		to[i] = i * sizeof(int);
	}
	fill(got, 6, -1, 0);
	OK(NEIGHBOR_ALLTOALLW(MPI_BOTTOM, ones, from, ints, got, ones, to, ints, grid));
	HOLDS(got, far + 1, far, own + 3, own + 2, below, above);

	FAILS(NEIGHBOR_ALLGATHERV(MPI_IN_PLACE, 1, MPI_INT, got, ones, back, MPI_INT, grid), MPI_ERR_BUFFER);
	FAILS(NEIGHBOR_ALLTOALL(mine, -1, MPI_INT, got, 1, MPI_INT, grid), MPI_ERR_COUNT);
	FAILS(NEIGHBOR_ALLTOALLV(mine, ones, NULL, MPI_INT, got, ones, back, MPI_INT, grid), MPI_ERR_ARG);
	FAILS(NEIGHBOR_ALLTOALLW(mine, ones, to, ints, got, ones, to, NULL, grid), MPI_ERR_ARG);
	OK(MPI_Comm_free(&grid));
}

/* Rank 0 has two edges to rank 1, and the others have none. */
static void on_a_graph(void)
{
	MPI_Comm graph;
	int got[] = {-1, -1}, weights[] = {1, 1};
	OK(MPI_Dist_graph_create_adjacent(WORLD, rank == 1 ? 2 : 0, (int[]){0, 0}, weights, rank == 0 ? 2 : 0, (int[]){1, 1}, weights,
					  MPI_INFO_NULL, 0, &graph));
	OK(NEIGHBOR_ALLTOALL(rank == 0 ? (int[]){5, 6} : NULL, 1, MPI_INT, rank == 1 ? got : NULL, 1, MPI_INT, graph));
	HOLDS(got, rank == 1 ? 5 : -1, rank == 1 ? 6 : -1);
	OK(MPI_Comm_free(&graph));
}

/* Rank 0 is one group, and the rest are the other. */
static void between_groups(MPI_Comm inter)
{
	int mine[3], got[3], ones[] = {1, 1, 1}, back[] = {2, 1, 0}, zero = 0;
	int first = rank == 0 ? MPI_ROOT : 0, last = rank == 0 ? 2 : rank == 3 ? MPI_ROOT : MPI_PROC_NULL;
#define GIVES(call, alone, others) \
	fill(mine, 3, 10 * rank, 1); \
	fill(got, 3, -1, 0); \
	OK(call); \
	if (rank == 0) \
		HOLDS alone; \
	else \
		HOLDS others
	OK(BARRIER(inter));
	GIVES(BCAST(mine, 1, MPI_INT, first, inter), (mine, 0), (mine, 0));
	GIVES(BCAST(mine, 1, MPI_INT, last, inter), (mine, 30), (mine, 10 * rank));
	GIVES(REDUCE(rank ? mine : NULL, got, 2, MPI_INT, MPI_SUM, first, inter), (got, 60, 63), (got, -1));
	GIVES(REDUCE(mine + 1, got, 1, MPI_INT, MPI_SUM, last, inter), (got, -1), (got, rank == 3 ? 1 : -1));
	GIVES(ALLREDUCE(mine, got, 2, MPI_INT, MPI_SUM, inter), (got, 60, 63), (got, 0, 1));
	GIVES(REDUCE_SCATTER_BLOCK(mine, got, rank ? 1 : 3, MPI_INT, MPI_SUM, inter), (got, 60, 63, 66), (got, rank - 1, -1));
	GIVES(GATHER(mine, 1, MPI_INT, got, 1, MPI_INT, first, inter), (got, 10, 20, 30), (got, -1));
	GIVES(GATHERV(mine, 1, MPI_INT, got, ones, back, MPI_INT, first, inter), (got, 30, 20, 10), (got, -1));
	GIVES(SCATTER(mine, 2, MPI_INT, got, 2, MPI_INT, last, inter), (got, 30, 31), (got, -1));
	GIVES(SCATTERV(mine, ones, back, MPI_INT, got, 1, MPI_INT, first, inter), (got, -1), (got, 3 - rank));
	GIVES(ALLGATHER(mine, rank ? 1 : 2, MPI_INT, got, rank ? 2 : 1, MPI_INT, inter), (got, 10, 20, 30), (got, 0, 1, -1));
	GIVES(ALLGATHERV(mine, 1, MPI_INT, got, ones, back, MPI_INT, inter), (got, 30, 20, 10), (got, -1, -1, 0));
	GIVES(ALLTOALL(mine, 1, MPI_INT, got, 1, MPI_INT, inter), (got, 10, 20, 30), (got, rank - 1, -1));
	GIVES(ALLTOALLV(mine, ones, back, MPI_INT, got, ones, rank ? &zero : back, MPI_INT, inter), (got, 32, 22, 12), (got, 3 - rank));
	FAILS(SCAN(mine, got, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_COMM);
	FAILS(ALLREDUCE(MPI_IN_PLACE, got, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_BUFFER);
	FAILS(BCAST(mine, 1, MPI_INT, rank ? 1 : 3, inter), MPI_ERR_ROOT);
}

/* Nobody hangs, and the rank that sees the difference says what it is. */
static void disagree(int which, int class)
{
	MPI_Comm comm;
	int mine[8] = {0}, got[8], code, seen;
	OK(MPI_Comm_dup(WORLD, &comm));
	OK(MPI_Barrier(WORLD));
	if (which == 0)
		code = MPI_Bcast(mine, rank == 3 ? 1 : 2, MPI_INT, 0, comm);
	else if (which == 1)
		code = MPI_Gather(mine, rank == 3 ? 2 : 1, MPI_INT, got, 1, MPI_INT, 0, comm);
	else
		code = MPI_Allreduce(mine, got, 1, MPI_INT, rank == 3 ? MPI_MAX : MPI_SUM, comm);
	TRUE(code == class || code == MPI_ERR_REVOKED || (code == MPI_SUCCESS && which < 2));
	OK(MPI_Allreduce(&(int){code == class}, &seen, 1, MPI_INT, MPI_LOR, WORLD));
	TRUE(seen);
	OK(MPI_Comm_free(&comm));
}

/* A persistent collective ends as any other of its communicator would. */
static void persistent_after_faults(void)
{
	MPI_Comm revoked;
	MPI_Request first, second;
	int flag = 1;
	OK(MPI_Comm_dup(WORLD, &revoked));
	OK(MPI_Barrier_init(revoked, MPI_INFO_NULL, &first));
	OK(MPI_Barrier_init(WORLD, MPI_INFO_NULL, &second));
	OK(MPIX_Comm_agree(WORLD, &flag));
	if (rank == 0)
		OK(MPIX_Comm_revoke(revoked));
	OK(MPI_Start(&first));
	FAILS(MPI_Wait(&first, MPI_STATUS_IGNORE), MPI_ERR_REVOKED);
	OK(MPIX_Comm_agree(WORLD, &flag));
	if (rank == 3)
		raise(SIGKILL);
	for (int i = 0; i < 2; i++) {
		OK(MPI_Start(&second));
		FAILS(MPI_Wait(&second, MPI_STATUS_IGNORE), MPI_ERR_PROC_FAILED);
	}
	OK(MPI_Request_free(&first));
	OK(MPI_Request_free(&second));
}

int main(void)
{
	MPI_Comm group, inter;
	begin();
	OK(MPI_Comm_split(WORLD, rank > 0, 0, &group));
	OK(MPI_Intercomm_create(group, 0, WORLD, rank == 0, 0, &inter));
	OK(MPI_Comm_set_errhandler(inter, MPI_ERRORS_RETURN));
	for (form = 0; form < FORMS; form++) {
		on_a_grid();
		on_a_graph();
		between_groups(inter);
	}
	disagree(0, MPI_ERR_TRUNCATE);
	disagree(1, MPI_ERR_TRUNCATE);
	disagree(2, MPI_ERR_ARG);
	persistent_after_faults();
	return end();
}
