/* A send and a receive in one call. */
#include "front.h"
#include "message.h"

static int exchange(struct core_request *out, struct core_request *in, struct comm *c, MPI_Status *status)
{
	core_sendrecv(out, in);
	int code = receive_result(in, c, status);
	return code != MPI_SUCCESS ? code : from_core(out->error);
}

/* Has a send use a copy of its data, which the caller frees. */
static void *detach(struct core_request *out)
{
	void *copy = allocate(out->buffer.bytes, 1);
	struct core_buffer packed = buffer_of_bytes(copy, out->buffer.bytes);
	core_copy(&packed, &out->buffer);
	out->buffer = packed;
	return copy;
}

int PMPI_Sendrecv(const void *sendbuf, int sendcount, MPI_Datatype sendtype, int dest, int sendtag, void *recvbuf, int recvcount,
		  MPI_Datatype recvtype, int source, int recvtag, MPI_Comm comm, MPI_Status *status)
{
	COMM(c, comm);
	struct core_request out, in;
	CHECK(c, describe_message(&out, CORE_SEND, sendbuf, sendcount, sendtype, dest, sendtag, c));
	CHECK(c, describe_message(&in, CORE_RECV, recvbuf, recvcount, recvtype, source, recvtag, c));
	return RAISE(c, exchange(&out, &in, c, status));
}

int PMPI_Sendrecv_replace(void *buf, int count, MPI_Datatype datatype, int dest, int sendtag, int source, int recvtag, MPI_Comm comm,
			  MPI_Status *status)
{
	COMM(c, comm);
	struct core_request out, in;
	CHECK(c, describe_message(&out, CORE_SEND, buf, count, datatype, dest, sendtag, c));
	CHECK(c, describe_message(&in, CORE_RECV, buf, count, datatype, source, recvtag, c));
	void *copy = detach(&out);
	int code = exchange(&out, &in, c, status);
	free(copy);
	return RAISE(c, code);
}

static void free_copy(struct request *r) { free(r->state); }

static MPI_Request begin_exchange(struct core_request *out, const struct core_request *in, struct comm *c, void *copy)
{
	static const struct request_class exchange_class = {.destroy = free_copy};
	struct request *r = request_new(c, &exchange_class);
	r->core = *in;
	r->state = copy;
	r->receives = true;
	core_isendrecv(out, &r->core);
	return request_begun(r);
}

int PMPI_Isendrecv(const void *sendbuf, int sendcount, MPI_Datatype sendtype, int dest, int sendtag, void *recvbuf, int recvcount,
		   MPI_Datatype recvtype, int source, int recvtag, MPI_Comm comm, MPI_Request *request)
{
	COMM(c, comm);
	struct core_request out, in;
	CHECK(c, NOT_NULL(request));
	CHECK(c, describe_message(&out, CORE_SEND, sendbuf, sendcount, sendtype, dest, sendtag, c));
	CHECK(c, describe_message(&in, CORE_RECV, recvbuf, recvcount, recvtype, source, recvtag, c));
	*request = begin_exchange(&out, &in, c, NULL);
	return MPI_SUCCESS;
}

int PMPI_Isendrecv_replace(void *buf, int count, MPI_Datatype datatype, int dest, int sendtag, int source, int recvtag, MPI_Comm comm,
			   MPI_Request *request)
{
	COMM(c, comm);
	struct core_request out, in;
	CHECK(c, NOT_NULL(request));
	CHECK(c, describe_message(&out, CORE_SEND, buf, count, datatype, dest, sendtag, c));
	CHECK(c, describe_message(&in, CORE_RECV, buf, count, datatype, source, recvtag, c));
	*request = begin_exchange(&out, &in, c, detach(&out));
	return MPI_SUCCESS;
}
