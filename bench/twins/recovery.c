#include <signal.h>
#include <unistd.h>

#include "twins.h"

#if HAVE_ULFM
/* Returns 0 if the allreduce failed. */
static int count_ranks(MPI_Comm comm)
{
    double one = 1, sum;
    return MPI_Allreduce(&one, &sum, 1, MPI_DOUBLE, MPI_SUM, comm) == MPI_SUCCESS ? (int)sum : 0;
}

void measure_recovery(struct trial t, double *values)
{
    int victim = t.ranks - 1, flags = 1;
    for (int i = 0; i < t.warmup; i++)
        count_ranks(MPI_COMM_WORLD);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    if (MPIX_Comm_agree(MPI_COMM_WORLD, &flags) != MPI_SUCCESS)
        fail("the agreement before the death failed");
    if (t.rank == victim) {
        MPI_Recv(NULL, 0, MPI_BYTE, 0, KILL_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        kill(getpid(), SIGKILL);
        fail("the last rank could not kill itself");
    }

    double start = now_microseconds();
    if (t.rank == 0)
        MPI_Send(NULL, 0, MPI_BYTE, victim, KILL_TAG, MPI_COMM_WORLD);
    if (count_ranks(MPI_COMM_WORLD) != 0)
        fail("an allreduce succeeded without the killed rank");
    MPIX_Comm_revoke(MPI_COMM_WORLD);
    MPI_Comm shrunk;
    if (MPIX_Comm_shrink(MPI_COMM_WORLD, &shrunk) != MPI_SUCCESS)
        fail("the shrink failed");
    int survivors = count_ranks(shrunk);
    values[0] = now_microseconds() - start;

    if (survivors != t.ranks - 1)
        fail("the shrunk communicator does not hold exactly the survivors");
    MPI_Barrier(shrunk);
    MPI_Comm_free(&shrunk);
}
#endif
