/* The topologies of communicators. One never changes, and duplicates share it. */

struct topology {
	struct object object; /* counted, but with no handle */
	int kind;             /* MPI_CART, MPI_GRAPH or MPI_DIST_GRAPH */
	union {
		struct {
			int ndims;
			int *dims, *periods, *coords;
		} cart;
		struct {
			int *index, *edges;
		} graph;
		struct {
			bool weighted;
			int *source_weights, *destination_weights;
		} distributed;
	};
	int numbers[]; /* what the pointers here, and the neighbours of the communicator, point into */
};

/* For a duplicate. from need not have one. */
void topology_copy(const struct comm *from, struct comm *to);

/* Gives a communicator a topology that has room for count numbers. */
struct topology *topology_attach(struct comm *comm, int kind, size_t count);
/* Makes a communicator, with no attributes, of those that give the same color, in their order. With MPI_UNDEFINED it is NULL. */
int topology_split(struct comm *parent, int color, struct comm **made, MPI_Comm *handle);

int topology_check(const struct comm *comm, int kind);
/* Checks that a communicator can have a topology of so many processes. */
int topology_fits(const struct comm *comm, long long nodes);
int topology_check_ranks(const int *ranks, int count, int size);
/* Gives a program as many of count numbers as it has room for. */
int give_numbers(const int *numbers, int count, int *array, int room);

/* Returns the end of the copy. With a count of 0 the pointers may be anything. */
static inline int *copy_numbers(int *to, const int *from, int count) { return count > 0 ? mempcpy(to, from, count * sizeof *to) : to; }
