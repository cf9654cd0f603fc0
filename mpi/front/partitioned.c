/* Partitioned sends and receives. All the partitions go as one message, once the last is ready. */
#include "front.h"
#include "message.h"

struct partitions {
	int channel; /* the core's */
	struct datatype *type;
	int count;
	atomic_int unready;
	atomic_bool ready[]; /* a send's */
};

static int start(struct request *r)
{
	struct partitions *p = r->state;
	for (int i = 0; !r->receives && i < p->count; i++)
		p->ready[i] = false;
	p->unready = p->count;
	core_partitioned_start(&r->core, p->channel);
	if (!r->receives && p->count == 0)
		core_partitioned_release(p->channel);
	return MPI_SUCCESS;
}

static void destroy(struct request *r)
{
	struct partitions *p = r->state;
	core_partitioned_close(p->channel);
	drop(p->type);
	free(p);
}

static const struct request_class partitioned = {.start = start, .destroy = destroy};

static int prepare(enum core_verb verb, const void *buf, int partitions, MPI_Count count, MPI_Datatype datatype, int peer, int tag, struct comm *c,
                   MPI_Info info, MPI_Request *request)
{
	struct core_request message = {0};
	MPI_Count total;
	TRY(NOT_NULL(request));
	TRY(hints_check(info));
	if (partitions < 0 || count < 0 || __builtin_mul_overflow(partitions, count, &total))
		return REFUSE(MPI_ERR_COUNT, "there are %d partitions of %lld elements", partitions, (long long)count);
	TRY(buffer_describe_slowly(&message.buffer, buf, total, datatype_of(datatype)));
	TRY(address_message(&message, CORE_SEND, c, peer, tag)); /* so that neither may be a wildcard */
	message.verb = verb;
	struct partitions *p = allocate(1, sizeof *p + (verb == CORE_SEND ? partitions * sizeof *p->ready : 0));
	p->channel = core_partitioned_open(&message);
	p->type = hold(datatype_of(datatype));
	p->count = partitions;
	struct request *r = request_new(c, &partitioned);
	r->core = message;
	r->state = p;
	r->receives = verb == CORE_RECV;
	*request = r->object.handle;
	return MPI_SUCCESS;
}

int PMPI_Psend_init(const void *buf, int partitions, MPI_Count count, MPI_Datatype datatype, int peer, int tag, MPI_Comm comm, MPI_Info info,
                    MPI_Request *request)
{
	COMM(c, comm);
	return RAISE(c, prepare(CORE_SEND, buf, partitions, count, datatype, peer, tag, c, info, request));
}

int PMPI_Precv_init(void *buf, int partitions, MPI_Count count, MPI_Datatype datatype, int peer, int tag, MPI_Comm comm, MPI_Info info,
                    MPI_Request *request)
{
	COMM(c, comm);
	return RAISE(c, prepare(CORE_RECV, buf, partitions, count, datatype, peer, tag, c, info, request));
}

static int check_partition(const struct partitions *p, int partition)
{
	return (unsigned)partition < (unsigned)p->count ? MPI_SUCCESS : REFUSE(MPI_ERR_ARG, "there is no partition %d among %d", partition, p->count);
}

static int mark(struct partitions *p, int partition)
{
	TRY(check_partition(p, partition));
	if (atomic_exchange(&p->ready[partition], true))
		return REFUSE(MPI_ERR_ARG, "partition %d is ready already", partition);
	if (--p->unready == 0)
		core_partitioned_release(p->channel);
	return MPI_SUCCESS;
}

/* Marks the partitions from low to high, or those that a list has in these places. */
static int mark_all(struct request *r, int low, int high, const int *list)
{
	if (!r || r->class != &partitioned || r->receives || !r->active)
		return REFUSE(MPI_ERR_REQUEST, "the request is no partitioned send that has been started");
	for (int i = low; i <= high; i++)
		TRY(mark(r->state, list ? list[i] : i));
	return MPI_SUCCESS;
}

/* Declares a request, and the communicator that gets its errors. Another thread may free it once it is all ready. */
#define REQUEST(r, c, handle) \
	struct request *r = request_of(handle); \
	struct comm *c = r ? r->comm : NULL

int PMPI_Pready(int partition, MPI_Request request)
{
	REQUEST(r, c, request);
	return RAISE(c, mark_all(r, 0, 0, &partition));
}

int PMPI_Pready_range(int partition_low, int partition_high, MPI_Request request)
{
	REQUEST(r, c, request);
	return RAISE(c, mark_all(r, partition_low, partition_high, NULL));
}

int PMPI_Pready_list(int length, int partitions[], MPI_Request request)
{
	REQUEST(r, c, request);
	CHECK(c, ARRAY(partitions, length));
	return RAISE(c, mark_all(r, 0, length - 1, partitions));
}

int PMPI_Parrived(MPI_Request request, int partition, int *flag)
{
	REQUEST(r, c, request);
	CHECK(c, NOT_NULL(flag));
	*flag = true;
	if (request == MPI_REQUEST_NULL)
		return MPI_SUCCESS;
	if (!r || r->class != &partitioned || !r->receives)
		return RAISE(c, REFUSE(MPI_ERR_REQUEST, "the request is no partitioned receive"));
	struct partitions *p = r->state;
	CHECK(c, check_partition(p, partition));
	return r->active ? RAISE(c, from_core(core_partitioned_test(p->channel, flag))) : MPI_SUCCESS;
}
