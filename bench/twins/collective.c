#include <stdlib.h>

#include "twins.h"

double time_collective(struct trial t, void (*call)(struct operands), struct operands operands)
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
        ((double *)o.send)[i] = 1;

    values[0] = time_collective(t, allreduce, o);

    for (int i = 0; i < o.count; i++)
        if (((double *)o.recv)[i] != t.ranks)
            fail("an allreduce gave a wrong sum");
    free(o.send);
    free(o.recv);
}

static double time_bytes(struct trial t, int blocks, void (*call)(struct operands))
{
    size_t bytes = (size_t)blocks * (size_t)t.bytes;
    struct operands o = {new_buffer(bytes, 1), new_buffer(bytes, t.rank == 0), t.bytes};
    double mean = time_collective(t, call, o);
    for (size_t i = 0; i < bytes; i++)
        if (((char *)o.recv)[i] != 1)
            fail("a collective lost data");
    free(o.send);
    free(o.recv);
    return mean;
}

static void bcast(struct operands o)
{
    MPI_Bcast(o.recv, o.count, MPI_BYTE, 0, MPI_COMM_WORLD);
}

static void allgather(struct operands o)
{
    MPI_Allgather(o.send, o.count, MPI_BYTE, o.recv, o.count, MPI_BYTE, MPI_COMM_WORLD);
}

static void alltoall(struct operands o)
{
    MPI_Alltoall(o.send, o.count, MPI_BYTE, o.recv, o.count, MPI_BYTE, MPI_COMM_WORLD);
}

void measure_bcast(struct trial t, double *values)
{
    values[0] = time_bytes(t, 1, bcast);
}

void measure_allgather(struct trial t, double *values)
{
    values[0] = time_bytes(t, t.ranks, allgather);
}

void measure_alltoall(struct trial t, double *values)
{
    values[0] = time_bytes(t, t.ranks, alltoall);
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
