/* Counts the primes below ten million, and goes on with fewer ranks after each death.
 *
 *     mpicc shrink.c -o shrink && mpiexec -n 4 ./shrink 1@20 0@60
 *
 * Each step shares out a range of numbers. An agreement then decides whether it stands, or is done again by the survivors. */
#include "deaths.h"

#include <mpi.h>
#include <mpi-ext.h>
#include <string.h>

enum { STEPS = 100, RANGE = 100000, PRIMES = 664579 };

/* Sieves [from, to). */
static long count_primes(long from, long to)
{
	static char composite[RANGE];
	memset(composite, 0, sizeof composite);
	for (long factor = 2; factor * factor < to; factor++) {
		long first = (from + factor - 1) / factor;
		for (long n = factor * (first > factor ? first : factor); n < to; n += factor)
			composite[n - from] = 1;
	}
	long primes = 0;
	for (long n = from; n < to; n++)
		primes += n > 1 && !composite[n - from];
	return primes;
}

static int count_step(MPI_Comm comm, int step, long *primes)
{
	int rank, size;
	MPI_Comm_rank(comm, &rank);
	MPI_Comm_size(comm, &size);
	long base = (long)step * RANGE, own = count_primes(base + (long)RANGE * rank / size, base + (long)RANGE * (rank + 1) / size);
	return MPI_Allreduce(&own, primes, 1, MPI_LONG, MPI_SUM, comm);
}

int main(int argc, char **argv)
{
	int rank, size;
	MPI_Comm comm;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
	MPIX_Comm_shrink(MPI_COMM_WORLD, &comm); /* a duplicate that no death can make fail */

	long total = 0, primes;
	for (int step = 0, last = fatal_step(argc, argv, rank); step < STEPS;) {
		if (step == last)
			raise(SIGKILL);
		int ok = count_step(comm, step, &primes) == MPI_SUCCESS;
		if (!ok)
			MPIX_Comm_revoke(comm); /* so that nobody waits for this rank */
		if (MPIX_Comm_agree(comm, &ok) == MPI_SUCCESS && ok) {
			total += primes;
			step++;
		} else {
			MPI_Comm survivors;
			MPIX_Comm_shrink(comm, &survivors);
			MPI_Comm_free(&comm);
			comm = survivors;
		}
	}

	MPI_Comm_rank(comm, &rank);
	MPI_Comm_size(comm, &size);
	if (rank == 0)
		printf("%ld primes, which is %s, on %d ranks\n", total, total == PRIMES ? "right" : "wrong", size);
	MPI_Comm_free(&comm);
	MPI_Finalize();
	return total != PRIMES;
}
