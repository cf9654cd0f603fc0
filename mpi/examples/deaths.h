/* Lets an example kill its own ranks. Each argument RANK@STEP names a rank of the first MPI_COMM_WORLD, and when it dies. */
#include <signal.h>
#include <stdio.h>

/* Returns the step at which this rank dies, or -1. */
static inline int fatal_step(int argc, char **argv, int rank)
{
	for (int i = 1, victim, step; i < argc; i++)
		if (sscanf(argv[i], "%d@%d", &victim, &step) == 2 && victim == rank)
			return step;
	return -1;
}
