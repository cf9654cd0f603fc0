#include <float.h>
#include <signal.h>
#include <time.h>

#include "twins.h"

#if HAVE_ULFM
enum { STEADY_MICROSECONDS = 50000, CLOCK_READINGS = 20 };

/* Returns 0 if the allreduce failed. */
static int count_ranks(MPI_Comm comm)
{
    double one = 1, sum;
    return MPI_Allreduce(&one, &sum, 1, MPI_DOUBLE, MPI_SUM, comm) == MPI_SUCCESS ? (int)sum : 0;
}

/* Tells the victim when to die by its own clock, and returns that moment by this rank's. */
static double schedule_kill(int victim)
{
    double lead = DBL_MAX, theirs;
    for (int i = 0; i < CLOCK_READINGS; i++) {
        double asked = now_microseconds();
        if (MPI_Send(NULL, 0, MPI_BYTE, victim, KILL_TAG, MPI_COMM_WORLD) != MPI_SUCCESS ||
            MPI_Recv(&theirs, 1, MPI_DOUBLE, victim, KILL_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE) != MPI_SUCCESS)
            fail("the victim did not tell its time");
        if (theirs - asked < lead)
            lead = theirs - asked;
    }
    double due = now_microseconds() + STEADY_MICROSECONDS;
    theirs = due + lead;
    MPI_Send(&theirs, 1, MPI_DOUBLE, victim, KILL_TAG, MPI_COMM_WORLD);
    return due;
}

static void accept_kill(void)
{
    for (int i = 0; i < CLOCK_READINGS; i++) {
        MPI_Recv(NULL, 0, MPI_BYTE, 0, KILL_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        double now = now_microseconds();
        MPI_Send(&now, 1, MPI_DOUBLE, 0, KILL_TAG, MPI_COMM_WORLD);
    }
    double due;
    if (MPI_Recv(&due, 1, MPI_DOUBLE, 0, KILL_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE) != MPI_SUCCESS)
        fail("rank 0 did not say when to die");
    long long nanoseconds = (long long)(due * 1e3);
    struct itimerspec when = {.it_value = {nanoseconds / 1000000000, nanoseconds % 1000000000}};
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    timer_t timer;
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) != 0 || timer_settime(timer, TIMER_ABSTIME, &when, NULL) != 0)
        fail("the last rank could not set its timer");
}

void measure_recovery(struct trial t, double *values)
{
    int victim = t.ranks - 1, flags = 1;
    for (int i = 0; i < t.warmup; i++)
        count_ranks(MPI_COMM_WORLD);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    if (MPIX_Comm_agree(MPI_COMM_WORLD, &flags) != MPI_SUCCESS)
        fail("the agreement before the death failed");
    double killed_at = 0;
    if (t.rank == 0)
        killed_at = schedule_kill(victim);
    else if (t.rank == victim)
        accept_kill();

    while (count_ranks(MPI_COMM_WORLD) != 0)
        ;
    MPIX_Comm_revoke(MPI_COMM_WORLD);
    MPI_Comm shrunk;
    if (MPIX_Comm_shrink(MPI_COMM_WORLD, &shrunk) != MPI_SUCCESS)
        fail("the shrink failed");
    int survivors = count_ranks(shrunk);
    values[0] = now_microseconds() - killed_at;

    if (survivors != t.ranks - 1)
        fail("the shrunk communicator does not hold exactly the survivors");
    MPI_Barrier(shrunk);
    MPI_Comm_free(&shrunk);
}
#endif
