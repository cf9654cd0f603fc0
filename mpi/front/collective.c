/* What all collectives share: their three forms, their roots and their blocks. */
#include "front.h"
#include "collective.h"
#include "request.h"

void collective_hold(struct collective *call, struct datatype *type)
{
	if (type->object.predefined || (call->holds > 0 && call->held[call->holds - 1] == type))
		return;
	if (!call->held)
		call->held = allocate(call->comm->peers * 2 + call->comm->indegree + call->comm->outdegree + 2, sizeof *call->held);
	call->held[call->holds++] = hold(type);
}

static void release(struct collective *call)
{
	if (!call->core.send.blocks && !call->core.recv.blocks && !call->held)
		return;
	free(call->core.send.blocks);
	free(call->core.recv.blocks);
	free(call->core.send.ranks);
	free(call->core.recv.ranks);
	while (call->holds > 0)
		drop(call->held[--call->holds]);
	free(call->held);
}

/* A program's operator needs its datatype. One that has failed may still be running, so then it keeps that for good. */
static struct datatype *operand_of(const struct collective *call) { return (struct datatype *)call->core.op.type; }

static int finish_once(struct request *r, int code)
{
	if (code == MPI_SUCCESS)
		drop(r->state);
	return code;
}

static const struct request_class nonblocking = {.finish = finish_once};

static int start(struct request *r)
{
	struct collective *call = r->state;
	core_collective_start(&call->core, call->channel, &r->core);
	return MPI_SUCCESS;
}

static int finish_again(struct request *r, int code)
{
	if (code != MPI_SUCCESS)
		hold(operand_of(r->state));
	return code;
}

static void destroy(struct request *r)
{
	struct collective *call = r->state;
	core_comm_free(call->channel);
	release(call);
	free(call);
}

static const struct request_class persistent = {.start = start, .finish = finish_again, .destroy = destroy};

static int begin(struct collective *call, MPI_Request *request)
{
	TRY(NOT_NULL(request));
	struct request *r = request_new(call->comm, &nonblocking);
	r->state = hold(operand_of(call));
	core_collective_start(&call->core, 0, &r->core);
	*request = request_begun(r);
	return MPI_SUCCESS;
}

static int keep(struct collective *call, MPI_Request *request)
{
	TRY(NOT_NULL(request));
	TRY(from_core(core_collective_channel(call->core.comm, &call->channel)));
	struct request *r = request_new(call->comm, &persistent);
	r->state = memcpy(allocate(1, sizeof *call), call, sizeof *call);
	*call = (struct collective){0};
	*request = r->object.handle;
	return MPI_SUCCESS;
}

int collective_perform(struct collective *call, int code, MPI_Request *request)
{
	if (code == MPI_SUCCESS)
		code = call->form == BLOCKING ? from_core(core_collective(&call->core)) : call->form == NONBLOCKING ? begin(call, request) : keep(call, request);
	release(call);
	return code;
}

int describe_root(struct collective *call, int root, int *role)
{
	const struct comm *c = call->comm;
	if (root >= 0 && root < c->peers) {
		call->core.root = c->peer_base + root;
		*role = !c->remote && root == c->rank ? ROLE_ROOT | ROLE_MEMBER : ROLE_MEMBER;
	} else if (c->remote && (root == MPI_ROOT || root == MPI_PROC_NULL)) {
		call->core.root = root == MPI_ROOT ? c->local_base + c->rank : CORE_PROC_NULL;
		*role = root == MPI_ROOT ? ROLE_ROOT : 0;
	} else {
		return REFUSE(MPI_ERR_ROOT, "the root is %d, and there are %d ranks", root, c->peers);
	}
	return MPI_SUCCESS;
}

static const void *displaced(const void *address, MPI_Aint bytes) { return (const void *)((uintptr_t)address + bytes); }

static MPI_Aint displacement_of(const struct blocks *b, int i)
{
	if (!b->varying)
		return b->same ? 0 : (MPI_Aint)i * b->count;
	return b->displacements ? b->displacements[i] : b->wide_displacements[i];
}

int describe_each_block(struct collective *call, struct core_side *side, const struct blocks *b, int n)
{
	if (n > 0 && b->varying && (!b->counts || !(b->displacements || b->wide_displacements) || (b->typed && !b->types)))
		return REFUSE(MPI_ERR_ARG, "an array of counts, displacements or datatypes is NULL");
	side->blocks = allocate(n, sizeof *side->blocks);
	side->n = n;
	side->scattered = true;
	for (int i = 0; i < n; i++) {
		int count = b->varying ? b->counts[i] : b->count;
		if (count == 0 && b->typed) /* programs leave the datatype null */
			continue;
		struct datatype *type = datatype_of(b->typed ? b->types[i] : b->type);
		MPI_Aint unit = b->address == MPI_IN_PLACE || !type ? 0 : b->typed ? 1 : type->extent;
		TRY(describe_buffer(call, &side->blocks[i], displaced(b->address, displacement_of(b, i) * unit), count, type));
	}
	return MPI_SUCCESS;
}

/* Blocks that follow each other are one buffer, so that a run of them can move in one piece. */
static int join_blocks(struct core_side *side, const struct blocks *b)
{
	MPI_Aint first = 0, total = 0;
	for (int i = 0; i < side->n; i++) {
		if (total == 0)
			first = b->displacements[i];
		else if (b->counts[i] > 0 && b->displacements[i] != first + total)
			return MPI_SUCCESS;
		total += b->counts[i];
	}
	struct datatype *type = datatype_of(b->type);
	side->scattered = false;
	return buffer_describe(&side->whole, displaced(b->address, first * type->extent), total, type);
}

int describe_blocks(struct collective *call, struct core_side *side, const struct blocks *b, int n)
{
	if (!b->varying)
		return describe_buffer(call, &side->whole, b->address, b->count < 0 ? b->count : (MPI_Count)b->count * n, datatype_of(b->type));
	TRY(describe_each_block(call, side, b, n));
	return b->typed ? MPI_SUCCESS : join_blocks(side, b);
}
