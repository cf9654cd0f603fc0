/* The datatypes of parts of arrays. Each dimension is a datatype of the next faster one, resized to its whole length. */
#include "front.h"
#include "typemap.h"

static int check_order(int ndims, int order)
{
	if (ndims <= 0)
		return REFUSE(MPI_ERR_ARG, "the array has %d dimensions", ndims);
	if (order != MPI_ORDER_C && order != MPI_ORDER_FORTRAN)
		return REFUSE(MPI_ERR_ARG, "%d is no order of an array", order);
	return MPI_SUCCESS;
}

/* Returns the dimension that is the i-th fastest. */
static int dimension(int i, int ndims, int order) { return order == MPI_ORDER_C ? ndims - 1 - i : i; }

/* Finishes t as a dimension of so many inner ones, and drops inner. */
static struct datatype *close_dimension(struct datatype *t, int length, struct datatype *inner)
{
	datatype_measure(t, false);
	datatype_resize(t, 0, scaled(length, inner->extent));
	drop(inner);
	return t;
}

int PMPI_Type_create_subarray(int ndims, const int sizes[], const int subsizes[], const int starts[], int order, MPI_Datatype oldtype,
			      MPI_Datatype *newtype)
{
	DATATYPE(old, oldtype);
	CHECK(NULL, check_order(ndims, order));
	CHECK(NULL, NOT_NULL(sizes));
	CHECK(NULL, NOT_NULL(subsizes));
	CHECK(NULL, NOT_NULL(starts));
	for (int d = 0; d < ndims; d++)
		if (sizes[d] < 0 || subsizes[d] < 0 || starts[d] < 0 || subsizes[d] > sizes[d] - starts[d])
			return RAISE(NULL, REFUSE(MPI_ERR_ARG, "dimension %d (start %d, size %d) is outside the array's %d", d, starts[d], subsizes[d], sizes[d]));
	struct datatype *inner = hold(old);
	for (int i = 0; i < ndims; i++) {
		int d = dimension(i, ndims, order);
		struct datatype *t = datatype_new(1);
		datatype_add(t, scaled(starts[d], inner->extent), subsizes[d], inner);
		inner = close_dimension(t, sizes[d], inner);
	}
	struct recipe r = {MPI_COMBINER_SUBARRAY, {{&ndims, 1}, {sizes, ndims}, {subsizes, ndims}, {starts, ndims}, {&order, 1}}, .types = &oldtype, .type_count = 1};
	return RAISE(NULL, datatype_publish(inner, &r, newtype));
}

/* Every distribution deals blocks to the processes in turn. Returns their length, or 0 if the arguments give none. */
static MPI_Count block_length(int length, int distribution, int argument, int processes)
{
	bool by_default = argument == MPI_DISTRIBUTE_DFLT_DARG;
	MPI_Count least = length > 0 ? (length - 1) / processes + 1 : 1;
	switch (distribution) {
	case MPI_DISTRIBUTE_NONE: return least;
	case MPI_DISTRIBUTE_BLOCK: return by_default ? least : argument >= least ? argument : 0;
	case MPI_DISTRIBUTE_CYCLIC: return by_default ? 1 : argument > 0 ? argument : 0;
	default: return 0;
	}
}

/* Returns one process's share of a dimension: its whole blocks, and then what it has of the last one. */
static struct datatype *deal(int length, MPI_Count block, int processes, int process, struct datatype *inner)
{
	MPI_Count blocks = length / block, own = blocks / processes + (process < blocks % processes);
	struct datatype *t = datatype_new(2), *whole = datatype_new(1);
	datatype_add(whole, 0, own > 0 ? block : 0, inner);
	if (own > 1) {
		whole->repeats = own;
		whole->stride = scaled(block * processes, inner->extent);
	}
	datatype_measure(whole, false);
	datatype_add(t, scaled(block * process, inner->extent), own > 0, whole);
	datatype_add(t, scaled(block * blocks, inner->extent), process == blocks % processes ? length % block : 0, inner);
	drop(whole);
	return close_dimension(t, length, inner);
}

static int check_grid(int size, int rank, int ndims, const int gsizes[], const int distribs[], const int dargs[], const int psizes[])
{
	if (!gsizes || !distribs || !dargs || !psizes)
		return REFUSE(MPI_ERR_ARG, "an array of sizes, distributions or their arguments is NULL");
	if (rank < 0 || rank >= size)
		return REFUSE(MPI_ERR_ARG, "the rank %d is not between 0 and %d", rank, size - 1);
	MPI_Aint processes = 1;
	for (int d = 0; d < ndims; d++) {
		if (gsizes[d] < 0 || psizes[d] <= 0 || !block_length(gsizes[d], distribs[d], dargs[d], psizes[d]))
			return REFUSE(MPI_ERR_ARG, "dimension %d, of %d, cannot be dealt to %d processes by distribution %d with the argument %d", d,
				      gsizes[d], psizes[d], distribs[d], dargs[d]);
		processes = scaled(processes, psizes[d]);
	}
	return processes == size ? MPI_SUCCESS : REFUSE(MPI_ERR_ARG, "the grid has %lld processes, not %d", (long long)processes, size);
}

int PMPI_Type_create_darray(int size, int rank, int ndims, const int gsizes[], const int distribs[], const int dargs[], const int psizes[], int order,
			    MPI_Datatype oldtype, MPI_Datatype *newtype)
{
	DATATYPE(old, oldtype);
	CHECK(NULL, check_order(ndims, order));
	CHECK(NULL, check_grid(size, rank, ndims, gsizes, distribs, dargs, psizes));
	struct datatype *inner = hold(old);
	/* The grid of processes is in C's order, whatever the array's. */
	for (int i = 0, passed = 1; i < ndims; i++) {
		int d = dimension(i, ndims, order), step = order == MPI_ORDER_C ? passed : size / passed / psizes[d];
		inner = deal(gsizes[d], block_length(gsizes[d], distribs[d], dargs[d], psizes[d]), psizes[d], rank / step % psizes[d], inner);
		passed *= psizes[d];
	}
	struct recipe r = {MPI_COMBINER_DARRAY,
			   {{(int[]){size, rank, ndims}, 3}, {gsizes, ndims}, {distribs, ndims}, {dargs, ndims}, {psizes, ndims}, {&order, 1}},
			   .types = &oldtype, .type_count = 1};
	return RAISE(NULL, datatype_publish(inner, &r, newtype));
}
