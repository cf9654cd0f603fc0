/* Cartesian topologies, in row-major order. */
#include "front.h"

#define GRID(name, handle) \
	COMM(name, handle); \
	CHECK(name, topology_check(name, MPI_CART))

static int count_nodes(const struct comm *c, int ndims, const int dims[], const int periods[], int *nodes)
{
	if (ndims < 0)
		return REFUSE(MPI_ERR_DIMS, "there are %d dimensions", ndims);
	TRY(ARRAY(dims, ndims));
	TRY(ARRAY(periods, ndims));
	long long product = 1;
	for (int i = 0; i < ndims && product <= c->size; i++) {
		if (dims[i] < 1)
			return REFUSE(MPI_ERR_DIMS, "dims[%d] is %d", i, dims[i]);
		product *= dims[i];
	}
	*nodes = product;
	return topology_fits(c, product);
}

static void coordinates(const struct topology *t, int rank, int coords[])
{
	for (int i = t->cart.ndims - 1; i >= 0; i--) {
		coords[i] = rank % t->cart.dims[i];
		rank /= t->cart.dims[i];
	}
}

/* Returns -1 for a coordinate beyond an edge that does not wrap. */
static int wrap(const struct topology *t, int dimension, long long coordinate)
{
	int side = t->cart.dims[dimension];
	if (t->cart.periods[dimension])
		return (coordinate % side + side) % side;
	return coordinate >= 0 && coordinate < side ? coordinate : -1;
}

static int neighbour(const struct comm *c, int dimension, long long steps)
{
	const struct topology *t = c->topology;
	int stride = 1, from = t->cart.coords[dimension], to = wrap(t, dimension, from + steps);
	for (int i = dimension + 1; i < t->cart.ndims; i++)
		stride *= t->cart.dims[i];
	return to < 0 ? MPI_PROC_NULL : c->rank + (to - from) * stride;
}

/* The grid has those of the dimensions that keep marks, or all if it is NULL. */
static void attach_grid(struct comm *c, int ndims, const int dims[], const int periods[], const int keep[])
{
	struct topology *t = topology_attach(c, MPI_CART, 5 * (size_t)ndims);
	t->cart.dims = t->numbers;
	t->cart.periods = t->cart.dims + ndims;
	t->cart.coords = t->cart.periods + ndims;
	for (int i = 0; i < ndims; i++) {
		if (!keep || keep[i]) {
			t->cart.dims[t->cart.ndims] = dims[i];
			t->cart.periods[t->cart.ndims++] = periods[i] != 0;
		}
	}
	coordinates(t, c->rank, t->cart.coords);
	int *neighbours = t->cart.coords + ndims;
	c->indegree = c->outdegree = 2 * t->cart.ndims;
	c->sources = c->destinations = neighbours;
	for (int i = 0; i < c->indegree; i++)
		neighbours[i] = neighbour(c, i / 2, i % 2 ? 1 : -1);
}

int PMPI_Cart_create(MPI_Comm comm_old, int ndims, const int dims[], const int periods[], int reorder, MPI_Comm *comm_cart)
{
	(void)reorder;
	COMM(c, comm_old);
	int nodes;
	struct comm *made;
	CHECK(c, count_nodes(c, ndims, dims, periods, &nodes));
	CHECK(c, topology_split(c, c->rank < nodes ? 0 : MPI_UNDEFINED, &made, comm_cart));
	if (made)
		attach_grid(made, ndims, dims, periods, NULL);
	return MPI_SUCCESS;
}

int PMPI_Cart_map(MPI_Comm comm, int ndims, const int dims[], const int periods[], int *newrank)
{
	COMM(c, comm);
	int nodes;
	CHECK(c, count_nodes(c, ndims, dims, periods, &nodes));
	CHECK(c, NOT_NULL(newrank));
	*newrank = c->rank < nodes ? c->rank : MPI_UNDEFINED;
	return MPI_SUCCESS;
}

