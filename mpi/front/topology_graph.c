/* Graph topologies, which every rank knows whole. */
#include "front.h"

#define GRAPH(name, handle) \
	COMM(name, handle); \
	CHECK(name, topology_check(name, MPI_GRAPH))

/* How many edges the nodes before this one have. */
static int edges_before(const int index[], int node) { return node > 0 ? index[node - 1] : 0; }

static int check_graph(const struct comm *c, int nnodes, const int index[], const int edges[])
{
	TRY(topology_fits(c, nnodes));
	TRY(ARRAY(index, nnodes));
	for (int i = 0; i < nnodes; i++)
		if (index[i] < edges_before(index, i))
			return REFUSE(MPI_ERR_ARG, "index[%d] is %d, which gives its node fewer than no edges", i, index[i]);
	return topology_check_ranks(edges, edges_before(index, nnodes), nnodes);
}

static int degree(const struct topology *t, int node) { return t->graph.index[node] - edges_before(t->graph.index, node); }
static const int *neighbours(const struct topology *t, int node) { return t->graph.edges + edges_before(t->graph.index, node); }

int PMPI_Graph_create(MPI_Comm comm_old, int nnodes, const int index[], const int edges[], int reorder, MPI_Comm *comm_graph)
{
	(void)reorder;
	COMM(c, comm_old);
	struct comm *made;
	CHECK(c, check_graph(c, nnodes, index, edges));
	CHECK(c, topology_split(c, c->rank < nnodes ? 0 : MPI_UNDEFINED, &made, comm_graph));
	if (!made)
		return MPI_SUCCESS;
	int nedges = edges_before(index, nnodes);
	struct topology *t = topology_attach(made, MPI_GRAPH, (size_t)nnodes + nedges);
	t->graph.index = t->numbers;
	t->graph.edges = copy_numbers(t->graph.index, index, nnodes);
	copy_numbers(t->graph.edges, edges, nedges);
	made->indegree = made->outdegree = degree(t, made->rank);
	made->sources = made->destinations = neighbours(t, made->rank);
	return MPI_SUCCESS;
}

int PMPI_Graph_map(MPI_Comm comm, int nnodes, const int index[], const int edges[], int *newrank)
{
	COMM(c, comm);
	CHECK(c, check_graph(c, nnodes, index, edges));
	CHECK(c, NOT_NULL(newrank));
	*newrank = c->rank < nnodes ? c->rank : MPI_UNDEFINED;
	return MPI_SUCCESS;
}

int PMPI_Graphdims_get(MPI_Comm comm, int *nnodes, int *nedges)
{
	GRAPH(c, comm);
	CHECK(c, NOT_NULL(nnodes));
	CHECK(c, NOT_NULL(nedges));
	*nnodes = c->size;
	*nedges = edges_before(c->topology->graph.index, c->size);
	return MPI_SUCCESS;
}

int PMPI_Graph_get(MPI_Comm comm, int maxindex, int maxedges, int index[], int edges[])
{
	GRAPH(c, comm);
	const struct topology *t = c->topology;
	CHECK(c, give_numbers(t->graph.index, c->size, index, maxindex));
	return RAISE(c, give_numbers(t->graph.edges, edges_before(t->graph.index, c->size), edges, maxedges));
}

int PMPI_Graph_neighbors_count(MPI_Comm comm, int rank, int *nneighbors)
{
	GRAPH(c, comm);
	CHECK(c, topology_check_ranks(&rank, 1, c->size));
	CHECK(c, NOT_NULL(nneighbors));
	*nneighbors = degree(c->topology, rank);
	return MPI_SUCCESS;
}

int PMPI_Graph_neighbors(MPI_Comm comm, int rank, int maxneighbors, int neighbors[])
{
	GRAPH(c, comm);
	CHECK(c, topology_check_ranks(&rank, 1, c->size));
	return RAISE(c, give_numbers(neighbours(c->topology, rank), degree(c->topology, rank), neighbors, maxneighbors));
}
