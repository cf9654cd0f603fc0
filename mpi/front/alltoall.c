/* The collectives that move data from every rank to every rank. */
#include "front.h"
#include "collective.h"

static int describe_both(struct collective *call, const struct blocks *send, int sent, const struct blocks *recv)
{
	if (!take_in_place(call, send->address, true))
		TRY(describe_blocks(call, &call->core.send, send, sent));
	return describe_blocks(call, &call->core.recv, recv, call->comm->peers);
}

static int allgather(struct collective *call, const struct blocks *send, const struct blocks *recv)
{
	call->core.kind = recv->varying ? CORE_ALLGATHERV : CORE_ALLGATHER;
	return describe_both(call, send, 1, recv);
}

static int alltoall(struct collective *call, const struct blocks *send, const struct blocks *recv)
{
	call->core.kind = recv->varying ? CORE_ALLTOALLV : CORE_ALLTOALL;
	return describe_both(call, send, call->comm->peers, recv);
}

int PMPI_Allgather(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount, MPI_Datatype recvtype, MPI_Comm comm)
{
	RUN(allgather(call, EQUAL(sendbuf, sendcount, sendtype), EQUAL(recvbuf, recvcount, recvtype)));
}

int PMPI_Iallgather(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount, MPI_Datatype recvtype, MPI_Comm comm,
		    MPI_Request *request)
{
	BEGIN(allgather(call, EQUAL(sendbuf, sendcount, sendtype), EQUAL(recvbuf, recvcount, recvtype)));
}

int PMPI_Allgather_init(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount, MPI_Datatype recvtype, MPI_Comm comm,
			MPI_Info info, MPI_Request *request)
{
	KEEP(allgather(call, EQUAL(sendbuf, sendcount, sendtype), EQUAL(recvbuf, recvcount, recvtype)));
}

int PMPI_Allgatherv(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, const int recvcounts[], const int displs[],
		    MPI_Datatype recvtype, MPI_Comm comm)
{
	RUN(allgather(call, EQUAL(sendbuf, sendcount, sendtype), VARYING(recvbuf, recvcounts, displs, recvtype)));
}

int PMPI_Iallgatherv(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, const int recvcounts[], const int displs[],
		     MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request)
{
	BEGIN(allgather(call, EQUAL(sendbuf, sendcount, sendtype), VARYING(recvbuf, recvcounts, displs, recvtype)));
}

int PMPI_Allgatherv_init(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, const int recvcounts[], const int displs[],
			 MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
	KEEP(allgather(call, EQUAL(sendbuf, sendcount, sendtype), VARYING(recvbuf, recvcounts, displs, recvtype)));
}

int PMPI_Alltoall(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount, MPI_Datatype recvtype, MPI_Comm comm)
{
	RUN(alltoall(call, EQUAL(sendbuf, sendcount, sendtype), EQUAL(recvbuf, recvcount, recvtype)));
}

int PMPI_Ialltoall(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount, MPI_Datatype recvtype, MPI_Comm comm,
		   MPI_Request *request)
{
	BEGIN(alltoall(call, EQUAL(sendbuf, sendcount, sendtype), EQUAL(recvbuf, recvcount, recvtype)));
}

int PMPI_Alltoall_init(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount, MPI_Datatype recvtype, MPI_Comm comm,
		       MPI_Info info, MPI_Request *request)
{
	KEEP(alltoall(call, EQUAL(sendbuf, sendcount, sendtype), EQUAL(recvbuf, recvcount, recvtype)));
}

int PMPI_Alltoallv(const void *sendbuf, const int sendcounts[], const int sdispls[], MPI_Datatype sendtype, void *recvbuf, const int recvcounts[],
		   const int rdispls[], MPI_Datatype recvtype, MPI_Comm comm)
{
	RUN(alltoall(call, VARYING(sendbuf, sendcounts, sdispls, sendtype), VARYING(recvbuf, recvcounts, rdispls, recvtype)));
}

int PMPI_Ialltoallv(const void *sendbuf, const int sendcounts[], const int sdispls[], MPI_Datatype sendtype, void *recvbuf, const int recvcounts[],
		    const int rdispls[], MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request)
{
	BEGIN(alltoall(call, VARYING(sendbuf, sendcounts, sdispls, sendtype), VARYING(recvbuf, recvcounts, rdispls, recvtype)));
}

int PMPI_Alltoallv_init(const void *sendbuf, const int sendcounts[], const int sdispls[], MPI_Datatype sendtype, void *recvbuf,
			const int recvcounts[], const int rdispls[], MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
	KEEP(alltoall(call, VARYING(sendbuf, sendcounts, sdispls, sendtype), VARYING(recvbuf, recvcounts, rdispls, recvtype)));
}

int PMPI_Alltoallw(const void *sendbuf, const int sendcounts[], const int sdispls[], const MPI_Datatype sendtypes[], void *recvbuf,
		   const int recvcounts[], const int rdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm)
{
	RUN(alltoall(call, TYPED(sendbuf, sendcounts, displacements, sdispls, sendtypes),
		TYPED(recvbuf, recvcounts, displacements, rdispls, recvtypes)));
}

int PMPI_Ialltoallw(const void *sendbuf, const int sendcounts[], const int sdispls[], const MPI_Datatype sendtypes[], void *recvbuf,
		    const int recvcounts[], const int rdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm, MPI_Request *request)
{
	BEGIN(alltoall(call, TYPED(sendbuf, sendcounts, displacements, sdispls, sendtypes),
		TYPED(recvbuf, recvcounts, displacements, rdispls, recvtypes)));
}

int PMPI_Alltoallw_init(const void *sendbuf, const int sendcounts[], const int sdispls[], const MPI_Datatype sendtypes[], void *recvbuf,
			const int recvcounts[], const int rdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm, MPI_Info info,
			MPI_Request *request)
{
	KEEP(alltoall(call, TYPED(sendbuf, sendcounts, displacements, sdispls, sendtypes),
		TYPED(recvbuf, recvcounts, displacements, rdispls, recvtypes)));
}
