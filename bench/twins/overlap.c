#include <stdlib.h>
#include <time.h>

#include "twins.h"

static volatile double sink;
static double amount; /* of the pastime: steps, or microseconds */
static void (*pastime)(struct operands);

static void nothing(struct operands unused)
{
    (void)unused;
}

static void compute(struct operands unused)
{
    (void)unused;
    double x = sink;
    for (long i = 0; i < (long)amount; i++)
        x = x * 0.999 + 1;
    sink = x;
}

static void doze(struct operands unused)
{
    (void)unused;
    long long nanoseconds = (long long)(amount * 1e3);
    nanosleep(&(struct timespec){nanoseconds / 1000000000, nanoseconds % 1000000000}, NULL);
}

static void around(struct operands o)
{
    MPI_Request request;
    MPI_Iallreduce(o.send, o.recv, o.count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &request);
    pastime(o);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static double percent_hidden(struct trial t, struct operands o, double alone)
{
    double share = 1 - (time_collective(t, around, o) - time_collective(t, pastime, o)) / alone;
    return share < 0 ? 0 : share > 1 ? 100 : 100 * share;
}

void measure_overlap(struct trial t, double *values)
{
    struct operands o = new_doubles(t.bytes / (int)sizeof(double));

    pastime = nothing;
    double alone = values[2] = time_collective(t, around, o);

    pastime = compute;
    amount = 100000;
    amount *= 2 * alone / time_collective(t, compute, o);
    values[0] = percent_hidden(t, o, alone);

    pastime = doze;
    amount = 2 * alone;
    values[1] = percent_hidden(t, o, alone);
    free(o.send);
    free(o.recv);
}
