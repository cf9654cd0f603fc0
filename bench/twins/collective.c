#include <stdlib.h>

#include "twins.h"

static double mean_over_ranks(struct trial t, double total)
{
    MPI_Barrier(MPI_COMM_WORLD);
    double mean = total / t.timed, sum;
    MPI_Allreduce(&mean, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return sum / t.ranks;
}

/* Times call, or else step, after a barrier each time. */
static double time_alone(struct trial t, void (*call)(struct operands),
                         void (*step)(const struct trial *, struct operands, int), struct operands operands)
{
    double total = 0;
    for (int i = -t.warmup; i < t.timed; i++) {
        MPI_Barrier(MPI_COMM_WORLD);
        double start = now_microseconds();
        if (call != NULL)
            call(operands);
        else
            step(&t, operands, 1);
        if (i >= 0)
            total += now_microseconds() - start;
    }
    return mean_over_ranks(t, total);
}

double time_collective(struct trial t, void (*call)(struct operands), struct operands operands)
{
    return time_alone(t, call, NULL, operands);
}

double time_steps(struct trial t, void (*step)(const struct trial *, struct operands, int), struct operands operands)
{
    if (t.osu)
        return time_alone(t, NULL, step, operands);
    double start = 0;
    for (int left = t.warmup + t.timed; left > 0; left--) {
        if (left == t.timed) {
            MPI_Barrier(MPI_COMM_WORLD);
            start = now_microseconds();
        }
        step(&t, operands, stamp_of(left));
    }
    return mean_over_ranks(t, now_microseconds() - start);
}

static void allreduce_step(const struct trial *t, struct operands o, int stamp)
{
    write_doubles(t, o.send, o.count, stamp);
    MPI_Allreduce(o.send, o.recv, o.count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    read_doubles(t, o.recv, o.count, stamp * t->ranks);
}

void measure_allreduce(struct trial t, double *values)
{
    struct operands o = new_doubles(t.bytes / (int)sizeof(double));

    values[0] = time_steps(t, allreduce_step, o);

    for (int i = 0; i < o.count; i++)
        if (((double *)o.recv)[i] != t.ranks)
            fail("an allreduce gave a wrong sum");
    free(o.send);
    free(o.recv);
}

static int blocks_sent, blocks_received;
static void (*bytes_call)(struct operands);

static void bytes_step(const struct trial *t, struct operands o, int stamp)
{
    for (int i = 0; i < blocks_sent; i++)
        write_bytes(t, (char *)o.send + (size_t)i * (size_t)o.count, o.count, stamp);
    bytes_call(o);
    for (int i = 0; i < blocks_received; i++)
        read_bytes(t, (char *)o.recv + (size_t)i * (size_t)o.count, o.count, stamp);
}

double time_bytes(struct trial t, int sent, int received, void (*call)(struct operands))
{
    size_t bytes = (size_t)(sent > received ? sent : received) * (size_t)t.bytes;
    struct operands o = {new_buffer(bytes, 1), new_buffer(bytes, 0), t.bytes};
    blocks_sent = sent;
    blocks_received = received;
    bytes_call = call;
    double mean = time_steps(t, bytes_step, o);
    for (size_t i = 0; received > 0 && i < bytes; i++)
        if (((char *)o.recv)[i] != 1)
            fail("a collective lost data");
    free(o.send);
    free(o.recv);
    return mean;
}

static void bcast(struct operands o)
{
    MPI_Bcast(blocks_sent > 0 ? o.send : o.recv, o.count, MPI_BYTE, 0, MPI_COMM_WORLD);
}

static void bcast_then_barrier(struct operands o)
{
    bcast(o);
    MPI_Barrier(MPI_COMM_WORLD);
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
    values[0] = time_bytes(t, t.rank == 0, t.rank != 0, t.osu ? bcast : bcast_then_barrier);
}

void measure_allgather(struct trial t, double *values)
{
    values[0] = time_bytes(t, 1, t.ranks, allgather);
}

void measure_alltoall(struct trial t, double *values)
{
    values[0] = time_bytes(t, t.ranks, t.ranks, alltoall);
}

#if HAVE_ULFM
static void agree(const struct trial *t, struct operands o, int stamp)
{
    (void)t, (void)o, (void)stamp;
    int flags = 1;
    MPIX_Comm_agree(MPI_COMM_WORLD, &flags);
}

void measure_agree(struct trial t, double *values)
{
    values[0] = time_steps(t, agree, (struct operands){0});
}
#endif
