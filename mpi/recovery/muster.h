/* Recovery for MPI programs: a loop that runs the work again after each failure, and checkpoints that fit any number of
 * ranks. Muster's docs/c-recovery.md is the reference.
 *
 *     MPI_Comm comm = MPI_COMM_WORLD;
 *     while (muster_run(&comm)) {
 *             divide the work over comm, and set the pieces to their first values
 *             muster_load(&step, count, pieces);
 *             while (step < steps && !muster_interrupted()) {
 *                     compute and communicate
 *                     muster_save(++step, count, pieces);
 *             }
 *     }
 *
 * Each pass is an epoch. A failure interrupts it: every call on its communicator then returns an error at once, and none
 * is fatal. Whatever Muster cannot recover from ends the job, with a message. One thread at a time calls these functions. */
#ifndef MUSTER_H
#define MUSTER_H

#include <mpi.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

#define MUSTER_MAX_DIMS 15

/* A box of a named global array, in row-major order. Fields that are left out are zero, which is their default. */
typedef struct muster_piece {
	const char *name;
	void *data;        /* the box's first element */
	MPI_Datatype type; /* of one element */
	int ndims;         /* 0 for a single element */
	int64_t shape[MUSTER_MAX_DIMS]; /* of the global array */
	int64_t start[MUSTER_MAX_DIMS], size[MUSTER_MAX_DIMS];
	/* The bytes from one index to the next in data, as across a halo. Where it is 0, they follow without a gap. */
	int64_t stride[MUSTER_MAX_DIMS];
	int constant; /* it never changes, so it is copied once and stays in every later checkpoint */
} muster_piece;

/* Ends an epoch, and returns 1 with the next one's communicator in *comm, or 0 once all ranks have completed the same epoch.
 * *comm is at first the ranks that take part, and at last the survivors. A rank that has retired exits here, with 143. */
int muster_run(MPI_Comm *comm);

/* Says that this epoch cannot be completed, so that the program should go straight back to muster_run. It is local, and
 * 0 outside the loop. */
int muster_interrupted(void);

/* These are collective over the epoch's communicator. They return MPI_SUCCESS, or MPIX_ERR_REVOKED if the epoch is interrupted. */

/* Makes all the ranks' pieces the checkpoint. Pieces that overlap hold the same bits. */
int muster_save(int step, int count, const muster_piece pieces[]);
/* Fills any boxes from the checkpoint, and gives its step. If there is none, the step is 0 and the data is left alone. */
int muster_load(int *step, int count, const muster_piece pieces[]);
/* Gives the number of elements in a saved array, or -1 if there is none of that name. */
int muster_length(const char *name, int64_t *length);
/* Returns once the last checkpoint is on storage, if the job has any. */
int muster_flush(void);

/* Sets an option of the loops that follow, alike at all ranks: copies, parity, min_ranks, max_ranks, max_epochs,
 * replace_wait, dir or flush_every. */
void muster_set(const char *option, const char *value);

/* Says that this process is a spare that has been admitted. It cannot communicate until it has called muster_run. */
int muster_replacement(void);

/* Makes this rank leave the job at the next muster_save. A signal handler may call it. SIGTERM does the same, unless the
 * program handles or ignores that signal. */
void muster_retire(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
