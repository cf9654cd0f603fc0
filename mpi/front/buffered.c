/* Buffered sends. The attached size is an allowance, and the copies are on the heap, so it never fragments. */
#include "front.h"
#include "message.h"

static void *attached;
static int attached_size;
static bool is_attached;
static int64_t held;

static int64_t cost(const struct core_request *message) { return message->buffer.bytes + MPI_BSEND_OVERHEAD; }

static void release(struct request *r)
{
	free(r->state);
	lock();
	held -= cost(&r->core);
	unlock();
}

static const struct request_class copy_class = {.destroy = release};

static bool reserve(int64_t bytes)
{
	lock();
	bool fits = held + bytes <= attached_size;
	held += fits ? bytes : 0;
	unlock();
	return fits;
}

int buffered_send(const struct core_request *message, struct comm *c)
{
	if (message->rank == CORE_PROC_NULL)
		return MPI_SUCCESS;
	if (!reserve(cost(message)) && (request_reap(NULL), !reserve(cost(message))))
		return REFUSE(MPI_ERR_BUFFER, "%lld bytes do not fit: MPI_Buffer_attach has given %d, and %lld are in use", (long long)cost(message),
			      attached_size, (long long)held);
	struct request *r = request_new(c, &copy_class);
	struct core_buffer data = message->buffer;
	r->core = *message;
	r->state = allocate(data.bytes, 1);
	r->core.buffer = buffer_of_bytes(r->state, data.bytes);
	core_copy(&r->core.buffer, &data);
	core_post(&r->core);
	request_begun(r);
	if (r->core.done)
		request_delete(r);
	else
		request_abandon(r);
	return MPI_SUCCESS;
}

int PMPI_Bsend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm)
{
	COMM(c, comm);
	struct core_request message;
	CHECK(c, describe_message(&message, CORE_SEND, buf, count, datatype, dest, tag, c));
	return RAISE(c, buffered_send(&message, c));
}

int PMPI_Ibsend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm, MPI_Request *request)
{
	COMM(c, comm);
	struct core_request message;
	CHECK(c, NOT_NULL(request));
	CHECK(c, describe_message(&message, CORE_SEND, buf, count, datatype, dest, tag, c));
	CHECK(c, buffered_send(&message, c));
	struct request *r = request_new(c, &message_class);
	r->core.done = true;
	*request = request_begun(r);
	return MPI_SUCCESS;
}

int PMPI_Buffer_attach(void *buffer, int size)
{
	if (size < 0 || (size > 0 && !buffer))
		return RAISE(NULL, REFUSE(size < 0 ? MPI_ERR_ARG : MPI_ERR_BUFFER, "a buffer of %d bytes at %p cannot be attached", size, buffer));
	lock();
	bool again = is_attached;
	if (!again)
		attached = buffer, attached_size = size, is_attached = true;
	unlock();
	return again ? RAISE(NULL, REFUSE(MPI_ERR_BUFFER, "a buffer is attached already")) : MPI_SUCCESS;
}

static bool all_sent(void)
{
	lock();
	bool sent = held == 0;
	unlock();
	return sent;
}

int PMPI_Buffer_detach(void *buffer_addr, int *size)
{
	CHECK(NULL, NOT_NULL(buffer_addr));
	CHECK(NULL, NOT_NULL(size));
	while (!all_sent())
		request_reap(&copy_class);
	lock();
	*(void **)buffer_addr = attached;
	*size = attached_size;
	attached = NULL, attached_size = 0, is_attached = false;
	unlock();
	return MPI_SUCCESS;
}
