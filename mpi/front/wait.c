/* Completing requests. Each call crosses into the core at most once, unless it has to wait again. */
#include "front.h"
#include "message.h"

static bool is_pending(const struct request *r) { return !r->core.done && r->core.error == CORE_PROC_FAILED_PENDING; }

static void set_empty(MPI_Status *status)
{
	status_set(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0);
	if (status_wanted(status))
		status->MPI_ERROR = MPI_SUCCESS;
}

/* Gives the result of a request that is done or pending, and leaves it as it is. */
static int peek(struct request *r, MPI_Status *status)
{
	if (!r->core.done)
		return from_core(r->core.error);
	bool cancelled = r->core.error == CORE_CANCELED;
	if (r->receives && !cancelled) {
		receive_result(&r->core, r->comm, status);
	} else if (status_wanted(status)) {
		status_set(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0);
		status_hide(status, 0, cancelled);
	}
	return r->class == &generalized_class ? generalized_query(r, status) : request_code(r);
}

/* What a call is to raise. The communicator is held, since the request may have been the last to use it. */
struct outcome {
	int code;
	struct comm *comm;
};

static int conclude(struct outcome *o, const char *call, int code)
{
	if (UNLIKELY(code == MPI_ERR_IN_STATUS))
		recovery_excuses(call + 1, "a request has failed", o->code); /* the handler's code would hide a failure */
	if (UNLIKELY(o->comm))
		raise_and_drop(o->comm, call + 1, code);
	return code;
}

/* Takes the result of a request that is done or pending. A pending one stays active. */
static int take_slowly(struct request *r, MPI_Request *handle, MPI_Status *status, struct outcome *o)
{
	int code = peek(r, status);
	struct comm *comm = r->comm;
	if (UNLIKELY(r->class == &generalized_class)) {
		int freed = generalized_free(r);
		code = code ? code : freed;
		*handle = MPI_REQUEST_NULL;
		r = NULL;
	}
	if (UNLIKELY(code != MPI_SUCCESS) && !o->comm)
		*o = (struct outcome){code, hold(comm)};
	if (r && r->core.done) {
		r->active = false;
		if (!r->class->start) {
			request_delete(r);
			*handle = MPI_REQUEST_NULL;
		}
	}
	return code;
}

static inline int take(struct request *r, MPI_Request *handle, MPI_Status *status, struct outcome *o)
{
	if (r->class != &message_class || r->core.error != CORE_OK || status_wanted(status))
		return take_slowly(r, handle, status, o);
	request_recycle(r);
	*handle = MPI_REQUEST_NULL;
	return MPI_SUCCESS;
}

int request_await(struct request *r, MPI_Status *status)
{
	request_begun(r);
	for (struct core_request *one = &r->core; !one->done;)
		core_complete(&one, 1, CORE_ALL);
	int code = r->class == &generalized_class ? MPI_SUCCESS : peek(r, status);
	request_delete(r);
	return code;
}

static inline struct request *active(MPI_Request handle)
{
	struct request *r = request_of(handle);
	return r && r->active ? r : NULL;
}

static bool has_result(const struct request *r) { return r->core.done || is_pending(r); }

static void cross(struct core_request *open[], int n, enum core_until until)
{
	if (!core_complete(open, n, until))
		return;
	uint64_t now = ticks();
	for (int i = 0; i < n; i++) {
		struct request *r = (struct request *)((char *)open[i] - offsetof(struct request, core));
		if (!has_result(r))
			begin_rest(&r->rest, now);
	}
}

/* Reports that some of the requests are active, and that all of those rest. */
static inline bool all_rest(int count, const MPI_Request handles[])
{
	uint64_t now = 0;
	for (int i = 0; handles && i < count; i++) {
		if (handles[i] == MPI_REQUEST_NULL)
			continue;
		struct request *r = request_of(handles[i]);
		if (!r || !r->active || has_result(r) || r->rest.until == 0 || !is_resting(&r->rest, now = now ? now : ticks()))
			return false;
	}
	return now != 0;
}

