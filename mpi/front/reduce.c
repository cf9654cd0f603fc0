/* The collectives that take an operator. */
#include "front.h"
#include "collective.h"
#include "op.h"

/* The count of a buffer that this rank does not use. No argument is so small. */
#define UNUSED INT64_MIN

/* Describes an operand and a result. One buffer for both is taken as MPI_IN_PLACE, which is what its programs mean. */
static inline int describe_reduction(struct collective *call, const void *sendbuf, MPI_Count sent, void *recvbuf, MPI_Count received,
				     MPI_Datatype datatype, MPI_Op op)
{
	struct datatype *type = datatype_of(datatype);
	if (take_in_place(call, sendbuf == recvbuf ? MPI_IN_PLACE : sendbuf, received != UNUSED))
		received = sent;
	else if (sent != UNUSED)
		TRY(describe_buffer(call, &call->core.send.whole, sendbuf, sent, type));
	if (received != UNUSED)
		TRY(describe_buffer(call, &call->core.recv.whole, recvbuf, received, type));
	return op_describe(&call->core.op, op, type);
}

static int reduce(struct collective *call, const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op, int root)
{
	int role;
	call->core.kind = CORE_REDUCE;
	TRY(describe_root(call, root, &role));
	if (!role)
		return MPI_SUCCESS;
	return describe_reduction(call, sendbuf, role & ROLE_MEMBER ? count : UNUSED, recvbuf, role & ROLE_ROOT ? count : UNUSED, datatype, op);
}

static int allreduce(struct collective *call, const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op)
{
	call->core.kind = CORE_ALLREDUCE;
	return describe_reduction(call, sendbuf, count, recvbuf, count, datatype, op);
}

static int scan(struct collective *call, enum core_kind kind, const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op)
{
	if (call->comm->remote)
		return REFUSE(MPI_ERR_COMM, "an intercommunicator has no scan");
	call->core.kind = kind;
	bool receives = kind == CORE_SCAN || call->comm->rank > 0 || sendbuf == MPI_IN_PLACE;
	return describe_reduction(call, sendbuf, count, recvbuf, receives ? count : UNUSED, datatype, op);
}

/* Rank r gets counts[r * step] elements. */
static int reduce_scatter(struct collective *call, const void *sendbuf, void *recvbuf, const int *counts, int step, MPI_Datatype datatype, MPI_Op op)
{
	const struct comm *c = call->comm;
	MPI_Count total = 0;
	TRY(NOT_NULL(counts));
	for (int rank = 0; rank < c->size; rank++) {
		if (counts[rank * step] < 0)
			return REFUSE(MPI_ERR_COUNT, "the count of rank %d is %d", rank, counts[rank * step]);
		total += counts[rank * step];
	}
	/* With no result here, the receive buffer may be any pointer. */
	int own = counts[c->rank * step];
	TRY(describe_reduction(call, sendbuf, total, recvbuf, own > 0 || sendbuf == MPI_IN_PLACE ? own : UNUSED, datatype, op));
	struct core_side *send = &call->core.send;
	call->core.kind = CORE_REDUCE_SCATTER;
	send->blocks = allocate(c->size, sizeof *send->blocks);
	for (; send->n < c->size; send->n++)
		send->blocks[send->n].bytes = counts[send->n * step] * datatype_of(datatype)->size;
	return MPI_SUCCESS;
}

int PMPI_Reduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op, int root, MPI_Comm comm)
{
	RUN(reduce(call, sendbuf, recvbuf, count, datatype, op, root));
}

int PMPI_Ireduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op, int root, MPI_Comm comm, MPI_Request *request)
{
	BEGIN(reduce(call, sendbuf, recvbuf, count, datatype, op, root));
}

int PMPI_Reduce_init(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op, int root, MPI_Comm comm, MPI_Info info,
		     MPI_Request *request)
{
	KEEP(reduce(call, sendbuf, recvbuf, count, datatype, op, root));
}

int PMPI_Allreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)
{
	RUN(allreduce(call, sendbuf, recvbuf, count, datatype, op));
}

int PMPI_Iallreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, MPI_Request *request)
{
	BEGIN(allreduce(call, sendbuf, recvbuf, count, datatype, op));
}

int PMPI_Allreduce_init(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, MPI_Info info,
			MPI_Request *request)
{
	KEEP(allreduce(call, sendbuf, recvbuf, count, datatype, op));
}

int PMPI_Scan(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)
{
	RUN(scan(call, CORE_SCAN, sendbuf, recvbuf, count, datatype, op));
}

int PMPI_Iscan(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, MPI_Request *request)
{
	BEGIN(scan(call, CORE_SCAN, sendbuf, recvbuf, count, datatype, op));
}

int PMPI_Scan_init(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, MPI_Info info,
		   MPI_Request *request)
{
	KEEP(scan(call, CORE_SCAN, sendbuf, recvbuf, count, datatype, op));
}

int PMPI_Exscan(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)
{
	RUN(scan(call, CORE_EXSCAN, sendbuf, recvbuf, count, datatype, op));
}

int PMPI_Iexscan(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, MPI_Request *request)
{
	BEGIN(scan(call, CORE_EXSCAN, sendbuf, recvbuf, count, datatype, op));
}

int PMPI_Exscan_init(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, MPI_Info info,
		     MPI_Request *request)
{
	KEEP(scan(call, CORE_EXSCAN, sendbuf, recvbuf, count, datatype, op));
}

int PMPI_Reduce_scatter(const void *sendbuf, void *recvbuf, const int recvcounts[], MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)
{
	RUN(reduce_scatter(call, sendbuf, recvbuf, recvcounts, 1, datatype, op));
}

int PMPI_Ireduce_scatter(const void *sendbuf, void *recvbuf, const int recvcounts[], MPI_Datatype datatype, MPI_Op op, MPI_Comm comm,
			 MPI_Request *request)
{
	BEGIN(reduce_scatter(call, sendbuf, recvbuf, recvcounts, 1, datatype, op));
}

int PMPI_Reduce_scatter_init(const void *sendbuf, void *recvbuf, const int recvcounts[], MPI_Datatype datatype, MPI_Op op, MPI_Comm comm,
			     MPI_Info info, MPI_Request *request)
{
	KEEP(reduce_scatter(call, sendbuf, recvbuf, recvcounts, 1, datatype, op));
}

int PMPI_Reduce_scatter_block(const void *sendbuf, void *recvbuf, int recvcount, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)
{
	RUN(reduce_scatter(call, sendbuf, recvbuf, &recvcount, 0, datatype, op));
}

int PMPI_Ireduce_scatter_block(const void *sendbuf, void *recvbuf, int recvcount, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm,
			       MPI_Request *request)
{
	BEGIN(reduce_scatter(call, sendbuf, recvbuf, &recvcount, 0, datatype, op));
}

int PMPI_Reduce_scatter_block_init(const void *sendbuf, void *recvbuf, int recvcount, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, MPI_Info info,
				   MPI_Request *request)
{
	KEEP(reduce_scatter(call, sendbuf, recvbuf, &recvcount, 0, datatype, op));
}
