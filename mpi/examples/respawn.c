/* Runs a stencil round a ring of ranks, and starts a new process in the place of each that dies.
 *
 *     mpicc respawn.c -o respawn && mpiexec -n 4 ./respawn 1@130 0@470
 *
 * Every rank keeps the last checkpoint, so any survivor can give it to the newcomers. */
#include "deaths.h"

#include <mpi.h>
#include <mpi-ext.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { STEPS = 1000, PERIOD = 100, CELLS = 1000 /* for each rank */ };

static int size;
/* The checkpoint: the cells of all the ranks, after so many steps. */
static unsigned *saved;
static int saved_step;

static void advance(unsigned *cells, int n, unsigned left, unsigned right)
{
	for (int i = 0; i < n; i++) {
		unsigned own = cells[i];
		cells[i] = 3 * left + 5 * own + 7 * (i + 1 < n ? cells[i + 1] : right) + 1;
		left = own;
	}
}

static unsigned *first_cells(void)
{
	unsigned *cells = malloc(size * CELLS * sizeof *cells);
	for (int i = 0; i < size * CELLS; i++)
		cells[i] = (unsigned)i * i;
	return cells;
}

/* Computes the next checkpoint. */
static bool run_period(MPI_Comm comm, unsigned *next, int last_step)
{
	int rank;
	MPI_Comm_rank(comm, &rank);
	int before = (rank + size - 1) % size, after = (rank + 1) % size;
	unsigned own[CELLS], left, right;
	memcpy(own, saved + rank * CELLS, sizeof own);
	for (int step = saved_step; step < saved_step + PERIOD; step++) {
		if (step == last_step)
			raise(SIGKILL);
		if (MPI_Sendrecv(own, 1, MPI_UNSIGNED, before, 0, &right, 1, MPI_UNSIGNED, after, 0, comm, MPI_STATUS_IGNORE) ||
		    MPI_Sendrecv(own + CELLS - 1, 1, MPI_UNSIGNED, after, 1, &left, 1, MPI_UNSIGNED, before, 1, comm, MPI_STATUS_IGNORE))
			return false;
		advance(own, CELLS, left, right);
	}
	return MPI_Allgather(own, CELLS, MPI_UNSIGNED, next, CELLS, MPI_UNSIGNED, comm) == MPI_SUCCESS;
}

/* Gives every rank the same answer: whether all are alive and ok. On an intercommunicator an agreement gives the
 * other group's flags, so it takes two. */
static bool all_ok(MPI_Comm comm, int ok)
{
	int own = ok, inter;
	bool alive = MPIX_Comm_agree(comm, &ok) == MPI_SUCCESS;
	MPI_Comm_test_inter(comm, &inter);
	if (inter) {
		ok = ok && own;
		alive = MPIX_Comm_agree(comm, &ok) == MPI_SUCCESS && alive;
	}
	return alive && ok;
}

/* Gives the newcomers, whose rank is -1, the checkpoint and the ranks that no survivor has. */
static bool hand_over(MPI_Comm merged, int rank, MPI_Comm *repaired)
{
	int place, ranks[size];
	MPI_Comm_rank(merged, &place);
	if (MPI_Allgather(&rank, 1, MPI_INT, ranks, 1, MPI_INT, merged) || MPI_Bcast(&saved_step, 1, MPI_INT, 0, merged) ||
	    MPI_Bcast(saved, size * CELLS, MPI_UNSIGNED, 0, merged))
		return false;
	/* The survivors come first, in their old order. */
	for (int vacant = 0, survivor = 0, newcomer = size; rank < 0; vacant++) {
		if (ranks[survivor] == vacant)
			survivor++;
		else if (--newcomer == place)
			rank = vacant;
	}
	return MPI_Comm_split(merged, 0, rank, repaired) == MPI_SUCCESS;
}

static void discard(MPI_Comm *comm)
{
	if (*comm != MPI_COMM_NULL && *comm != MPI_COMM_WORLD)
		MPI_Comm_free(comm);
}

/* Makes one communicator of the survivors and the newcomers, or returns MPI_COMM_NULL at all of them. */
static MPI_Comm unite(MPI_Comm inter, int rank)
{
	MPI_Comm merged = MPI_COMM_NULL, repaired = MPI_COMM_NULL;
	bool ok = all_ok(inter, MPI_Intercomm_merge(inter, rank < 0, &merged) == MPI_SUCCESS);
	if (ok) {
		if (!(ok = hand_over(merged, rank, &repaired)))
			MPIX_Comm_revoke(merged);
		ok = all_ok(inter, ok);
	}
	if (!ok)
		discard(&repaired);
	discard(&merged);
	discard(&inter);
	return repaired;
}

/* Tries until a communicator has all its ranks again, since more may die meanwhile. */
static MPI_Comm repair(MPI_Comm broken, const char *program)
{
	MPI_Comm repaired = MPI_COMM_NULL;
	int rank, left;
	MPI_Comm_rank(broken, &rank);
	for (int tries = 0; repaired == MPI_COMM_NULL; tries++) {
		if (tries == 10)
			MPI_Abort(broken, 1);
		MPI_Comm survivors, inter;
		MPIX_Comm_shrink(broken, &survivors);
		MPI_Comm_size(survivors, &left);
		if (left == size) {
			repaired = survivors;
			break;
		}
		/* Muster's spawn succeeds at every survivor or at none. */
		if (MPI_Comm_spawn(program, MPI_ARGV_NULL, size - left, MPI_INFO_NULL, 0, survivors, &inter, MPI_ERRCODES_IGNORE) == MPI_SUCCESS)
			repaired = unite(inter, rank);
		discard(&survivors);
	}
	discard(&broken);
	return repaired;
}

/* Returns MPI_COMM_NULL in a newcomer that is not needed after all. */
static MPI_Comm join(void)
{
	MPI_Comm comm;
	int parents = 0;
	MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	MPI_Comm_get_parent(&comm);
	if (comm != MPI_COMM_NULL)
		MPI_Comm_remote_size(comm, &parents);
	size += parents;
	saved = first_cells();
	if (parents == 0)
		return MPI_COMM_WORLD;
	MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
	return unite(comm, -1);
}

/* Does it all again, alone. */
static bool is_right(void)
{
	unsigned *cells = first_cells();
	for (int step = 0; step < STEPS; step++)
		advance(cells, size * CELLS, cells[size * CELLS - 1], cells[0]);
	bool same = memcmp(cells, saved, size * CELLS * sizeof *cells) == 0;
	free(cells);
	return same;
}

int main(int argc, char **argv)
{
	int rank;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	int last_step = fatal_step(argc, argv, rank);
	MPI_Comm comm = join();
	if (comm == MPI_COMM_NULL)
		return MPI_Finalize();

	unsigned *next = first_cells();
	while (saved_step < STEPS) {
		bool ok = run_period(comm, next, last_step);
		if (!ok)
			MPIX_Comm_revoke(comm); /* so that nobody waits for this rank */
		if (all_ok(comm, ok)) {
			memcpy(saved, next, size * CELLS * sizeof *saved);
			saved_step += PERIOD;
		} else {
			comm = repair(comm, argv[0]);
		}
	}

	bool right = is_right();
	MPI_Comm_rank(comm, &rank);
	if (rank == 0)
		printf("%d steps on %d ranks, and the result is %s\n", saved_step, size, right ? "right" : "wrong");
	discard(&comm);
	MPI_Finalize();
	return !right;
}
