#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "twins.h"

void *new_buffer(size_t bytes, int fill)
{
    void *buffer;
    if (posix_memalign(&buffer, (size_t)sysconf(_SC_PAGESIZE), bytes > 0 ? bytes : 1) != 0)
        fail("out of memory");
    return memset(buffer, fill, bytes);
}

struct operands new_doubles(int count)
{
    size_t bytes = (size_t)count * sizeof(double);
    struct operands o = {new_buffer(bytes, 0), new_buffer(bytes, 0), count};
    for (int i = 0; i < count; i++)
        ((double *)o.send)[i] = 1;
    return o;
}

/* The clock that Go's time.Since reads. */
double now_microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

void fail(const char *reason)
{
    fprintf(stderr, "twins: %s\n", reason);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    exit(EXIT_FAILURE);
}
