/* The ranks that the arguments name stop together. Each of the others prints how long it took to learn of them all,
 * and then they go on without them. All must share a clock. */
#include "../check.h"

#include <signal.h>
#include <time.h>
#include <unistd.h>

static double milliseconds(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

int main(int argc, char **argv)
{
	begin();
	/* The agreement shows a victim that all have the time. */
	double struck = milliseconds() + 500;
	OK(MPI_Bcast(&struck, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD));
	int flag = 1;
	MPIX_Comm_agree(MPI_COMM_WORLD, &flag);
	while (milliseconds() < struck)
		usleep(1000);
	for (int i = 1; i < argc; i++)
		if (atoi(argv[i]) == rank)
			raise(SIGSTOP);

	for (int i = 1; i < argc; i++)
		FAILS(MPI_Recv(NULL, 0, MPI_INT, atoi(argv[i]), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
	printf("rank %d knew after %.0f ms\n", rank, milliseconds() - struck);

	MPI_Comm rest;
	int survivors = 1;
	OK(MPIX_Comm_shrink(MPI_COMM_WORLD, &rest));
	OK(MPI_Allreduce(MPI_IN_PLACE, &survivors, 1, MPI_INT, MPI_SUM, rest));
	EQUAL(survivors, size - (argc - 1));
	return end();
}
