#include <stdlib.h>

#include "twins.h"

enum { WINDOW_MESSAGES = 64 };

/* The part of rank 0 or 1 in n iterations. */
typedef void pair_loop(struct trial t, const char *send, char *recv, int n);

static void ping_pong(struct trial t, const char *send, char *recv, int n)
{
    if (t.rank == 0) {
        for (int i = 0; i < n; i++) {
            MPI_Send(send, t.bytes, MPI_BYTE, 1, DATA_TAG, MPI_COMM_WORLD);
            MPI_Recv(recv, t.bytes, MPI_BYTE, 1, DATA_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
        return;
    }
    for (int i = 0; i < n; i++) {
        MPI_Recv(recv, t.bytes, MPI_BYTE, 0, DATA_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Send(send, t.bytes, MPI_BYTE, 0, DATA_TAG, MPI_COMM_WORLD);
    }
}

static void stream(struct trial t, const char *send, char *recv, int n)
{
    MPI_Request window[WINDOW_MESSAGES];
    if (t.rank == 0) {
        for (int i = 0; i < n; i++) {
            for (int m = 0; m < WINDOW_MESSAGES; m++)
                MPI_Isend(send, t.bytes, MPI_BYTE, 1, DATA_TAG, MPI_COMM_WORLD, &window[m]);
            MPI_Waitall(WINDOW_MESSAGES, window, MPI_STATUSES_IGNORE);
            MPI_Recv(NULL, 0, MPI_BYTE, 1, REPLY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
        return;
    }
    for (int i = 0; i < n; i++) {
        for (int m = 0; m < WINDOW_MESSAGES; m++)
            MPI_Irecv(recv, t.bytes, MPI_BYTE, 0, DATA_TAG, MPI_COMM_WORLD, &window[m]);
        MPI_Waitall(WINDOW_MESSAGES, window, MPI_STATUSES_IGNORE);
        MPI_Send(NULL, 0, MPI_BYTE, 0, REPLY_TAG, MPI_COMM_WORLD);
    }
}

/* Runs loop on ranks 0 and 1, and returns the microseconds that the timed iterations took. */
static double time_pair(struct trial t, pair_loop *loop)
{
    if (t.rank > 1)
        t.bytes = 0;
    char *send = new_buffer((size_t)t.bytes, 1), *recv = new_buffer((size_t)t.bytes, 0);
    double elapsed = 0;

    MPI_Barrier(MPI_COMM_WORLD);
    if (t.rank <= 1) {
        loop(t, send, recv, t.warmup);
        double start = now_microseconds();
        loop(t, send, recv, t.timed);
        elapsed = now_microseconds() - start;
    }
    MPI_Barrier(MPI_COMM_WORLD);

    for (int i = 0; t.rank == 1 && i < t.bytes; i++)
        if (recv[i] != 1)
            fail("a message arrived damaged");
    free(send);
    free(recv);
    return elapsed;
}

void measure_latency(struct trial t, double *values)
{
    values[0] = time_pair(t, ping_pong) / (2.0 * t.timed);
}

void measure_bandwidth(struct trial t, double *values)
{
    double both[2];
    measure_rate(t, both);
    values[0] = both[0];
}

void measure_rate(struct trial t, double *values)
{
    double per_second = (double)t.timed * WINDOW_MESSAGES / (time_pair(t, stream) / 1e6);
    values[0] = per_second * t.bytes / 1e6;
    values[1] = per_second;
}
