#include <stdlib.h>

#include "twins.h"

struct operands {
    double *send, *recv;
    int count;
};

/* Returns the mean, over calls and ranks, of the microseconds that call takes. */
static double time_collective(struct trial t, void (*call)(struct operands), struct operands operands)
{
    double total = 0;
    for (int i = -t.warmup; i < t.timed; i++) {
        MPI_Barrier(MPI_COMM_WORLD);
        double start = now_microseconds();
        call(operands);
        if (i >= 0)
            total += now_microseconds() - start;
    }
    MPI_Barrier(MPI_COMM_WORLD);
    double mean = total / t.timed, sum;
    MPI_Allreduce(&mean, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return sum / t.ranks;
}

static void allreduce(struct operands o)
{
    MPI_Allreduce(o.send, o.recv, o.count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

void measure_allreduce(struct trial t, double *values)
{
    size_t bytes = (size_t)t.bytes;
    struct operands o = {new_buffer(bytes, 0), new_buffer(bytes, 0), (int)(bytes / sizeof(double))};
    for (int i = 0; i < o.count; i++)
        o.send[i] = 1;

    values[0] = time_collective(t, allreduce, o);

    for (int i = 0; i < o.count; i++)
        if (o.recv[i] != t.ranks)
            fail("an allreduce gave a wrong sum");
    free(o.send);
    free(o.recv);
}

#if HAVE_ULFM
static void agree(struct operands unused)
{
    (void)unused;
    int flags = 1;
    MPIX_Comm_agree(MPI_COMM_WORLD, &flags);
}

void measure_agree(struct trial t, double *values)
{
    values[0] = time_collective(t, agree, (struct operands){0});
}
#endif
