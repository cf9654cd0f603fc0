/* A collective has one function that checks and describes its arguments, which serves all three of its forms. */
#ifndef COLLECTIVE_H
#define COLLECTIVE_H

enum form { BLOCKING, NONBLOCKING, PERSISTENT };

struct collective {
	struct core_collective core;
	struct comm *comm;
	enum form form;
	/* A persistent one holds its datatypes, and has a communicator of its own in the core. */
	struct datatype **held;
	int holds, channel;
};

/* Runs, begins or keeps a collective, unless code says that its description has failed. It takes what call owns. */
int collective_perform(struct collective *call, int code, MPI_Request *request);

/* The body of a PMPI_ function, which has a parameter comm. The description refers to the collective as call. */
#define COLLECTIVE(which, request, description) \
	COMM(c, comm); \
	struct collective described = {.core.comm = c->id, .comm = c, .form = which}, *call = &described; \
	return RAISE(c, collective_perform(call, description, request))

#define RUN(description) COLLECTIVE(BLOCKING, NULL, description)
#define BEGIN(description) COLLECTIVE(NONBLOCKING, request, description)
/* No hint is known. */
#define KEEP(description) \
	(void)info; \
	COLLECTIVE(PERSISTENT, request, description)

/* Where a buffer's blocks are: the arguments of a collective, of which those that it lacks are zero. */
struct blocks {
	const void *address;
	/* Each has count elements, and they follow each other, unless they are all the same one. */
	int count;
	bool same;
	/* Or each has its own count and displacement, which is in bytes if it has its own type too. */
	bool varying, typed;
	const int *counts, *displacements;
	const MPI_Aint *wide_displacements;
	MPI_Datatype type;
	const MPI_Datatype *types;
};

#define EQUAL(buffer, n, datatype) (&(struct blocks){.address = buffer, .count = n, .type = datatype})
#define VARYING(buffer, ns, displs, datatype) \
	(&(struct blocks){.address = buffer, .varying = true, .counts = ns, .displacements = displs, .type = datatype})
#define TYPED(buffer, ns, field, displs, datatypes) \
	(&(struct blocks){.address = buffer, .varying = true, .typed = true, .counts = ns, .field = displs, .types = datatypes})

void collective_hold(struct collective *call, struct datatype *type);

/* buffer_describe, for a buffer of a collective. */
static inline int describe_buffer(struct collective *call, struct core_buffer *buffer, const void *address, MPI_Count count, struct datatype *type)
{
	TRY(buffer_describe(buffer, address, count, type));
	if (UNLIKELY(call->form == PERSISTENT))
		collective_hold(call, type);
	return MPI_SUCCESS;
}

/* Describes n blocks: one by one if they vary, and otherwise as a whole. */
int describe_blocks(struct collective *call, struct core_side *side, const struct blocks *blocks, int n);
/* Always describes them one by one. */
int describe_each_block(struct collective *call, struct core_side *side, const struct blocks *blocks, int n);

/* What a rank does in a collective with a root. That of an intracommunicator does both. */
enum { ROLE_ROOT = 1, ROLE_MEMBER = 2 };
int describe_root(struct collective *call, int root, int *role);

/* Notes whether a buffer is MPI_IN_PLACE. Where that is not allowed, describing the buffer will refuse it. */
static inline bool take_in_place(struct collective *call, const void *buffer, bool allowed)
{
	return call->core.in_place = buffer == MPI_IN_PLACE && allowed && !call->comm->remote;
}

#endif