/* Checks some requests, counts the active ones, and has the core work on those that are not done. */
static int advance(int count, const MPI_Request handles[], enum core_until until, int *actives)
{
	if (count < 0)
		return REFUSE(MPI_ERR_COUNT, "the count is %d", count);
	if (count > 0)
		TRY(NOT_NULL(handles));
	enum { FEW = 128 };
	struct core_request *few[FEW], **open = count <= FEW ? few : allocate(count, sizeof *open);
	int n = 0, done = 0, code = MPI_SUCCESS;
	for (int i = 0; i < count && code == MPI_SUCCESS; i++) {
		struct request *r = request_of(handles[i]);
		if (!r && handles[i] != MPI_REQUEST_NULL)
			code = REFUSE(MPI_ERR_REQUEST, "request %d has been freed, or is no request", i);
		else if (r && r->active && !r->core.done)
			open[n++] = &r->core;
		else if (r && r->active && (done++, until == CORE_ANY || (r->core.error != CORE_OK && r->core.error != CORE_CANCELED)))
			until = CORE_POLL;
	}
	batch_awaited();
	if (code == MPI_SUCCESS && n > 0)
		cross(open, n, until);
	if (open != few)
		free(open);
	*actives = n + done;
	return code;
}

/* Completes one request, if any has a result. One that is done comes before a pending one, which would hide it for ever. */
static int complete_any(const char *call, int count, MPI_Request handles[], enum core_until until, int *index, int *flag, MPI_Status *status)
{
	int actives, chosen = MPI_UNDEFINED, code = advance(count, handles, until, &actives);
	if (code != MPI_SUCCESS)
		return raise_any(NULL, call + 1, code);
	for (int i = 0; i < count; i++) {
		struct request *r = active(handles[i]);
		if (r && (r->core.done || (is_pending(r) && chosen == MPI_UNDEFINED)))
			chosen = i;
		if (r && r->core.done)
			break;
	}
	*index = chosen;
	if (chosen == MPI_UNDEFINED) {
		if ((*flag = actives == 0))
			set_empty(status);
		return MPI_SUCCESS;
	}
	struct request *r = request_of(handles[chosen]);
	struct outcome o = {0};
	*flag = r->core.done;
	return conclude(&o, call, take(r, &handles[chosen], status, &o));
}

int PMPI_Wait(MPI_Request *request, MPI_Status *status)
{
	int index, flag;
	return complete_any(__func__, 1, request, CORE_ALL, &index, &flag, status);
}

int PMPI_Test(MPI_Request *request, int *flag, MPI_Status *status)
{
	int index;
	CHECK(NULL, NOT_NULL(flag));
	if (all_rest(1, request))
		return *flag = false, MPI_SUCCESS;
	return complete_any(__func__, 1, request, CORE_POLL, &index, flag, status);
}

int PMPI_Waitany(int count, MPI_Request requests[], int *index, MPI_Status *status)
{
	int flag;
	CHECK(NULL, NOT_NULL(index));
	return complete_any(__func__, count, requests, CORE_ANY, index, &flag, status);
}

int PMPI_Testany(int count, MPI_Request requests[], int *index, int *flag, MPI_Status *status)
{
	CHECK(NULL, NOT_NULL(index));
	CHECK(NULL, NOT_NULL(flag));
	if (all_rest(count, requests))
		return *flag = false, *index = MPI_UNDEFINED, MPI_SUCCESS;
	return complete_any(__func__, count, requests, CORE_POLL, index, flag, status);
}

static MPI_Status *status_at(MPI_Status statuses[], int i) { return status_wanted(statuses) ? &statuses[i] : MPI_STATUS_IGNORE; }

/* Takes a result into the nth of several statuses. Their MPI_ERROR fields are set only once one has an error. */
static inline void take_nth(struct request *r, MPI_Request *handle, MPI_Status statuses[], int n, struct outcome *o)
{
	bool first_error = !o->comm;
	int code = take(r, handle, status_at(statuses, n), o);
	if (UNLIKELY(o->comm) && status_wanted(statuses)) {
		for (int i = 0; first_error && i < n; i++)
			statuses[i].MPI_ERROR = MPI_SUCCESS;
		statuses[n].MPI_ERROR = code;
	}
}

