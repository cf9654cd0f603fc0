/* Persistent sends and receives. The request keeps the arguments, and holds the datatype as its state. */
#include "front.h"
#include "message.h"

static int start(struct request *r)
{
	post(r);
	return MPI_SUCCESS;
}

static int start_buffered(struct request *r)
{
	TRY(buffered_send(&r->core, r->comm));
	r->core.done = true;
	return MPI_SUCCESS;
}

static int cancel(struct request *r)
{
	if (r->active)
		core_cancel(&r->core);
	return MPI_SUCCESS;
}

static void destroy(struct request *r) { drop(r->state); }

static const struct request_class plain = {.start = start, .cancel = cancel, .destroy = destroy};
static const struct request_class buffered = {.start = start_buffered, .cancel = cancel, .destroy = destroy};

static int prepare(const struct request_class *class, enum core_verb verb, const void *buf, int count, MPI_Datatype datatype, int rank, int tag,
		   struct comm *c, MPI_Request *request)
{
	struct core_request message = {0};
	TRY(NOT_NULL(request));
	TRY(describe_message(&message, verb, buf, count, datatype, rank, tag, c));
	struct request *r = request_new(c, class);
	r->core = message;
	r->state = hold(datatype_of(datatype));
	r->receives = verb == CORE_RECV;
	*request = r->object.handle;
	return MPI_SUCCESS;
}

int PMPI_Send_init(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm, MPI_Request *request)
{
	COMM(c, comm);
	return RAISE(c, prepare(&plain, CORE_SEND, buf, count, datatype, dest, tag, c, request));
}

int PMPI_Rsend_init(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm, MPI_Request *request)
{
	COMM(c, comm);
	return RAISE(c, prepare(&plain, CORE_SEND, buf, count, datatype, dest, tag, c, request));
}

int PMPI_Ssend_init(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm, MPI_Request *request)
{
	COMM(c, comm);
	return RAISE(c, prepare(&plain, CORE_SSEND, buf, count, datatype, dest, tag, c, request));
}

int PMPI_Bsend_init(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm, MPI_Request *request)
{
	COMM(c, comm);
	return RAISE(c, prepare(&buffered, CORE_SEND, buf, count, datatype, dest, tag, c, request));
}

int PMPI_Recv_init(void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm, MPI_Request *request)
{
	COMM(c, comm);
	return RAISE(c, prepare(&plain, CORE_RECV, buf, count, datatype, source, tag, c, request));
}
