#include <stdlib.h>

#include "twins.h"

enum { COLUMN_STRIDE = 8 };

static int next, previous;
static MPI_Datatype column;

static void find_neighbours(struct trial t)
{
    next = (t.rank + 1) % t.ranks;
    previous = (t.rank + t.ranks - 1) % t.ranks;
}

static void ring(struct operands o)
{
    MPI_Request both[2];
    MPI_Irecv(o.recv, o.count, MPI_BYTE, previous, DATA_TAG, MPI_COMM_WORLD, &both[0]);
    MPI_Isend(o.send, o.count, MPI_BYTE, next, DATA_TAG, MPI_COMM_WORLD, &both[1]);
    MPI_Status statuses[2];
    MPI_Waitall(2, both, statuses);
}

void measure_ring(struct trial t, double *values)
{
    find_neighbours(t);
    values[0] = time_bytes(t, 1, 1, ring);
}

static void column_step(const struct trial *t, struct operands o, int stamp)
{
    write_doubles(t, o.send, o.count, stamp);
    MPI_Sendrecv(o.send, 1, column, next, DATA_TAG, o.recv, 1, column, previous, DATA_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    read_doubles(t, o.recv, o.count, stamp);
}

void measure_column(struct trial t, double *values)
{
    find_neighbours(t);
    int count = t.bytes / (int)sizeof(double);
    struct operands o = new_doubles(count * COLUMN_STRIDE);
    MPI_Type_vector(count, 1, COLUMN_STRIDE, MPI_DOUBLE, &column);
    MPI_Type_commit(&column);

    values[0] = time_steps(t, column_step, o);

    for (int i = 0; i < o.count; i++)
        if ((((double *)o.recv)[i] == 1) != (i % COLUMN_STRIDE == 0))
            fail("a column arrived out of place");
    MPI_Type_free(&column);
    free(o.send);
    free(o.recv);
}
