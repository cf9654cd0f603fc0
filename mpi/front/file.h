/* Files. An offset counts bytes from the start of the file, and a position counts the bytes that a view shows. */
#ifndef FILE_H
#define FILE_H

#include "file_view.h"
#include "request.h"

/* Why a call has failed, in a form that can pass to other threads and ranks. */
struct cause {
	int number; /* errno, or 0 */
	int rank;   /* counted from 1 if the error is another rank's, or 0 */
};

/* A read or a write. */
struct access {
	struct file *file;
	bool writes, collective;
	void *address;
	int count;
	struct datatype *type; /* it is held */

	struct datarep *datarep;
	struct core_buffer data; /* as the file has it */
	void *converted;         /* holds that, unless it is the program's buffer */
	int64_t position;

	int code;
	struct cause cause;
	int64_t elements, bytes; /* that were moved. The bytes are those in memory. */

	struct request *request;
	struct access *next;
};

/* Carries out non-blocking accesses in order, on a thread that lasts while there are any. */
struct worker {
	struct access *first, *last;
	bool running;
};

struct file {
	/* Its object is the file's. So requests hold a file, and errors reach its handler, as if it were a communicator. */
	struct comm comm;
	int id; /* the core's */
	int descriptor, amode;
	char *name;   /* without a prefix */
	char *doomed; /* its absolute path, if it is to be deleted on close */
	bool atomic;
	atomic_bool dirty; /* this rank has written since the last sync */
	int lost;          /* the errno of a sync that has failed. Linux gives it once, but the data stays lost. */
	struct view view;
	int64_t pointer; /* the individual one, as a position. The lock guards it. */

	/* Hints for collective writes. */
	bool aggregates;
	int aggregators, window;

	/* The call that has begun a split collective, and its result. */
	const char *split;
	int64_t split_bytes;

	/* A collective waits for other ranks, so it must not hold up an independent access. */
	struct worker independent, collective;
};

/* file_error.c */

/* It has the handler of MPI_FILE_NULL. */
extern struct comm no_file;
extern _Thread_local struct cause file_cause;

int file_of(MPI_File handle, struct file **file);

/* Declares the file that a PMPI_ function works on, or returns. */
#define FILE_OF(name, handle) \
	struct file *name; \
	CHECK(&no_file, file_of(handle, &name))

/* Returns the class of an errno, and notes it as the reason. */
int file_refuse_errno(const char *name, int number);
/* Notes file_cause as the reason. */
void file_note_cause(const char *name, int code);

/* file_vote.c. These are collective. Any thread may call them, while no other is in a collective of the file. */

int file_allreduce(struct file *f, enum core_operation operation, int64_t values[], int n);
/* Sets value to the sum of the lower ranks'. */
int file_exscan(struct file *f, int64_t *value);
/* Returns code if that is an error, or else another rank's error. Each of the n values becomes the greatest of all ranks'. */
int file_vote(struct file *f, int code, int64_t values[], int n);
/* The same, and it is an error if the ranks' values differ. */
int file_vote_same(struct file *f, int code, int64_t value, const char *what);
/* The same, once this rank's non-blocking accesses are over. */
int file_meet(struct file *f, int code, int64_t value, const char *what);

/* file_control.c */

void file_take_hints(struct file *f, MPI_Info hints);
int file_size(const struct file *f, int64_t *size);
/* Has what this rank has written reach the device. */
int file_flush(struct file *f);
int file_check_writable(const struct file *f);
/* For what MPI_MODE_SEQUENTIAL rules out. */
int file_check_random(const struct file *f);

/* file_pointer.c */

/* Collective, once the ranks have met: sets the shared pointer to rank 0's position. */
int file_set_shared(struct file *f, int code, int64_t position);
/* Moves the shared pointer on by so many bytes, and gives where it was. */
int file_take_shared(struct file *f, int64_t bytes, int64_t *position);
/* Collective: the same, in the order of the ranks. */
int file_take_ordered(struct file *f, int code, int64_t bytes, int64_t *position);

/* file_datarep.c */

/* Sets a->data, and converts what is to be written. */
int access_encode(struct access *a);
/* Sets a->elements and a->bytes, from so many bytes of a->data. It calls nothing of the program's. */
void access_count(struct access *a, int64_t moved);
/* Converts what has been read. */
int access_decode(struct access *a);

/* file_transfer.c */

/* The most that is packed, or read ahead, at a time. */
enum { STAGE_BYTES = 4 << 20 };

/* Moves the data, with the other ranks if it is collective, and sets the results. a->code is any error so far. */
void access_perform(struct access *a);
/* Returns part of a->data in one piece, which is in stage if it had to be packed. */
const char *access_pack(struct access *a, int64_t from, int64_t bytes, char *stage);
int file_write_fully(struct file *f, const char *data, int64_t bytes, int64_t offset);

/* file_aggregate.c: carries out a collective write if that is worth doing in two phases, and says whether it was. */
int access_aggregate(struct access *a, bool *aggregated);

/* file_worker.c */

void worker_add(struct worker *w, struct access *a);
void worker_drain(struct worker *w);

static inline void file_drain(struct file *f)
{
	worker_drain(&f->independent);
	worker_drain(&f->collective);
}

#endif
