/* The arguments of sends and receives. */
#ifndef MESSAGE_H
#define MESSAGE_H

#include "request.h"

/* Checks a rank and a tag, and puts them in the core's terms. */
static inline int address_message(struct core_request *r, enum core_verb verb, const struct comm *c, int rank, int tag)
{
	bool receives = verb == CORE_RECV;
	if ((unsigned)rank < (unsigned)c->peers)
		r->rank = c->peer_base + rank;
	else if (rank == MPI_PROC_NULL)
		r->rank = CORE_PROC_NULL;
	else if (rank == MPI_ANY_SOURCE && receives)
		r->rank = CORE_ANY_SOURCE;
	else
		return REFUSE(MPI_ERR_RANK, "the %s %d is not between 0 and %d", receives ? "source" : "destination", rank, c->peers - 1);
	if (UNLIKELY(tag < 0) && !(receives && tag == MPI_ANY_TAG))
		return REFUSE(MPI_ERR_TAG, "the tag is %d", tag);
	r->tag = tag < 0 ? CORE_ANY_TAG : tag;
	r->verb = verb;
	r->comm = c->id;
	r->done = false;
	return MPI_SUCCESS;
}

static inline int describe_message(struct core_request *r, enum core_verb verb, const void *buf, int count, MPI_Datatype datatype, int rank, int tag,
				   const struct comm *c)
{
	TRY(buffer_describe(&r->buffer, buf, count, datatype_of(datatype)));
	return address_message(r, verb, c, rank, tag);
}

/* Begins the send or the receive that r->core describes, or adds it to the batch. */
void post(struct request *r);
/* Precedes a wait or a test. */
void batch_awaited(void);

/* Sends a copy from the attached buffer. */
int buffered_send(const struct core_request *message, struct comm *c);

#endif
