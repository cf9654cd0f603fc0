/* The neighbourhood collectives. */
#include "front.h"
#include "collective.h"

#define SAME(buffer, n, datatype) (&(struct blocks){.address = buffer, .count = n, .same = true, .type = datatype})

static int describe_neighbors(struct collective *call, struct core_side *side, const struct blocks *blocks, const int *ranks, int n)
{
	TRY(describe_each_block(call, side, blocks, n));
	side->ranks = allocate(n, sizeof *side->ranks);
	for (int i = 0; i < n; i++)
		side->ranks[i] = ranks[i] == MPI_PROC_NULL ? CORE_PROC_NULL : ranks[i];
	return MPI_SUCCESS;
}

/* In a periodic dimension of 1 or 2, both neighbours are one rank, whose blocks match in order. It takes the one from below
 * first, which is the one that is sent upwards. */
static void send_upwards_first(struct core_side *send)
{
	for (int i = 0; i + 1 < send->n; i += 2) {
		if (send->ranks[i] == send->ranks[i + 1]) {
			struct core_buffer down = send->blocks[i];
			send->blocks[i] = send->blocks[i + 1];
			send->blocks[i + 1] = down;
		}
	}
}

static int neighbors(struct collective *call, const struct blocks *send, const struct blocks *recv)
{
	const struct comm *c = call->comm;
	int topology;
	if (!c->topology)
		return REFUSE(MPI_ERR_TOPOLOGY, "the communicator has no topology");
	call->core.kind = CORE_NEIGHBORS;
	TRY(describe_neighbors(call, &call->core.send, send, c->destinations, c->outdegree));
	TRY(describe_neighbors(call, &call->core.recv, recv, c->sources, c->indegree));
	if (PMPI_Topo_test(c->object.handle, &topology) == MPI_SUCCESS && topology == MPI_CART)
		send_upwards_first(&call->core.send);
	return MPI_SUCCESS;
}

int PMPI_Neighbor_allgather(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount, MPI_Datatype recvtype,
			    MPI_Comm comm)
{
	RUN(neighbors(call, SAME(sendbuf, sendcount, sendtype), EQUAL(recvbuf, recvcount, recvtype)));
}

int PMPI_Ineighbor_allgather(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount, MPI_Datatype recvtype,
			     MPI_Comm comm, MPI_Request *request)
{
	BEGIN(neighbors(call, SAME(sendbuf, sendcount, sendtype), EQUAL(recvbuf, recvcount, recvtype)));
}

int PMPI_Neighbor_allgather_init(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount, MPI_Datatype recvtype,
				 MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
	KEEP(neighbors(call, SAME(sendbuf, sendcount, sendtype), EQUAL(recvbuf, recvcount, recvtype)));
}

int PMPI_Neighbor_allgatherv(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, const int recvcounts[], const int displs[],
			     MPI_Datatype recvtype, MPI_Comm comm)
{
	RUN(neighbors(call, SAME(sendbuf, sendcount, sendtype), VARYING(recvbuf, recvcounts, displs, recvtype)));
}

int PMPI_Ineighbor_allgatherv(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, const int recvcounts[], const int displs[],
			      MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request)
{
	BEGIN(neighbors(call, SAME(sendbuf, sendcount, sendtype), VARYING(recvbuf, recvcounts, displs, recvtype)));
}

int PMPI_Neighbor_allgatherv_init(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, const int recvcounts[],
				  const int displs[], MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
	KEEP(neighbors(call, SAME(sendbuf, sendcount, sendtype), VARYING(recvbuf, recvcounts, displs, recvtype)));
}

int PMPI_Neighbor_alltoall(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount, MPI_Datatype recvtype,
			   MPI_Comm comm)
{
	RUN(neighbors(call, EQUAL(sendbuf, sendcount, sendtype), EQUAL(recvbuf, recvcount, recvtype)));
}

int PMPI_Ineighbor_alltoall(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount, MPI_Datatype recvtype,
			    MPI_Comm comm, MPI_Request *request)
{
	BEGIN(neighbors(call, EQUAL(sendbuf, sendcount, sendtype), EQUAL(recvbuf, recvcount, recvtype)));
}

int PMPI_Neighbor_alltoall_init(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount, MPI_Datatype recvtype,
				MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
	KEEP(neighbors(call, EQUAL(sendbuf, sendcount, sendtype), EQUAL(recvbuf, recvcount, recvtype)));
}

int PMPI_Neighbor_alltoallv(const void *sendbuf, const int sendcounts[], const int sdispls[], MPI_Datatype sendtype, void *recvbuf,
			    const int recvcounts[], const int rdispls[], MPI_Datatype recvtype, MPI_Comm comm)
{
	RUN(neighbors(call, VARYING(sendbuf, sendcounts, sdispls, sendtype), VARYING(recvbuf, recvcounts, rdispls, recvtype)));
}

int PMPI_Ineighbor_alltoallv(const void *sendbuf, const int sendcounts[], const int sdispls[], MPI_Datatype sendtype, void *recvbuf,
			     const int recvcounts[], const int rdispls[], MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request)
{
	BEGIN(neighbors(call, VARYING(sendbuf, sendcounts, sdispls, sendtype), VARYING(recvbuf, recvcounts, rdispls, recvtype)));
}

int PMPI_Neighbor_alltoallv_init(const void *sendbuf, const int sendcounts[], const int sdispls[], MPI_Datatype sendtype, void *recvbuf,
				 const int recvcounts[], const int rdispls[], MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info,
				 MPI_Request *request)
{
	KEEP(neighbors(call, VARYING(sendbuf, sendcounts, sdispls, sendtype), VARYING(recvbuf, recvcounts, rdispls, recvtype)));
}

int PMPI_Neighbor_alltoallw(const void *sendbuf, const int sendcounts[], const MPI_Aint sdispls[], const MPI_Datatype sendtypes[], void *recvbuf,
			    const int recvcounts[], const MPI_Aint rdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm)
{
	RUN(neighbors(call, TYPED(sendbuf, sendcounts, wide_displacements, sdispls, sendtypes),
		TYPED(recvbuf, recvcounts, wide_displacements, rdispls, recvtypes)));
}

int PMPI_Ineighbor_alltoallw(const void *sendbuf, const int sendcounts[], const MPI_Aint sdispls[], const MPI_Datatype sendtypes[], void *recvbuf,
			     const int recvcounts[], const MPI_Aint rdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm, MPI_Request *request)
{
	BEGIN(neighbors(call, TYPED(sendbuf, sendcounts, wide_displacements, sdispls, sendtypes),
		TYPED(recvbuf, recvcounts, wide_displacements, rdispls, recvtypes)));
}

int PMPI_Neighbor_alltoallw_init(const void *sendbuf, const int sendcounts[], const MPI_Aint sdispls[], const MPI_Datatype sendtypes[], void *recvbuf,
				 const int recvcounts[], const MPI_Aint rdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm, MPI_Info info,
				 MPI_Request *request)
{
	KEEP(neighbors(call, TYPED(sendbuf, sendcounts, wide_displacements, sdispls, sendtypes),
		TYPED(recvbuf, recvcounts, wide_displacements, rdispls, recvtypes)));
}