/* A program that ignores the statuses could not otherwise tell a failure from a revoke. */
static int code_of_several(const struct outcome *o, const MPI_Status statuses[])
{
	return !o->comm || (is_recoverable(o->code) && !status_wanted(statuses)) ? o->code : MPI_ERR_IN_STATUS;
}

static int complete_all(const char *call, int count, MPI_Request handles[], enum core_until until, int *flag, MPI_Status statuses[])
{
	int actives, code = advance(count, handles, until, &actives);
	if (code != MPI_SUCCESS)
		return raise_any(NULL, call + 1, code);
	bool all = true, failed = false;
	for (int i = 0; i < count && until == CORE_POLL; i++) {
		struct request *r = active(handles[i]);
		all = all && (!r || r->core.done);
		failed = failed || (r && r->core.error >= CORE_PROC_FAILED && r->core.error <= CORE_REVOKED);
	}
	if (!(*flag = all) && !failed)
		return MPI_SUCCESS;
	struct outcome o = {0};
	for (int i = 0; i < count; i++) {
		struct request *r = active(handles[i]);
		if (!r)
			set_empty(status_at(statuses, i));
		else if (has_result(r))
			take_nth(r, &handles[i], statuses, i, &o);
	}
	for (int i = 0; UNLIKELY(o.comm) && status_wanted(statuses) && i < count; i++) {
		struct request *r = active(handles[i]);
		if (r && !has_result(r))
			statuses[i].MPI_ERROR = MPI_ERR_PENDING;
	}
	return conclude(&o, call, code_of_several(&o, statuses));
}

int PMPI_Waitall(int count, MPI_Request requests[], MPI_Status *statuses)
{
	int flag;
	return complete_all(__func__, count, requests, CORE_ALL, &flag, statuses);
}

int PMPI_Testall(int count, MPI_Request requests[], int *flag, MPI_Status *statuses)
{
	CHECK(NULL, NOT_NULL(flag));
	if (all_rest(count, requests))
		return *flag = false, MPI_SUCCESS;
	return complete_all(__func__, count, requests, CORE_POLL, flag, statuses);
}

static int complete_some(const char *call, int count, MPI_Request handles[], enum core_until until, int *outcount, int indices[], MPI_Status statuses[])
{
	int actives, n = 0, code = count > 0 && !indices ? NOT_NULL(indices) : NOT_NULL(outcount);
	if (code != MPI_SUCCESS || (code = advance(count, handles, until, &actives)) != MPI_SUCCESS)
		return raise_any(NULL, call + 1, code);
	struct outcome o = {0};
	for (int i = 0; i < count; i++) {
		struct request *r = active(handles[i]);
		if (r && has_result(r)) {
			take_nth(r, &handles[i], statuses, n, &o);
			indices[n++] = i;
		}
	}
	*outcount = actives ? n : MPI_UNDEFINED;
	return conclude(&o, call, code_of_several(&o, statuses));
}

int PMPI_Waitsome(int incount, MPI_Request requests[], int *outcount, int indices[], MPI_Status *statuses)
{
	return complete_some(__func__, incount, requests, CORE_ANY, outcount, indices, statuses);
}

int PMPI_Testsome(int incount, MPI_Request requests[], int *outcount, int indices[], MPI_Status *statuses)
{
	if (outcount && all_rest(incount, requests))
		return *outcount = 0, MPI_SUCCESS;
	return complete_some(__func__, incount, requests, CORE_POLL, outcount, indices, statuses);
}

int PMPI_Request_get_status(MPI_Request request, int *flag, MPI_Status *status)
{
	int actives;
	CHECK(NULL, NOT_NULL(flag));
	CHECK(NULL, advance(1, &request, CORE_POLL, &actives));
	struct request *r = active(request);
	*flag = !r || r->core.done;
	if (!r)
		set_empty(status);
	return r && has_result(r) ? RAISE(r->comm, peek(r, status)) : MPI_SUCCESS;
}
