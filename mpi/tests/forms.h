/* Calls a collective in each of its three forms in turn. */
#ifndef FORMS_H
#define FORMS_H

#include "check.h"

enum { BLOCKING, NONBLOCKING, PERSISTENT, FORMS };
static int form;
static MPI_Request request;

static inline int complete(int code)
{
	if (code != MPI_SUCCESS)
		return code;
	if (form == PERSISTENT)
		OK(MPI_Start(&request));
	code = MPI_Wait(&request, MPI_STATUS_IGNORE);
	if (form == PERSISTENT)
		OK(MPI_Request_free(&request));
	return code;
}

#define IN_FORM(blocking, nonblocking, persistent, ...) \
	(form == BLOCKING ? blocking(__VA_ARGS__) \
			  : complete(form == NONBLOCKING ? nonblocking(__VA_ARGS__, &request) : persistent(__VA_ARGS__, MPI_INFO_NULL, &request)))

#define BARRIER(...) IN_FORM(MPI_Barrier, MPI_Ibarrier, MPI_Barrier_init, __VA_ARGS__)
#define BCAST(...) IN_FORM(MPI_Bcast, MPI_Ibcast, MPI_Bcast_init, __VA_ARGS__)
#define GATHER(...) IN_FORM(MPI_Gather, MPI_Igather, MPI_Gather_init, __VA_ARGS__)
#define GATHERV(...) IN_FORM(MPI_Gatherv, MPI_Igatherv, MPI_Gatherv_init, __VA_ARGS__)
#define SCATTER(...) IN_FORM(MPI_Scatter, MPI_Iscatter, MPI_Scatter_init, __VA_ARGS__)
#define SCATTERV(...) IN_FORM(MPI_Scatterv, MPI_Iscatterv, MPI_Scatterv_init, __VA_ARGS__)
#define ALLGATHER(...) IN_FORM(MPI_Allgather, MPI_Iallgather, MPI_Allgather_init, __VA_ARGS__)
#define ALLGATHERV(...) IN_FORM(MPI_Allgatherv, MPI_Iallgatherv, MPI_Allgatherv_init, __VA_ARGS__)
#define ALLTOALL(...) IN_FORM(MPI_Alltoall, MPI_Ialltoall, MPI_Alltoall_init, __VA_ARGS__)
#define ALLTOALLV(...) IN_FORM(MPI_Alltoallv, MPI_Ialltoallv, MPI_Alltoallv_init, __VA_ARGS__)
#define ALLTOALLW(...) IN_FORM(MPI_Alltoallw, MPI_Ialltoallw, MPI_Alltoallw_init, __VA_ARGS__)
#define REDUCE(...) IN_FORM(MPI_Reduce, MPI_Ireduce, MPI_Reduce_init, __VA_ARGS__)
#define ALLREDUCE(...) IN_FORM(MPI_Allreduce, MPI_Iallreduce, MPI_Allreduce_init, __VA_ARGS__)
#define SCAN(...) IN_FORM(MPI_Scan, MPI_Iscan, MPI_Scan_init, __VA_ARGS__)
#define EXSCAN(...) IN_FORM(MPI_Exscan, MPI_Iexscan, MPI_Exscan_init, __VA_ARGS__)
#define REDUCE_SCATTER(...) IN_FORM(MPI_Reduce_scatter, MPI_Ireduce_scatter, MPI_Reduce_scatter_init, __VA_ARGS__)
#define REDUCE_SCATTER_BLOCK(...) IN_FORM(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, MPI_Reduce_scatter_block_init, __VA_ARGS__)
#define NEIGHBOR_ALLGATHER(...) IN_FORM(MPI_Neighbor_allgather, MPI_Ineighbor_allgather, MPI_Neighbor_allgather_init, __VA_ARGS__)
#define NEIGHBOR_ALLGATHERV(...) IN_FORM(MPI_Neighbor_allgatherv, MPI_Ineighbor_allgatherv, MPI_Neighbor_allgatherv_init, __VA_ARGS__)
#define NEIGHBOR_ALLTOALL(...) IN_FORM(MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, MPI_Neighbor_alltoall_init, __VA_ARGS__)
#define NEIGHBOR_ALLTOALLV(...) IN_FORM(MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv, MPI_Neighbor_alltoallv_init, __VA_ARGS__)
#define NEIGHBOR_ALLTOALLW(...) IN_FORM(MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw, MPI_Neighbor_alltoallw_init, __VA_ARGS__)

static inline void fill(int *values, int n, int first, int step)
{
	for (int i = 0; i < n; i++)
		values[i] = first + i * step;
}

/* Checks that an array of int begins with the values that follow. */
#define HOLDS(values, ...) \
	for (int want_[] = {__VA_ARGS__}, i_ = 0; i_ < (int)(sizeof want_ / sizeof *want_); i_++) \
	EQUAL((values)[i_], want_[i_])

#endif
