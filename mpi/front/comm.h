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

	bool freed; /* by the program, though a request may still hold it */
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
/* The same, and gives the program its handle. If the core has made none, those are NULL and MPI_COMM_NULL. */
struct comm *comm_give(const struct core_comm *made, struct comm *parent, MPI_Comm *handle);
/* MPI_Comm_split, with arguments that are known to be good. */
int comm_split(struct comm *parent, int color, int key, MPI_Comm *newcomm);
/* Tells the core whether errors are fatal, which decides what a death does to collectives, and to the job. */
void comm_note_handler(struct comm *comm);
/* Does what MPI_Comm_free must before it drops the program's reference. */
int comm_begin_free(struct comm *comm);
int comm_check_intra(const struct comm *comm);
int comm_check_inter(const struct comm *comm);

/* The core's call that begins to make a communicator in the background. */
typedef void comm_beginning(struct core_request *r, int parent, struct core_comm *made);
/* Returns the request of such a call. The handle is good at once, though only for local calls, because bindings set
 * the error handler without waiting. Until the request completes it has the parent's groups. */
MPI_Request comm_begin(comm_beginning *begin, struct comm *parent, struct comm *unfinished, MPI_Comm *handle);
/* Returns a communicator for comm_begin, like parent, that the core does not have yet. */
struct comm *comm_unfinished(struct comm *parent);

/* The engine's number for this process. */
extern int own_member;

static inline struct group *group_of(MPI_Group handle) { return object_of(KIND_GROUP, handle); }

/* With no members it returns the group of MPI_GROUP_EMPTY. */
struct group *group_new(const int *members, int size);
int group_check(const struct group *group);
int group_check_rank(const struct group *group, long long rank);
/* Returns MPI_IDENT, MPI_SIMILAR or MPI_UNEQUAL. */
int group_compare(const struct group *a, const struct group *b);
/* Counts the processes that are in both. */
int group_overlap(const struct group *a, const struct group *b);

/* Declares a group that a PMPI_ function works on, or raises the error on comm. */
#define GROUP(comm, name, handle) \
	struct group *name = group_of(handle); \
	CHECK(comm, group_check(name))

/* These serve windows too. */
int group_give(const struct group *g, MPI_Group *group);
int comm_set_name(struct comm *c, const char *name);
int comm_get_name(const struct comm *c, char *name, int *resultlen);
int comm_give_failed(const struct comm *c, int most, MPI_Group *failed);
