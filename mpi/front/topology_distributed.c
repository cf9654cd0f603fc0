/* Distributed graph topologies, of which a rank knows only its own edges. */
#include "front.h"

#include <limits.h>

#if !FACE_OPENMPI
static int markers[2];
int *const MPI_UNWEIGHTED = &markers[0], *const MPI_WEIGHTS_EMPTY = &markers[1];
#endif

static int check_edges(const struct comm *c, int count, const int ranks[], const int weights[])
{
	TRY(topology_check_ranks(ranks, count, c->size));
	if (weights == MPI_UNWEIGHTED || count == 0)
		return MPI_SUCCESS;
	if (!weights || weights == MPI_WEIGHTS_EMPTY)
		return REFUSE(MPI_ERR_ARG, "there are %d edges and no weights", count);
	for (int i = 0; i < count; i++)
		if (weights[i] < 0)
			return REFUSE(MPI_ERR_ARG, "a weight is %d", weights[i]);
	return MPI_SUCCESS;
}

/* The numbers of the topology begin with the sources, and the destinations follow. The caller fills them and the weights. */
static struct topology *attach_edges(struct comm *c, int indegree, int outdegree, bool weighted)
{
	size_t edges = (size_t)indegree + outdegree;
	struct topology *t = topology_attach(c, MPI_DIST_GRAPH, 2 * edges);
	c->indegree = indegree;
	c->outdegree = outdegree;
	c->sources = t->numbers;
	c->destinations = t->numbers + indegree;
	t->distributed.weighted = weighted;
	t->distributed.source_weights = t->numbers + edges;
	t->distributed.destination_weights = t->numbers + edges + indegree;
	return t;
}

int PMPI_Dist_graph_create_adjacent(MPI_Comm comm_old, int indegree, const int sources[], const int sourceweights[], int outdegree,
                                    const int destinations[], const int destweights[], MPI_Info info, int reorder, MPI_Comm *comm_dist_graph)
{
	(void)reorder;
	COMM(c, comm_old);
	struct comm *made;
	CHECK(c, topology_fits(c, c->size));
	CHECK(c, hints_check(info));
	CHECK(c, check_edges(c, indegree, sources, sourceweights));
	CHECK(c, check_edges(c, outdegree, destinations, destweights));
	bool weighted = sourceweights != MPI_UNWEIGHTED && destweights != MPI_UNWEIGHTED;
	CHECK(c, topology_split(c, 0, &made, comm_dist_graph));
	struct topology *t = attach_edges(made, indegree, outdegree, weighted);
	copy_numbers(copy_numbers(t->numbers, sources, indegree), destinations, outdegree);
	if (weighted)
		copy_numbers(copy_numbers(t->distributed.source_weights, sourceweights, indegree), destweights, outdegree);
	return MPI_SUCCESS;
}

/* The edges that one rank gives to MPI_Dist_graph_create. */
struct given {
	int n;
	const int *sources, *degrees, *destinations, *weights;
};

/* An edge, as the rank at one of its ends is told of it. */
struct end {
	int incoming, peer, weight;
};

enum { END_INTS = sizeof(struct end) / sizeof(int) };

/* Ends in the order of the ranks that they go to or come from. The counts and starts are of ints. */
struct parcels {
	int *counts, *starts;
	int total; /* of ends */
	struct end *ends;
};

static int check_given(const struct comm *c, const struct given *g)
{
	TRY(topology_check_ranks(g->sources, g->n, c->size));
	TRY(ARRAY(g->degrees, g->n));
	long long edges = 0;
	for (int i = 0; i < g->n; i++) {
		edges += g->degrees[i];
		if (g->degrees[i] < 0 || edges > INT_MAX / (2 * END_INTS))
			return REFUSE(MPI_ERR_ARG, "degrees[%d] is %d", i, g->degrees[i]);
	}
	return check_edges(c, edges, g->destinations, g->weights);
}

static struct parcels parcels_new(int size)
{
	int *counts = allocate(2 * (size_t)size, sizeof *counts);
	return (struct parcels){.counts = counts, .starts = counts + size};
}

/* Makes room for what has been counted. */
static void parcels_lay_out(struct parcels *p, int size)
{
	for (int rank = 0; rank < size; rank++) {
		p->starts[rank] = p->total * END_INTS;
		p->total += p->counts[rank] / END_INTS;
	}
	p->ends = allocate(p->total, sizeof *p->ends);
}

/* Until there is room, it only counts. */
static void parcels_add(struct parcels *p, int rank, struct end end)
{
	if (p->ends)
		p->ends[(p->starts[rank] + p->counts[rank]) / END_INTS] = end;
	p->counts[rank] += END_INTS;
}

