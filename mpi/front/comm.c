/* The life of a communicator. */
#include "front.h"
#include "request.h"

struct comm world, self;
int own_member;

int comm_refusal(void)
{
	if (stage == STAGE_FINALIZED)
		return REFUSE(MPI_ERR_OTHER, "MPI_Finalize has been called");
	return REFUSE(MPI_ERR_COMM, stage == STAGE_NEW ? "MPI_Init has not been called" : "the communicator is null, freed or no communicator");
}

int comm_check_intra(const struct comm *c) { return c->remote ? REFUSE(MPI_ERR_COMM, "the communicator is an intercommunicator") : MPI_SUCCESS; }

int comm_check_inter(const struct comm *c) { return c->remote ? MPI_SUCCESS : REFUSE(MPI_ERR_COMM, "the communicator is no intercommunicator"); }

static void describe(struct comm *c, const struct core_comm *made)
{
	int *members = allocate(made->size, sizeof *members);
	core_comm_members(made->id, members);
	bool first = made->rank < made->boundary;
	c->id = made->id;
	c->local_base = first ? 0 : made->boundary;
	c->peer_base = first ? made->boundary : 0;
	c->rank = made->rank - c->local_base;
	c->size = first ? made->boundary : made->size - made->boundary;
	c->peers = made->boundary ? made->size - c->size : c->size;
	c->group = group_new(members + c->local_base, c->size);
	c->remote = made->boundary ? group_new(members + c->peer_base, c->peers) : NULL;
	free(members);
}

static void define(struct comm *c, MPI_Comm handle, const char *name, const struct core_comm *made)
{
	describe(c, made);
	c->errhandler = &errors_are_fatal;
	strcpy(c->name, name);
	object_define(KIND_COMM, handle, &c->object);
}

void comm_open_predefined(const struct core_job *job)
{
	core_comm_members(job->self.id, &own_member);
	define(&world, MPI_COMM_WORLD, "MPI_COMM_WORLD", &job->world);
	define(&self, MPI_COMM_SELF, "MPI_COMM_SELF", &job->self);
}

/* Undoes describe. */
static void release(struct comm *c)
{
	if (c->id)
		core_comm_free(c->id);
	drop(c->group);
	drop(c->remote);
}

static void destroy(void *object)
{
	struct comm *c = object;
	release(c);
	drop(c->errhandler);
	drop(c->topology);
	object_delete(KIND_COMM, object);
}

void comm_note_handler(struct comm *c)
{
	lock();
	bool fatal = c->errhandler == &errors_are_fatal || c->errhandler == &errors_abort;
	unlock();
	if (c->id)
		core_comm_set_fatal(c->id, fatal);
}

static struct comm *comm_new(struct comm *parent)
{
	struct comm *c = object_new(KIND_COMM, sizeof *c, destroy);
	c->errhandler = errhandler_hold(&parent->errhandler);
	return c;
}

struct comm *comm_give(const struct core_comm *made, struct comm *parent, MPI_Comm *handle)
{
	struct comm *c = made->id ? comm_new(parent) : NULL;
	if (c) {
		describe(c, made);
		comm_note_handler(c);
	}
	*handle = c ? c->object.handle : MPI_COMM_NULL;
	return c;
}

struct comm *comm_adopt(const struct core_comm *made, struct comm *parent) { return comm_give(made, parent, &(MPI_Comm){0}); }

struct comm *comm_unfinished(struct comm *parent)
{
	struct comm *c = comm_new(parent);
	c->rank = parent->rank;
	c->size = parent->size;
	c->peers = parent->peers;
	c->group = hold(parent->group);
	c->remote = hold(parent->remote);
	return c;
}

/* The state of a request that makes a communicator. */
struct making {
	struct core_comm made;
	struct comm *comm;
	MPI_Comm *handle;
};

/* After an error the program keeps the handle, on which every operation fails, and may free it. */
static int finish_making(struct request *r, int code)
{
	struct making *m = r->state;
	if (code == MPI_SUCCESS && m->made.id) {
		release(m->comm);
		describe(m->comm, &m->made);
		comm_note_handler(m->comm);
	} else if (code == MPI_SUCCESS && !m->comm->freed) {
		*m->handle = MPI_COMM_NULL;
		drop(m->comm);
	}
	return code;
}

static void destroy_making(struct request *r)
{
	drop(((struct making *)r->state)->comm);
	free(r->state);
}

MPI_Request comm_begin(comm_beginning *begin, struct comm *parent, struct comm *unfinished, MPI_Comm *handle)
{
	static const struct request_class class = {.finish = finish_making, .destroy = destroy_making};
	struct request *r = request_new(parent, &class);
	struct making *m = r->state = allocate(1, sizeof *m);
	*m = (struct making){.comm = hold(unfinished), .handle = handle};
	begin(&r->core, parent->id, &m->made);
	unfinished->id = m->made.id;
	*handle = unfinished->object.handle;
	return request_begun(r);
}

int comm_begin_free(struct comm *c)
{
	if (c->object.predefined || c->freed)
		return REFUSE(MPI_ERR_COMM, c->freed ? "the communicator has been freed" : "a predefined communicator cannot be freed");
	TRY(comm_delete_attributes(c));
	c->freed = true;
	spawn_forget(c);
	return MPI_SUCCESS;
}

/* Requests hold the communicator, so the core's lasts until they have gone too. */
int PMPI_Comm_free(MPI_Comm *comm)
{
	CHECK(NULL, NOT_NULL(comm));
	COMM(c, *comm);
	CHECK(c, comm_begin_free(c));
	*comm = MPI_COMM_NULL;
	drop(c);
	return MPI_SUCCESS;
}