int PMPI_Cart_sub(MPI_Comm comm, const int remain_dims[], MPI_Comm *newcomm)
{
	GRID(c, comm);
	const struct topology *t = c->topology;
	CHECK(c, ARRAY(remain_dims, t->cart.ndims));
	int color = 0;
	for (int i = 0; i < t->cart.ndims; i++)
		if (!remain_dims[i])
			color = color * t->cart.dims[i] + t->cart.coords[i];
	/* If no dimension remains, MPICH gives only rank 0 a communicator, and Open MPI gives each rank its own. */
	bool any = FACE_OPENMPI || c->rank == 0;
	for (int i = 0; i < t->cart.ndims; i++)
		any |= remain_dims[i] != 0;
	struct comm *made;
	CHECK(c, topology_split(c, any ? color : MPI_UNDEFINED, &made, newcomm));
	if (made)
		attach_grid(made, t->cart.ndims, t->cart.dims, t->cart.periods, remain_dims);
	return MPI_SUCCESS;
}

int PMPI_Cartdim_get(MPI_Comm comm, int *ndims)
{
	GRID(c, comm);
	CHECK(c, NOT_NULL(ndims));
	*ndims = c->topology->cart.ndims;
	return MPI_SUCCESS;
}

static int check_room(const struct topology *t, int maxdims)
{
	return maxdims >= t->cart.ndims ? MPI_SUCCESS : REFUSE(MPI_ERR_ARG, "maxdims is %d, and there are %d dimensions", maxdims, t->cart.ndims);
}

int PMPI_Cart_get(MPI_Comm comm, int maxdims, int dims[], int periods[], int coords[])
{
	GRID(c, comm);
	const struct topology *t = c->topology;
	CHECK(c, give_numbers(t->cart.dims, t->cart.ndims, dims, maxdims));
	CHECK(c, give_numbers(t->cart.periods, t->cart.ndims, periods, maxdims));
	return RAISE(c, give_numbers(t->cart.coords, t->cart.ndims, coords, maxdims));
}

int PMPI_Cart_coords(MPI_Comm comm, int rank, int maxdims, int coords[])
{
	GRID(c, comm);
	CHECK(c, topology_check_ranks(&rank, 1, c->size));
	CHECK(c, check_room(c->topology, maxdims));
	CHECK(c, ARRAY(coords, c->topology->cart.ndims));
	coordinates(c->topology, rank, coords);
	return MPI_SUCCESS;
}

int PMPI_Cart_rank(MPI_Comm comm, const int coords[], int *rank)
{
	GRID(c, comm);
	const struct topology *t = c->topology;
	CHECK(c, ARRAY(coords, t->cart.ndims));
	CHECK(c, NOT_NULL(rank));
	int found = 0;
	for (int i = 0; i < t->cart.ndims; i++) {
		int coordinate = wrap(t, i, coords[i]);
		if (coordinate < 0)
			return RAISE(c, REFUSE(MPI_ERR_ARG, "coords[%d] is %d, on a side of %d that is not periodic", i, coords[i], t->cart.dims[i]));
		found = found * t->cart.dims[i] + coordinate;
	}
	*rank = found;
	return MPI_SUCCESS;
}

int PMPI_Cart_shift(MPI_Comm comm, int direction, int disp, int *rank_source, int *rank_dest)
{
	GRID(c, comm);
	if (direction < 0 || direction >= c->topology->cart.ndims)
		return RAISE(c, REFUSE(MPI_ERR_DIMS, "there is no direction %d among %d", direction, c->topology->cart.ndims));
	CHECK(c, NOT_NULL(rank_source));
	CHECK(c, NOT_NULL(rank_dest));
	*rank_source = neighbour(c, direction, -(long long)disp);
	*rank_dest = neighbour(c, direction, disp);
	return MPI_SUCCESS;
}
