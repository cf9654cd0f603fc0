/* Generalized requests. The core has a request for each, so that one wait can be for both kinds. */
#include "front.h"
#include "request.h"

struct generalized {
	MPI_Grequest_query_function *query;
	MPI_Grequest_free_function *free;
	MPI_Grequest_cancel_function *cancel;
	void *state;
	/* The second of MPI_Request_free and MPI_Grequest_complete frees it. */
	bool complete, freed;
	bool fortran; /* the callbacks are subroutines, with the code as their last argument */
};

static int called_back(int code) { return code == MPI_SUCCESS ? code : REFUSE(code, "a callback of the generalized request returned %d", code); }

static int call_query(struct generalized *g, MPI_Status *status)
{
	int code = MPI_SUCCESS;
	if (!g->fortran)
		return g->query(g->state, status);
	((void (*)(void *, MPI_Status *, int *))(callback *)g->query)(g->state, status, &code);
	return code;
}

static int call_free(struct generalized *g)
{
	int code = MPI_SUCCESS;
	if (!g->fortran)
		return g->free(g->state);
	((void (*)(void *, int *))(callback *)g->free)(g->state, &code);
	return code;
}

static int call_cancel(struct generalized *g)
{
	int code = MPI_SUCCESS;
	if (!g->fortran)
		return g->cancel(g->state, g->complete);
	((void (*)(void *, int *, int *))(callback *)g->cancel)(g->state, &(int){g->complete}, &code);
	return code;
}

void muster_grequest_mark_fortran(MPI_Request request)
{
	struct request *r = request_of(request);
	if (r && r->class == &generalized_class)
		((struct generalized *)r->state)->fortran = true;
}

static int cancel(struct request *r)
{
	struct generalized *g = r->state;
	return g->cancel ? called_back(call_cancel(g)) : MPI_SUCCESS;
}

static void destroy(struct request *r) { free(r->state); }

const struct request_class generalized_class = {.cancel = cancel, .destroy = destroy};

int generalized_query(struct request *r, MPI_Status *status)
{
	struct generalized *g = r->state;
	MPI_Status ignored = {0};
	return g->query ? called_back(call_query(g, status_wanted(status) ? status : &ignored)) : MPI_SUCCESS;
}

int generalized_free(struct request *r)
{
	struct generalized *g = r->state;
	lock();
	g->freed = true;
	bool complete = g->complete;
	unlock();
	if (!complete)
		return MPI_SUCCESS;
	int code = g->free ? called_back(call_free(g)) : MPI_SUCCESS;
	request_await(r, MPI_STATUS_IGNORE);
	return code;
}

int PMPI_Grequest_start(MPI_Grequest_query_function *query_fn, MPI_Grequest_free_function *free_fn, MPI_Grequest_cancel_function *cancel_fn,
			void *extra_state, MPI_Request *request)
{
	COMM(c, MPI_COMM_WORLD);
	CHECK(c, NOT_NULL(request));
	struct request *r = request_new(c, &generalized_class);
	struct generalized *g = r->state = allocate(1, sizeof *g);
	*g = (struct generalized){.query = query_fn, .free = free_fn, .cancel = cancel_fn, .state = extra_state};
	core_grequest_start(&r->core);
	*request = request_begun(r);
	return MPI_SUCCESS;
}

int PMPI_Grequest_complete(MPI_Request request)
{
	struct request *r = request_of(request);
	if (!r || r->class != &generalized_class)
		return RAISE(NULL, REFUSE(MPI_ERR_REQUEST, "it is not a generalized request"));
	struct generalized *g = r->state;
	lock();
	bool again = g->complete, freed = g->freed;
	g->complete = true;
	unlock();
	if (again)
		return RAISE(NULL, REFUSE(MPI_ERR_REQUEST, "the request has been completed already"));
	/* From here on a thread that waits may free it. */
	core_grequest_complete(&r->core);
	return freed ? RAISE(NULL, generalized_free(r)) : MPI_SUCCESS;
}
