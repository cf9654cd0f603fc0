/* Communicators and groups. */

struct group {
	struct object object;
	int size;
	int rank;      /* this process's, or MPI_UNDEFINED */
	int members[]; /* the engine's numbers for the processes */
};

struct comm {
	struct object object;
	int id;         /* the core's */
	int rank, size; /* in the local group */
	/* A message names one of peers ranks: those of the remote group if there is one. The core counts through both groups,
	 * and its numbers for their first ranks are local_base and peer_base. */
	int peers, local_base, peer_base;
	struct group *group, *remote; /* remote is NULL in an intracommunicator */
	struct errhandler *errhandler;

	struct attribute *attributes;
	struct topology *topology;
	/* A topology's neighbours, in the order of the neighbourhood collectives. Some may be MPI_PROC_NULL. */
	int indegree, outdegree;
	const int *sources, *destinations;

	char name[MPI_MAX_OBJECT_NAME];
};

extern struct comm world, self;

static inline struct comm *comm_of(MPI_Comm handle) { return object_of(KIND_COMM, handle); }

int comm_refusal(void);

/* Checks what comm_of has returned. */
static inline int comm_check(struct comm *comm)
{
	return UNLIKELY(!comm || atomic_load_explicit(&stage, memory_order_relaxed) == STAGE_FINALIZED) ? comm_refusal() : MPI_SUCCESS;
}

/* Declares the communicator that a PMPI_ function works on, or returns. */
#define COMM(name, handle) \
	struct comm *name = comm_of(handle); \
	CHECK(NULL, comm_check(name))

void comm_open_predefined(const struct core_job *job);
/* Takes a communicator that the core has made. It inherits the parent's error handler. */
struct comm *comm_adopt(const struct core_comm *made, struct comm *parent);
