/* MPI twins of `muster bench`. Each file follows the Go file of the same name in internal/tool/bench. */
#ifndef TWINS_H
#define TWINS_H

#include <stddef.h>

#include <mpi.h>
#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

/* MPICH declares the same names, but does not survive a death. */
#if defined(OPEN_MPI) && defined(MPIX_ERR_PROC_FAILED)
#define HAVE_ULFM 1
#else
#define HAVE_ULFM 0
#endif

enum { DATA_TAG, REPLY_TAG, KILL_TAG };

/* The measurement of one row, as one rank sees it. */
struct trial {
    int rank, ranks;
    int bytes;
    int warmup, timed;
    int alloc; /* MPI allocates a window's memory */
    int osu;   /* the buffers stay untouched, and each collective is timed alone */
};

struct operands {
    void *send, *recv;
    int count;
};

/* Returns the mean, over calls and ranks, of the microseconds that call takes. */
double time_collective(struct trial t, void (*call)(struct operands), struct operands operands);

/* Returns the mean, over ranks, of the microseconds that a step takes in a loop of them. */
double time_steps(struct trial t, void (*step)(const struct trial *, struct operands, int stamp), struct operands operands);
/* time_steps for a call that sends and receives so many blocks. */
double time_bytes(struct trial t, int sent, int received, void (*call)(struct operands));

/* Each of these leaves a row's values in values, at rank 0. */
void measure_latency(struct trial t, double *values);
void measure_bandwidth(struct trial t, double *values);
void measure_rate(struct trial t, double *values);
void measure_ring(struct trial t, double *values);
void measure_column(struct trial t, double *values);
void measure_allreduce(struct trial t, double *values);
void measure_bcast(struct trial t, double *values);
void measure_allgather(struct trial t, double *values);
void measure_alltoall(struct trial t, double *values);
void measure_overlap(struct trial t, double *values);
void measure_trickle(struct trial t, double *values);
void measure_put(struct trial t, double *values);
void measure_get(struct trial t, double *values);
void measure_atomic(struct trial t, double *values);
void measure_agree(struct trial t, double *values);
void measure_recovery(struct trial t, double *values);

/* Returns page-aligned memory whose every byte has been set to fill. */
void *new_buffer(size_t bytes, int fill);
/* Returns ones to send, and zeros to receive into. */
struct operands new_doubles(int count);
double now_microseconds(void);
_Noreturn void fail(const char *reason);

#include "fresh.h"

#endif
