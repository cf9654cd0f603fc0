/* What a legal program may do to a rank that is in MPI_Finalize. ranks: 2 */
#include "check.h"

enum { LARGE = 1 << 18, SMALL_SENDS = 100000 };

static int large[LARGE];

static void flood(void)
{
	for (int i = 0; rank == 0 && i < SMALL_SENDS; i++)
		OK(MPI_Send(&i, 1, MPI_INT, 1, i % 7, MPI_COMM_WORLD));
	OK(MPI_Barrier(MPI_COMM_WORLD));
	for (int i = 0, got; rank == 1 && i < SMALL_SENDS; i++) {
		OK(MPI_Recv(&got, 1, MPI_INT, 0, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
		EQUAL(got, i);
	}
}

static void leave_requests(void)
{
	static int sent[LARGE];
	MPI_Request request;
	sent[LARGE - 1] = 5;
	OK(MPI_Irecv(large, LARGE, MPI_INT, 1, 1, MPI_COMM_WORLD, &request));
	OK(MPI_Request_free(&request));
	OK(MPI_Isend(sent, LARGE, MPI_INT, 1, 2, MPI_COMM_WORLD, &request));
	OK(MPI_Request_free(&request));
}

static void poll_and_cancel(void)
{
	MPI_Request requests[2];
	MPI_Status statuses[2];
	int value = 0, flag, index;
	OK(MPI_Irecv(&value, 1, MPI_INT, 0, 3, MPI_COMM_WORLD, &requests[0]));
	OK(MPI_Issend(&rank, 1, MPI_INT, 0, 3, MPI_COMM_WORLD, &requests[1]));
	/* That is longer than a Go program may poll a rank that has closed. */
	for (double began = MPI_Wtime(); MPI_Wtime() - began < 0.2;) {
		OK(MPI_Testany(2, requests, &index, &flag, MPI_STATUS_IGNORE));
		EQUAL(flag, 0);
		OK(MPI_Iprobe(0, 3, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE));
		EQUAL(flag, 0);
	}
	OK(MPI_Cancel(&requests[0]));
	OK(MPI_Cancel(&requests[1]));
	OK(MPI_Waitall(2, requests, statuses));
	for (int i = 0; i < 2; i++) {
		OK(MPI_Test_cancelled(&statuses[i], &flag));
		EQUAL(flag, 1);
	}
}

int main(void)
{
	begin();
	flood();
	if (rank == 0) {
		leave_requests();
	} else {
		poll_and_cancel();
		OK(MPI_Recv(large, LARGE, MPI_INT, 0, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
		OK(MPI_Ssend(large, LARGE, MPI_INT, 0, 1, MPI_COMM_WORLD));
	}
	OK(end());
	return large[LARGE - 1] != 5;
}
