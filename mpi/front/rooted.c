/* MPI_Barrier, and the collectives that move data to or from a root. */
#include "front.h"
#include "collective.h"

static int barrier(struct collective *call)
{
	call->core.kind = CORE_BARRIER;
	return MPI_SUCCESS;
}

static int bcast(struct collective *call, const struct blocks *data, int root)
{
	int role;
	call->core.kind = CORE_BCAST;
	TRY(describe_root(call, root, &role));
	return role ? describe_blocks(call, &call->core.recv, data, 1) : MPI_SUCCESS;
}

/* Each member has its own block, and the root has all of them. */
static int describe_rooted(struct collective *call, struct core_side *own_side, const struct blocks *own, struct core_side *all_side,
			   const struct blocks *all, int root)
{
	int role;
	TRY(describe_root(call, root, &role));
	if (role & ROLE_MEMBER && !take_in_place(call, own->address, role & ROLE_ROOT))
		TRY(describe_blocks(call, own_side, own, 1));
	return role & ROLE_ROOT ? describe_blocks(call, all_side, all, call->comm->peers) : MPI_SUCCESS;
}

static int gather(struct collective *call, const struct blocks *send, const struct blocks *recv, int root)
{
	call->core.kind = recv->varying ? CORE_GATHERV : CORE_GATHER;
	return describe_rooted(call, &call->core.send, send, &call->core.recv, recv, root);
}

static int scatter(struct collective *call, const struct blocks *send, const struct blocks *recv, int root)
{
	call->core.kind = send->varying ? CORE_SCATTERV : CORE_SCATTER;
	return describe_rooted(call, &call->core.recv, recv, &call->core.send, send, root);
}

int PMPI_Barrier(MPI_Comm comm)
{
	RUN(barrier(call));
}

int PMPI_Ibarrier(MPI_Comm comm, MPI_Request *request)
{
	BEGIN(barrier(call));
}

int PMPI_Barrier_init(MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
	KEEP(barrier(call));
}

int PMPI_Bcast(void *buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm)
{
	RUN(bcast(call, EQUAL(buffer, count, datatype), root));
}

int PMPI_Ibcast(void *buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm, MPI_Request *request)
{
	BEGIN(bcast(call, EQUAL(buffer, count, datatype), root));
}

int PMPI_Bcast_init(void *buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
	KEEP(bcast(call, EQUAL(buffer, count, datatype), root));
}

int PMPI_Gather(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount, MPI_Datatype recvtype, int root,
		MPI_Comm comm)
{
	RUN(gather(call, EQUAL(sendbuf, sendcount, sendtype), EQUAL(recvbuf, recvcount, recvtype), root));
}

int PMPI_Igather(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount, MPI_Datatype recvtype, int root,
		 MPI_Comm comm, MPI_Request *request)
{
	BEGIN(gather(call, EQUAL(sendbuf, sendcount, sendtype), EQUAL(recvbuf, recvcount, recvtype), root));
}

int PMPI_Gather_init(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount, MPI_Datatype recvtype, int root,
		     MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
	KEEP(gather(call, EQUAL(sendbuf, sendcount, sendtype), EQUAL(recvbuf, recvcount, recvtype), root));
}

int PMPI_Gatherv(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, const int recvcounts[], const int displs[],
		 MPI_Datatype recvtype, int root, MPI_Comm comm)
{
	RUN(gather(call, EQUAL(sendbuf, sendcount, sendtype), VARYING(recvbuf, recvcounts, displs, recvtype), root));
}

int PMPI_Igatherv(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, const int recvcounts[], const int displs[],
		  MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Request *request)
{
	BEGIN(gather(call, EQUAL(sendbuf, sendcount, sendtype), VARYING(recvbuf, recvcounts, displs, recvtype), root));
}

int PMPI_Gatherv_init(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, const int recvcounts[], const int displs[],
		      MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
	KEEP(gather(call, EQUAL(sendbuf, sendcount, sendtype), VARYING(recvbuf, recvcounts, displs, recvtype), root));
}

int PMPI_Scatter(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount, MPI_Datatype recvtype, int root,
		 MPI_Comm comm)
{
	RUN(scatter(call, EQUAL(sendbuf, sendcount, sendtype), EQUAL(recvbuf, recvcount, recvtype), root));
}

int PMPI_Iscatter(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount, MPI_Datatype recvtype, int root,
		  MPI_Comm comm, MPI_Request *request)
{
	BEGIN(scatter(call, EQUAL(sendbuf, sendcount, sendtype), EQUAL(recvbuf, recvcount, recvtype), root));
}

int PMPI_Scatter_init(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount, MPI_Datatype recvtype, int root,
		      MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
	KEEP(scatter(call, EQUAL(sendbuf, sendcount, sendtype), EQUAL(recvbuf, recvcount, recvtype), root));
}

int PMPI_Scatterv(const void *sendbuf, const int sendcounts[], const int displs[], MPI_Datatype sendtype, void *recvbuf, int recvcount,
		  MPI_Datatype recvtype, int root, MPI_Comm comm)
{
	RUN(scatter(call, VARYING(sendbuf, sendcounts, displs, sendtype), EQUAL(recvbuf, recvcount, recvtype), root));
}

int PMPI_Iscatterv(const void *sendbuf, const int sendcounts[], const int displs[], MPI_Datatype sendtype, void *recvbuf, int recvcount,
		   MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Request *request)
{
	BEGIN(scatter(call, VARYING(sendbuf, sendcounts, displs, sendtype), EQUAL(recvbuf, recvcount, recvtype), root));
}

int PMPI_Scatterv_init(const void *sendbuf, const int sendcounts[], const int displs[], MPI_Datatype sendtype, void *recvbuf, int recvcount,
		       MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
	KEEP(scatter(call, VARYING(sendbuf, sendcounts, displs, sendtype), EQUAL(recvbuf, recvcount, recvtype), root));
}
