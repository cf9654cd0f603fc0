/* What a rank has begun goes on while it makes no MPI call, even if it was left in a batch.
 * ranks: 2 */
#include "check.h"

#include <signal.h>
#include <unistd.h>

enum { N = 7 };

int main(void)
{
	sigset_t signals;
	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	EQUAL(pthread_sigmask(SIG_BLOCK, &signals, NULL), 0);
	begin();
	int own = getpid(), other, out[N], in[N];
	OK(MPI_Sendrecv(&own, 1, MPI_INT, 1 - rank, 0, &other, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
	for (int round = 0; round < 3; round++) {
		MPI_Request all[2 * N];
		for (int i = 0; i < N; i++) {
			out[i] = round + i;
			if (rank == 0) {
				OK(MPI_Isend(&out[i], 1, MPI_INT, 1, 1, MPI_COMM_WORLD, &all[i]));
				OK(MPI_Irecv(&in[i], 1, MPI_INT, 1, 2, MPI_COMM_WORLD, &all[N + i]));
			} else {
				OK(MPI_Recv(&in[i], 1, MPI_INT, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
				OK(MPI_Ssend(&out[i], 1, MPI_INT, 0, 2, MPI_COMM_WORLD));
			}
		}
		if (rank == 0) {
			int got;
			EQUAL(sigwait(&signals, &got), 0);
			OK(MPI_Waitall(2 * N, all, MPI_STATUSES_IGNORE));
		} else {
			EQUAL(kill(other, SIGUSR1), 0);
		}
		EQUAL(memcmp(in, out, sizeof in), 0);
	}
	return end();
}
