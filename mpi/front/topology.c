/* What the kinds of topology share. Ranks are never reordered. */
#include "front.h"

void topology_copy(const struct comm *from, struct comm *to)
{
	to->topology = hold(from->topology);
	to->indegree = from->indegree;
	to->outdegree = from->outdegree;
	to->sources = from->sources;
	to->destinations = from->destinations;
}

struct topology *topology_attach(struct comm *comm, int kind, size_t count)
{
	struct topology *t = comm->topology = allocate(1, sizeof *t + count * sizeof(int));
	t->object.references = 1;
	t->object.destroy = free;
	t->kind = kind;
	return t;
}

int topology_split(struct comm *parent, int color, struct comm **made, MPI_Comm *handle)
{
	TRY(NOT_NULL(handle));
	TRY(comm_split(parent, color, 0, handle));
	*made = comm_of(*handle);
	return MPI_SUCCESS;
}

int topology_check(const struct comm *comm, int kind)
{
	if (comm->topology && comm->topology->kind == kind)
		return MPI_SUCCESS;
	return REFUSE(MPI_ERR_TOPOLOGY, "the communicator has no %s topology",
	              kind == MPI_CART ? "Cartesian" : kind == MPI_GRAPH ? "graph" : "distributed graph");
}

int topology_fits(const struct comm *comm, long long nodes)
{
	if (comm->remote)
		return REFUSE(MPI_ERR_COMM, "an intercommunicator cannot have a topology");
	if (nodes < 0 || nodes > comm->size)
		return REFUSE(MPI_ERR_ARG, "a topology of %lld processes does not fit a communicator of %d", nodes, comm->size);
	return MPI_SUCCESS;
}

int topology_check_ranks(const int *ranks, int count, int size)
{
	TRY(ARRAY(ranks, count));
	for (int i = 0; i < count; i++)
		if (ranks[i] < 0 || ranks[i] >= size)
			return REFUSE(MPI_ERR_RANK, "there is no rank %d among %d", ranks[i], size);
	return MPI_SUCCESS;
}

int give_numbers(const int *numbers, int count, int *array, int room)
{
	count = count < room ? count : room;
	TRY(ARRAY(array, count));
	copy_numbers(array, numbers, count);
	return MPI_SUCCESS;
}

int PMPI_Topo_test(MPI_Comm comm, int *status)
{
	COMM(c, comm);
	CHECK(c, NOT_NULL(status));
	*status = c->topology ? c->topology->kind : MPI_UNDEFINED;
	return MPI_SUCCESS;
}
