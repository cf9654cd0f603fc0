/* Preloaded, this signals a stencil's ranks at exact points, and leaves the program as it is. FAULTS has words such as
 * K2@300: the process that began as rank 2 gets SIGKILL before its exchange of step 300, counting repeated steps.
 * T is SIGTERM. F waits for storage first, so all ranks must have the same. Each process that exits says how many it made. */
#include <dlfcn.h>
#include <muster.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

static int calls, fatal_step = -1;
static char kind;

__attribute__((constructor)) static void read_faults(void)
{
	const char *faults = getenv("FAULTS"), *rank = getenv("MUSTER_RANK");
	char letter;
	for (int victim, step, length; faults && rank && sscanf(faults, " %c%d@%d%n", &letter, &victim, &step, &length) == 3; faults += length)
		if (victim == atoi(rank)) {
			kind = letter;
			fatal_step = step;
		}
}

__attribute__((destructor)) static void report(void) { printf("made %d steps\n", calls / 2); }

int PMPI_Sendrecv(const void *out, int out_count, MPI_Datatype out_type, int to, int out_tag, void *in, int in_count, MPI_Datatype in_type,
                  int from, int in_tag, MPI_Comm comm, MPI_Status *status)
{
	if (calls++ == 2 * fatal_step) {
		if (kind == 'F')
			muster_flush();
		raise(kind == 'T' ? SIGTERM : SIGKILL);
	}
	__typeof__(PMPI_Sendrecv) *next = dlsym(RTLD_NEXT, "PMPI_Sendrecv");
	return next(out, out_count, out_type, to, out_tag, in, in_count, in_type, from, in_tag, comm, status);
}

__typeof__(PMPI_Sendrecv) MPI_Sendrecv __attribute__((alias("PMPI_Sendrecv")));
