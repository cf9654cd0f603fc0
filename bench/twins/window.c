#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "twins.h"

struct access {
    MPI_Win window;
    char *local;
    int bytes;
};

/* Returns the microseconds that rank 0 takes for an operation on rank 1 and a flush, under one lock. */
static double time_window(struct trial t, void (*operate)(const struct trial *, struct access, int stamp))
{
    size_t bytes = (size_t)t.bytes;
    struct access a = {.local = new_buffer(bytes, 1), .bytes = t.bytes};
    char *exposed = NULL;
    if (t.alloc) {
        MPI_Win_allocate(t.bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &exposed, &a.window);
        memset(exposed, 0, bytes);
    } else {
        exposed = new_buffer(bytes, 0);
        MPI_Win_create(exposed, t.bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &a.window);
    }
    MPI_Barrier(MPI_COMM_WORLD);

    double elapsed = 0;
    if (t.rank == 0) {
        MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, a.window);
        double start = 0;
        for (int left = t.warmup + t.timed; left > 0; left--) {
            if (left == t.timed)
                start = now_microseconds();
            operate(&t, a, stamp_of(left));
        }
        elapsed = now_microseconds() - start;
        MPI_Win_unlock(1, a.window);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_free(&a.window);
    if (!t.alloc)
        free(exposed);
    free(a.local);
    return elapsed / t.timed;
}

static void put(const struct trial *t, struct access a, int stamp)
{
    write_bytes(t, a.local, a.bytes, stamp);
    MPI_Put(a.local, a.bytes, MPI_BYTE, 1, 0, a.bytes, MPI_BYTE, a.window);
    MPI_Win_flush(1, a.window);
}

static void get(const struct trial *t, struct access a, int stamp)
{
    (void)stamp;
    MPI_Get(a.local, a.bytes, MPI_BYTE, 1, 0, a.bytes, MPI_BYTE, a.window);
    MPI_Win_flush(1, a.window);
    read_bytes(t, a.local, a.bytes, 0);
}

static void fetch_and_add(const struct trial *t, struct access a, int stamp)
{
    (void)t, (void)stamp;
    static const int64_t one = 1;
    MPI_Fetch_and_op(&one, a.local, MPI_INT64_T, 1, 0, MPI_SUM, a.window);
    MPI_Win_flush(1, a.window);
}

void measure_put(struct trial t, double *values)
{
    values[0] = time_window(t, put);
}

void measure_get(struct trial t, double *values)
{
    values[0] = time_window(t, get);
}

void measure_atomic(struct trial t, double *values)
{
    t.bytes = sizeof(int64_t);
    values[0] = time_window(t, fetch_and_add);
}