static void address_ends(struct parcels *p, const struct given *g, int size)
{
	memset(p->counts, 0, size * sizeof *p->counts);
	for (int i = 0, edge = 0; i < g->n; i++) {
		for (int j = 0; j < g->degrees[i]; j++, edge++) {
			int weight = g->weights == MPI_UNWEIGHTED ? 1 : g->weights[edge];
			parcels_add(p, g->sources[i], (struct end){false, g->destinations[edge], weight});
			parcels_add(p, g->destinations[edge], (struct end){true, g->sources[i], weight});
		}
	}
}

/* Both ends of several edges between two ranks list them in the same order, which the collectives match by. */
static void attach_ends(struct comm *c, const struct parcels *p, bool weighted)
{
	int indegree = 0;
	for (int i = 0; i < p->total; i++)
		indegree += p->ends[i].incoming;
	struct topology *t = attach_edges(c, indegree, p->total - indegree, weighted);
	for (int i = 0, in = 0, out = indegree; i < p->total; i++) {
		int at = p->ends[i].incoming ? in++ : out++;
		t->numbers[at] = p->ends[i].peer;
		t->distributed.source_weights[at] = p->ends[i].weight;
	}
}

/* Tells each rank of its edges. The communicator is new, and its errors are for the parent's handler. */
static int distribute(struct comm *c, const struct given *g)
{
	struct parcels out = parcels_new(c->size), in = parcels_new(c->size);
	address_ends(&out, g, c->size);
	parcels_lay_out(&out, c->size);
	address_ends(&out, g, c->size);

	struct errhandler *inherited = c->errhandler;
	c->errhandler = &errors_return;
	int code = PMPI_Alltoall(out.counts, 1, MPI_INT, in.counts, 1, MPI_INT, c->object.handle);
	if (code == MPI_SUCCESS) {
		parcels_lay_out(&in, c->size);
		code = PMPI_Alltoallv(out.ends, out.counts, out.starts, MPI_INT, in.ends, in.counts, in.starts, MPI_INT, c->object.handle);
	}
	c->errhandler = inherited;

	if (code == MPI_SUCCESS)
		attach_ends(c, &in, g->weights != MPI_UNWEIGHTED);
	free(out.counts);
	free(out.ends);
	free(in.counts);
	free(in.ends);
	return code;
}

int PMPI_Dist_graph_create(MPI_Comm comm_old, int n, const int sources[], const int degrees[], const int destinations[], const int weights[],
                           MPI_Info info, int reorder, MPI_Comm *comm_dist_graph)
{
	(void)reorder;
	COMM(c, comm_old);
	struct comm *made;
	struct given given = {n, sources, degrees, destinations, weights};
	CHECK(c, topology_fits(c, c->size));
	CHECK(c, hints_check(info));
	CHECK(c, check_given(c, &given));
	CHECK(c, topology_split(c, 0, &made, comm_dist_graph));
	int code = distribute(made, &given);
	if (code != MPI_SUCCESS) {
		drop(made);
		*comm_dist_graph = MPI_COMM_NULL;
	}
	return RAISE(c, code);
}

int PMPI_Dist_graph_neighbors_count(MPI_Comm comm, int *indegree, int *outdegree, int *weighted)
{
	COMM(c, comm);
	CHECK(c, topology_check(c, MPI_DIST_GRAPH));
	CHECK(c, NOT_NULL(indegree));
	CHECK(c, NOT_NULL(outdegree));
	CHECK(c, NOT_NULL(weighted));
	*indegree = c->indegree;
	*outdegree = c->outdegree;
	*weighted = c->topology->distributed.weighted;
	return MPI_SUCCESS;
}

static int give_weights(const struct topology *t, const int *weights, int count, int *array, int room)
{
	bool wanted = t->distributed.weighted && array != MPI_UNWEIGHTED && array != MPI_WEIGHTS_EMPTY;
	return wanted ? give_numbers(weights, count, array, room) : MPI_SUCCESS;
}

int PMPI_Dist_graph_neighbors(MPI_Comm comm, int maxindegree, int sources[], int sourceweights[], int maxoutdegree, int destinations[],
                              int destweights[])
{
	COMM(c, comm);
	CHECK(c, topology_check(c, MPI_DIST_GRAPH));
	const struct topology *t = c->topology;
	CHECK(c, give_numbers(c->sources, c->indegree, sources, maxindegree));
	CHECK(c, give_numbers(c->destinations, c->outdegree, destinations, maxoutdegree));
	CHECK(c, give_weights(t, t->distributed.source_weights, c->indegree, sourceweights, maxindegree));
	return RAISE(c, give_weights(t, t->distributed.destination_weights, c->outdegree, destweights, maxoutdegree));
}
