#include <stdlib.h>
#include <time.h>

#include "twins.h"

enum { BURST_MICROSECONDS = 50000, GAP_NANOSECONDS = 5000000 };

static double processor_microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

void measure_trickle(struct trial t, double *values)
{
    char *buffer = new_buffer((size_t)t.bytes, 1);
    double start = now_microseconds();
    for (int over = 0; !over;) {
        over = now_microseconds() - start > BURST_MICROSECONDS;
        MPI_Allreduce(MPI_IN_PLACE, &over, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    }
    start = now_microseconds();
    double used = processor_microseconds();
    for (int i = 0; i < t.timed; i++) {
        if (t.rank == 0) {
            nanosleep(&(struct timespec){0, GAP_NANOSECONDS}, NULL);
            MPI_Send(buffer, t.bytes, MPI_BYTE, 1, DATA_TAG, MPI_COMM_WORLD);
        } else if (t.rank == 1) {
            MPI_Recv(buffer, t.bytes, MPI_BYTE, 0, DATA_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
    }
    values[0] = 100 * (processor_microseconds() - used) / (now_microseconds() - start);
    MPI_Bcast(values, 1, MPI_DOUBLE, 1, MPI_COMM_WORLD);
    free(buffer);
}
