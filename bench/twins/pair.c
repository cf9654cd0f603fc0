#include <stdlib.h>

#include "twins.h"

enum { MOST_MESSAGES = 64, MOST_BYTES = 16 << 20 };

/* Returns how many messages a stream has in flight. */
static int window_messages(struct trial t)
{
    int fit = MOST_BYTES / (t.bytes > 0 ? t.bytes : 1);
    return t.osu || fit > MOST_MESSAGES ? MOST_MESSAGES : fit > 0 ? fit : 1;
}

/* The part of rank 0 or 1 in n iterations. */
typedef void pair_loop(struct trial t, char *send, char *recv, int n);

static void ping_pong(struct trial t, char *send, char *recv, int n)
{
    int peer = 1 - t.rank;
    for (int left = n; left > 0; left--) {
        for (int sender = 0; sender < 2; sender++) {
            if (sender != peer) {
                write_bytes(&t, send, t.bytes, stamp_of(left));
                MPI_Send(send, t.bytes, MPI_BYTE, peer, DATA_TAG, MPI_COMM_WORLD);
            } else {
                MPI_Recv(recv, t.bytes, MPI_BYTE, peer, DATA_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
                read_bytes(&t, recv, t.bytes, stamp_of(left));
            }
        }
    }
}

static void stream(struct trial t, char *send, char *recv, int n)
{
    MPI_Request window[MOST_MESSAGES];
    int messages = window_messages(t), step = t.osu ? 0 : t.bytes;
    for (int left = n; left > 0; left--) {
        if (t.rank == 0) {
            for (int m = 0; m < messages; m++) {
                write_bytes(&t, send + m * step, t.bytes, stamp_of(left));
                MPI_Isend(send + m * step, t.bytes, MPI_BYTE, 1, DATA_TAG, MPI_COMM_WORLD, &window[m]);
            }
            MPI_Waitall(messages, window, MPI_STATUSES_IGNORE);
            MPI_Recv(NULL, 0, MPI_BYTE, 1, REPLY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            continue;
        }
        for (int m = 0; m < messages; m++)
            MPI_Irecv(recv + m * step, t.bytes, MPI_BYTE, 0, DATA_TAG, MPI_COMM_WORLD, &window[m]);
        MPI_Waitall(messages, window, MPI_STATUSES_IGNORE);
        for (int m = 0; m < messages; m++)
            read_bytes(&t, recv + m * step, t.bytes, stamp_of(left));
        MPI_Send(NULL, 0, MPI_BYTE, 0, REPLY_TAG, MPI_COMM_WORLD);
    }
}

/* Runs loop on ranks 0 and 1, and returns the microseconds that the timed iterations took. */
static double time_pair(struct trial t, int buffers, pair_loop *loop)
{
    if (t.rank > 1)
        t.bytes = 0;
    size_t bytes = (size_t)buffers * (size_t)t.bytes;
    char *send = new_buffer(bytes, 1), *recv = new_buffer(bytes, 0);
    double elapsed = 0;

    MPI_Barrier(MPI_COMM_WORLD);
    if (t.rank <= 1) {
        loop(t, send, recv, t.warmup);
        double start = now_microseconds();
        loop(t, send, recv, t.timed);
        elapsed = now_microseconds() - start;
    }
    MPI_Barrier(MPI_COMM_WORLD);

    for (size_t i = 0; t.rank == 1 && i < bytes; i++)
        if (recv[i] != 1)
            fail("a message arrived damaged");
    free(send);
    free(recv);
    return elapsed;
}

void measure_latency(struct trial t, double *values)
{
    values[0] = time_pair(t, 1, ping_pong) / (2.0 * t.timed);
}

void measure_bandwidth(struct trial t, double *values)
{
    double both[2];
    measure_rate(t, both);
    values[0] = both[0];
}

void measure_rate(struct trial t, double *values)
{
    int messages = window_messages(t);
    double per_second = (double)t.timed * messages / (time_pair(t, t.osu ? 1 : messages, stream) / 1e6);
    values[0] = per_second * t.bytes / 1e6;
    values[1] = per_second;
}
