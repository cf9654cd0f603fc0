/* Sends and receives. A ready send is a standard one. */
#include "front.h"
#include "message.h"

int receive_result(const struct core_request *r, const struct comm *c, MPI_Status *status)
{
	if (r->error == CORE_OK || r->error == CORE_TRUNCATED) {
		bool none = r->source == CORE_PROC_NULL;
		status_set(status, none ? MPI_PROC_NULL : r->source - c->peer_base, none ? MPI_ANY_TAG : r->source_tag, r->bytes);
	} else {
		status_set(status, r->rank < 0 ? MPI_ANY_SOURCE : r->rank - c->peer_base, r->tag < 0 ? MPI_ANY_TAG : r->tag, 0);
	}
	return from_core(r->error);
}

static inline int send(enum core_verb verb, const void *buf, int count, MPI_Datatype datatype, int dest, int tag, struct comm *c)
{
	struct core_request r;
	TRY(describe_message(&r, verb, buf, count, datatype, dest, tag, c));
	core_send(&r);
	return from_core(r.error);
}

int PMPI_Send(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm)
{
	COMM(c, comm);
	return RAISE(c, send(CORE_SEND, buf, count, datatype, dest, tag, c));
}

int PMPI_Rsend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm)
{
	COMM(c, comm);
	return RAISE(c, send(CORE_SEND, buf, count, datatype, dest, tag, c));
}

int PMPI_Ssend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm)
{
	COMM(c, comm);
	return RAISE(c, send(CORE_SSEND, buf, count, datatype, dest, tag, c));
}

int PMPI_Recv(void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm, MPI_Status *status)
{
	COMM(c, comm);
	struct core_request r;
	CHECK(c, describe_message(&r, CORE_RECV, buf, count, datatype, source, tag, c));
	core_recv(&r);
	return RAISE(c, receive_result(&r, c, status));
}

static inline int begin(enum core_verb verb, const void *buf, int count, MPI_Datatype datatype, int rank, int tag, struct comm *c, MPI_Request *request)
{
	TRY(NOT_NULL(request));
	struct request *r = request_new(c, &message_class);
	int code = describe_message(&r->core, verb, buf, count, datatype, rank, tag, c);
	if (UNLIKELY(code != MPI_SUCCESS)) {
		request_delete(r);
		return code;
	}
	r->receives = verb == CORE_RECV;
	post(r);
	*request = request_begun(r);
	return MPI_SUCCESS;
}

int PMPI_Isend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm, MPI_Request *request)
{
	COMM(c, comm);
	return RAISE(c, begin(CORE_SEND, buf, count, datatype, dest, tag, c, request));
}

int PMPI_Irsend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm, MPI_Request *request)
{
	COMM(c, comm);
	return RAISE(c, begin(CORE_SEND, buf, count, datatype, dest, tag, c, request));
}

int PMPI_Issend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm, MPI_Request *request)
{
	COMM(c, comm);
	return RAISE(c, begin(CORE_SSEND, buf, count, datatype, dest, tag, c, request));
}

int PMPI_Irecv(void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm, MPI_Request *request)
{
	COMM(c, comm);
	return RAISE(c, begin(CORE_RECV, buf, count, datatype, source, tag, c, request));
}
