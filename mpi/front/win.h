/* Windows. */
#ifndef WIN_H
#define WIN_H

/* What every rank knows of each one's memory. */
struct part {
	MPI_Aint size;
	MPI_Aint offset; /* in a shared window's segment */
	int disp_unit;
	int refusal; /* why its rank's arguments are bad, if they are */
};

enum { WIN_HINTS = 6 };

/* The bounds of what a dynamic window can reach. */
#define FIRST_ADDRESS 4096
#define FARTHEST_ADDRESS (INT64_MAX / 8)

struct win {
	/* Its private communicator, but under the window's handle. So errors, requests, names and ULFM's calls work as they do on any. */
	struct comm comm;
	int id; /* the core's */
	int flavor;
	/* One more than the target of the last call, if that was an operation which left nothing to flush. It spares the
	 * flush a call of the core, which costs as much as the operation. With threads it stays 0. */
	int flushed;
	void *base;
	struct part *parts;
	bool gaps;                   /* between the parts of a shared one */
	struct core_segment segment; /* if the library has made the memory */
	char *hints[WIN_HINTS];      /* that the program has given */
	struct win *older, *newer;   /* among those that it has not freed */
};

static inline struct win *win_of(MPI_Win handle) { return object_of(KIND_WIN, handle); }

static inline int win_check(struct win *w)
{
	return w && !w->comm.freed ? comm_check(&w->comm) : REFUSE(MPI_ERR_WIN, "the window is null, freed or no window");
}

/* Declares the window that a PMPI_ function works on, and c for its errors, or returns. */
#define WIN(name, handle) \
	struct win *name = win_of(handle); \
	CHECK(NULL, win_check(name)); \
	struct comm *c = &name->comm

/* Checks a target, which may be MPI_PROC_NULL, and gives the core's number for it. */
static inline int win_target(const struct win *w, int rank, int *target)
{
	*target = rank == MPI_PROC_NULL ? CORE_PROC_NULL : rank;
	if (rank == MPI_PROC_NULL || (rank >= 0 && rank < w->comm.size))
		return MPI_SUCCESS;
	return REFUSE(MPI_ERR_RANK, "rank %d is not between 0 and %d", rank, w->comm.size - 1);
}

struct owner win_owner(struct win *w);
/* Keeps the hints that MPI_Win_get_info gives back. */
void win_take_hints(struct win *w, MPI_Info info);

#endif
