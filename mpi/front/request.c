/* The life of a request. */
#include "front.h"
#include "request.h"

const struct request_class message_class;

struct request *spare_requests;

void request_delete(struct request *r)
{
	if (r->class->destroy)
		r->class->destroy(r);
	r->state = NULL;
	request_recycle(r);
}

/* These are reaped whenever their number has doubled, which costs each a constant. */
static struct request *abandoned;
static int abandoned_count, reap_at;

static bool keep_abandoned(struct request *r)
{
	lock();
	r->next = abandoned;
	abandoned = r;
	bool many = ++abandoned_count > reap_at;
	unlock();
	return many;
}

void request_reap(const struct request_class *awaited)
{
	lock();
	struct request *r = abandoned;
	int n = abandoned_count;
	abandoned = NULL;
	abandoned_count = 0;
	unlock();
	if (n == 0)
		return;
	struct core_request **all = allocate(n, sizeof *all);
	int i = 0;
	for (struct request *each = r; each; each = each->next)
		all[i++] = &each->core;
	core_complete(all, n, CORE_POLL);
	free(all);
	for (struct request *next; r; r = next) {
		next = r->next;
		for (struct core_request *one = &r->core; r->class == awaited && !one->done;)
			core_complete(&one, 1, CORE_ALL);
		if (r->core.done) {
			request_code(r); /* nobody is left to hear of an error */
			request_delete(r);
		} else {
			keep_abandoned(r);
		}
	}
	lock();
	reap_at = 2 * abandoned_count + 16;
	unlock();
}

void request_abandon(struct request *r)
{
	r->live = false;
	if (keep_abandoned(r))
		request_reap(NULL);
}

int request_code(struct request *r)
{
	if (!r->finished) {
		r->finished = true;
		r->code = r->core.error == CORE_CANCELED ? MPI_SUCCESS : from_core(r->core.error);
		if (r->class->finish)
			r->code = r->class->finish(r, r->code);
	}
	return r->code;
}

static int check(struct request *r) { return r ? MPI_SUCCESS : REFUSE(MPI_ERR_REQUEST, "the request is null, freed or no request"); }

int PMPI_Request_free(MPI_Request *request)
{
	CHECK(NULL, NOT_NULL(request));
	struct request *r = request_of(*request);
	CHECK(NULL, check(r));
	*request = MPI_REQUEST_NULL;
	if (r->class == &generalized_class)
		return RAISE(NULL, generalized_free(r));
	if (r->active && !r->core.done) {
		request_abandon(r);
		return MPI_SUCCESS;
	}
	if (r->active)
		request_code(r);
	request_delete(r);
	return MPI_SUCCESS;
}

int PMPI_Cancel(MPI_Request *request)
{
	CHECK(NULL, NOT_NULL(request));
	struct request *r = request_of(*request);
	CHECK(NULL, check(r));
	if (r->class->cancel)
		return RAISE(r->comm, r->class->cancel(r));
	if (r->class != &message_class)
		return RAISE(r->comm, REFUSE(MPI_ERR_REQUEST, "only a send, a receive or a generalized request can be cancelled"));
	core_cancel(&r->core);
	return MPI_SUCCESS;
}

static int start(struct request *r)
{
	TRY(check(r));
	if (!r->class->start || r->active)
		return REFUSE(MPI_ERR_REQUEST, r->class->start ? "the request is active already" : "the request is not persistent");
	r->core.done = false;
	r->core.error = CORE_OK;
	TRY(r->class->start(r));
	request_begun(r);
	return MPI_SUCCESS;
}

int PMPI_Start(MPI_Request *request)
{
	CHECK(NULL, NOT_NULL(request));
	struct request *r = request_of(*request);
	return RAISE(r ? r->comm : NULL, start(r));
}

int PMPI_Startall(int count, MPI_Request requests[])
{
	CHECK(NULL, count < 0 ? REFUSE(MPI_ERR_COUNT, "the count is %d", count) : count ? NOT_NULL(requests) : MPI_SUCCESS);
	for (int i = 0; i < count; i++) {
		struct request *r = request_of(requests[i]);
		CHECK(r ? r->comm : NULL, start(r));
	}
	return MPI_SUCCESS;
}
