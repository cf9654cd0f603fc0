/* Requests. To make one: request_new, then a call of the core that tracks &r->core, then request_begun. */
#ifndef REQUEST_H
#define REQUEST_H

#include "rest.h"

struct request;

/* What a kind of request does. Any may be NULL. They run on the program's thread, with no lock held. */
struct request_class {
	/* Begins the operation. Only a persistent request has it. */
	int (*start)(struct request *r);
	/* Follows the core's result, once for each operation. It is given that result's code, and returns the final one. */
	int (*finish)(struct request *r, int code);
	/* Takes the place of the core's cancel. */
	int (*cancel)(struct request *r);
	/* Frees state. */
	void (*destroy)(struct request *r);
};

struct request {
	struct object object;
	struct core_request core;
	const struct request_class *class;
	struct comm *comm; /* it is held, and its handler gets the errors */
	void *state;       /* the class's */
	bool live;         /* the program has its handle */
	bool active;
	bool finished; /* the class has seen the result, which is now code */
	bool receives; /* its status has an envelope */
	int code;
	struct rest rest;
	struct request *next;
};

/* The class of a send or a receive, which can be cancelled. No other can, unless it has a cancel. */
extern const struct request_class message_class;

/* Freed requests keep their handles, since a stream of small messages makes millions. */
extern struct request *spare_requests;

/* Returns an inactive request. */
static inline struct request *request_new(struct comm *comm, const struct request_class *class)
{
	lock();
	struct request *r = spare_requests;
	if (r)
		spare_requests = r->next;
	unlock();
	if (UNLIKELY(!r))
		r = object_new(KIND_REQUEST, sizeof *r, NULL);
	r->class = class;
	r->comm = hold(comm);
	r->live = true;
	r->active = r->receives = r->core.done = false;
	r->core.error = CORE_OK;
	return r;
}

/* Is request_delete for a request that has no state. */
static inline void request_recycle(struct request *r)
{
	drop(r->comm);
	r->live = false;
	lock();
	r->next = spare_requests;
	spare_requests = r;
	unlock();
}

/* Frees one that is not active. */
void request_delete(struct request *r);
/* Frees one once its operation is over. */
void request_abandon(struct request *r);
/* Frees the abandoned requests that are over. It waits for those of a class, if one is given. */
void request_reap(const struct request_class *awaited);

static inline struct request *request_of(MPI_Request handle)
{
	struct request *r = object_of(KIND_REQUEST, handle);
	return r && r->live ? r : NULL;
}

/* Makes it active, and returns its handle. */
static inline MPI_Request request_begun(struct request *r)
{
	r->active = true;
	r->finished = false;
	r->rest = (struct rest){0};
	return r->object.handle;
}

/* Returns the code of a request that is done, after its class has seen it. */
int request_code(struct request *r);
/* Waits for a request that no program has seen, and frees it. So a blocking call can be its non-blocking form. */
int request_await(struct request *r, MPI_Status *status);
/* Returns the code of a receive or a probe that has ended, and fills in its status. */
int receive_result(const struct core_request *r, const struct comm *comm, MPI_Status *status);

/* A generalized request has the program fill in its status, and free its state. */
extern const struct request_class generalized_class;
int generalized_query(struct request *r, MPI_Status *status);
int generalized_free(struct request *r);

#endif
