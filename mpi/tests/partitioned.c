/* Partitioned sends and receives, round a ring. At the end the last rank dies. ranks: 3 */
#include "check.h"

#include <signal.h>

enum { LARGE = 1 << 18, TAG = 5 };

static int next, previous, out[2][LARGE], in[2][LARGE];

static MPI_Request sending(int which, int partitions, int count, int peer, MPI_Comm comm)
{
	MPI_Request request;
	OK(MPI_Psend_init(out[which], partitions, count, MPI_INT, peer, TAG, comm, MPI_INFO_NULL, &request));
	return request;
}

static MPI_Request receiving(int which, int partitions, int count, int peer, MPI_Comm comm)
{
	MPI_Request request;
	OK(MPI_Precv_init(in[which], partitions, count, MPI_INT, peer, TAG, comm, MPI_INFO_NULL, &request));
	return request;
}

static void free_all(int n, MPI_Request *requests)
{
	for (int i = 0; i < n; i++)
		OK(MPI_Request_free(&requests[i]));
}

/* Two pairs have one tag, and the later is ready first. Its receive begins before its send exists, and ends unattended. */
static void ring(void)
{
	MPI_Request r[4] = {receiving(0, 2, 4, previous, MPI_COMM_WORLD), receiving(1, 1, LARGE, previous, MPI_COMM_WORLD)};
	MPI_Status statuses[4];
	int flag;
	for (int round = 0; round < 3; round++) {
		OK(MPI_Startall(2, r));
		OK(MPI_Barrier(MPI_COMM_WORLD));
		if (round == 0) {
			r[2] = sending(0, 4, 2, next, MPI_COMM_WORLD);
			r[3] = sending(1, 4, LARGE / 4, next, MPI_COMM_WORLD);
		}
		OK(MPI_Startall(2, r + 2));
		for (int i = 0; i < LARGE; i++)
			out[1][i] = i + round + rank;
		OK(MPI_Pready_range(0, 3, r[3]));
		OK(MPI_Wait(&r[3], MPI_STATUS_IGNORE));
		OK(MPI_Pready_list(3, (int[]){2, 0, 1}, r[2]));
		FAILS(MPI_Pready(1, r[2]), MPI_ERR_ARG);
		FAILS(MPI_Pready(4, r[2]), MPI_ERR_ARG);
		OK(MPI_Parrived(r[0], 1, &flag));
		TRUE(!flag);
		OK(MPI_Barrier(MPI_COMM_WORLD));
		out[0][7] = round + rank;
		OK(MPI_Pready(3, r[2]));
		while (!flag)
			OK(MPI_Parrived(r[0], 1, &flag));
		EQUAL(in[0][7], round + previous);
		OK(MPI_Waitall(4, r, statuses));
		OK(MPI_Get_count(&statuses[1], MPI_INT, &flag));
		TRUE(flag == LARGE && statuses[1].MPI_SOURCE == previous && statuses[1].MPI_TAG == TAG);
		for (int i = 0; i < LARGE; i++)
			EQUAL(in[1][i], i + round + previous);
	}
	FAILS(MPI_Pready(0, r[2]), MPI_ERR_REQUEST);
	FAILS(MPI_Parrived(r[2], 0, &flag), MPI_ERR_REQUEST);
	FAILS(MPI_Precv_init(in, 1, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_INFO_NULL, r), MPI_ERR_RANK);
	FAILS(MPI_Psend_init(out, -1, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_INFO_NULL, r), MPI_ERR_COUNT);
	free_all(4, r);
}

/* A message waits for its own receive, and no wildcard sees it. */
static void alone(int peer, int count, int result)
{
	MPI_Request r[2] = {sending(0, 1, 2, peer, MPI_COMM_SELF), receiving(0, 1, count, peer, MPI_COMM_SELF)};
	int flag;
	OK(MPI_Start(&r[0]));
	OK(MPI_Pready(0, r[0]));
	OK(MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_SELF, &flag, MPI_STATUS_IGNORE));
	TRUE(!flag);
	OK(MPI_Start(&r[1]));
	FAILS(MPI_Wait(&r[1], MPI_STATUS_IGNORE), result);
	OK(MPI_Wait(&r[0], MPI_STATUS_IGNORE));
	free_all(2, r);
}

/* A revoke ends a send whose partitions are not all ready, and the rest may still be marked. */
static void revoked(void)
{
	MPI_Comm comm;
	OK(MPI_Comm_dup(MPI_COMM_SELF, &comm));
	MPI_Request r = sending(0, 2, 1, 0, comm);
	OK(MPI_Start(&r));
	OK(MPI_Pready(0, r));
	OK(MPIX_Comm_revoke(comm));
	for (int over = 0; !over;)
		MPI_Request_get_status(r, &over, MPI_STATUS_IGNORE);
	OK(MPI_Pready(1, r));
	FAILS(MPI_Wait(&r, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
	free_all(1, &r);
	OK(MPI_Comm_free(&comm));
}

/* Rank 0's receive has a send at the victim, and rank 1's has none. */
static void death(void)
{
	int flag, victim = size - 1, code;
	MPI_Request r[2] = {rank == victim ? sending(0, 1, 1, 0, MPI_COMM_WORLD) : receiving(0, 1, 1, victim, MPI_COMM_WORLD)};
	OK(MPI_Start(&r[0]));
	MPIX_Comm_agree(MPI_COMM_WORLD, &(int){0});
	if (rank == victim)
		raise(SIGKILL);
	while ((code = MPI_Parrived(r[0], 0, &flag)) == MPI_SUCCESS)
		TRUE(!flag);
	EQUAL(code, MPIX_ERR_PROC_FAILED);
	FAILS(MPI_Wait(&r[0], MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
	r[1] = sending(1, 0, 1, victim, MPI_COMM_WORLD);
	OK(MPI_Start(&r[1]));
	FAILS(MPI_Wait(&r[1], MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
	free_all(2, r);
	r[0] = sending(0, 2, 1, victim, MPI_COMM_WORLD); /* that is never ready */
	OK(MPI_Start(&r[0]));
	FAILS(MPI_Wait(&r[0], MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
	free_all(1, r);
}

int main(void)
{
	begin();
	next = (rank + 1) % size, previous = (rank + size - 1) % size;
	ring();
	alone(0, 2, MPI_SUCCESS);
	alone(0, 1, MPI_ERR_TRUNCATE);
	alone(0, 3, MPI_ERR_ARG);
	alone(MPI_PROC_NULL, 3, MPI_SUCCESS);
	revoked();
	death();
	return end();
}
