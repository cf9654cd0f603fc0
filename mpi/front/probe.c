/* Probes, and the receives of the messages that they claim. */
#include "front.h"
#include "message.h"

struct message {
	struct object object;
	struct comm *comm;
	int id; /* the core's */
	int source, tag;
};

static void destroy(void *object)
{
	drop(((struct message *)object)->comm);
	object_delete(KIND_MESSAGE, object);
}

/* If message is set, it claims what it finds. */
static int probe(int source, int tag, struct comm *c, bool block, int *flag, MPI_Message *message, MPI_Status *status)
{
	struct core_request r;
	int id = 0;
	TRY(NOT_NULL(flag));
	TRY(address_message(&r, CORE_RECV, c, source, tag));
	core_probe(&r, block, message && source != MPI_PROC_NULL ? &id : NULL);
	*flag = r.done && r.error == CORE_OK;
	if (message)
		*message = *flag && id == 0 ? MPI_MESSAGE_NO_PROC : MPI_MESSAGE_NULL;
	if (id != 0) {
		struct message *m = object_new(KIND_MESSAGE, sizeof *m, destroy);
		m->comm = hold(c), m->id = id, m->source = r.source, m->tag = r.source_tag;
		*message = m->object.handle;
	}
	return r.done ? receive_result(&r, c, status) : MPI_SUCCESS;
}

int PMPI_Probe(int source, int tag, MPI_Comm comm, MPI_Status *status)
{
	COMM(c, comm);
	int flag;
	return RAISE(c, probe(source, tag, c, true, &flag, NULL, status));
}

int PMPI_Iprobe(int source, int tag, MPI_Comm comm, int *flag, MPI_Status *status)
{
	COMM(c, comm);
	return RAISE(c, probe(source, tag, c, false, flag, NULL, status));
}

int PMPI_Mprobe(int source, int tag, MPI_Comm comm, MPI_Message *message, MPI_Status *status)
{
	COMM(c, comm);
	int flag;
	CHECK(c, NOT_NULL(message));
	return RAISE(c, probe(source, tag, c, true, &flag, message, status));
}

int PMPI_Improbe(int source, int tag, MPI_Comm comm, int *flag, MPI_Message *message, MPI_Status *status)
{
	COMM(c, comm);
	CHECK(c, NOT_NULL(message));
	return RAISE(c, probe(source, tag, c, false, flag, message, status));
}

static struct comm *comm_of_message(const MPI_Message *message)
{
	struct message *m = message ? object_of(KIND_MESSAGE, *message) : NULL;
	return m ? m->comm : &world;
}

static int begin(void *buf, int count, MPI_Datatype datatype, MPI_Message *message, struct request **begun)
{
	struct core_buffer buffer;
	TRY(NOT_NULL(message));
	struct message *m = object_of(KIND_MESSAGE, *message);
	if (!m && *message != MPI_MESSAGE_NO_PROC)
		return REFUSE(MPI_ERR_REQUEST, "the message is null, received already or no message");
	TRY(buffer_describe(&buffer, buf, count, datatype_of(datatype)));
	struct request *r = *begun = request_new(comm_of_message(message), &message_class);
	r->receives = true;
	if (m) {
		r->core = (struct core_request){.buffer = buffer, .rank = m->source, .tag = m->tag};
		core_mrecv(&r->core, m->id);
		drop(m);
	} else {
		r->core = (struct core_request){.done = true, .source = CORE_PROC_NULL};
	}
	*message = MPI_MESSAGE_NULL;
	return MPI_SUCCESS;
}

int PMPI_Imrecv(void *buf, int count, MPI_Datatype datatype, MPI_Message *message, MPI_Request *request)
{
	struct comm *c = comm_of_message(message);
	struct request *r;
	CHECK(c, NOT_NULL(request));
	CHECK(c, begin(buf, count, datatype, message, &r));
	*request = request_begun(r);
	return MPI_SUCCESS;
}

int PMPI_Mrecv(void *buf, int count, MPI_Datatype datatype, MPI_Message *message, MPI_Status *status)
{
	struct comm *c = comm_of_message(message);
	struct request *r;
	CHECK(c, begin(buf, count, datatype, message, &r));
	hold(c);
	int code = request_await(r, status);
	raise_and_drop(c, "MPI_Mrecv", code);
	return code;
}
