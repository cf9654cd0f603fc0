/* The life of a communicator, and what can be asked of one. */
#include "front.h"

struct comm world, self;

int comm_refusal(void)
{
	if (stage == STAGE_FINALIZED)
		return REFUSE(MPI_ERR_OTHER, "MPI_Finalize has been called");
	return REFUSE(MPI_ERR_COMM, stage == STAGE_NEW ? "MPI_Init has not been called" : "the communicator is null, freed or no communicator");
}

static void destroy_group(void *group) { object_delete(KIND_GROUP, group); }

static struct group *group_of_members(const int *members, int size, int rank)
{
	struct group *group = object_new(KIND_GROUP, sizeof *group + size * sizeof(int), destroy_group);
	group->size = size;
	group->rank = rank;
	memcpy(group->members, members, size * sizeof(int));
	return group;
}

static void describe(struct comm *c, const struct core_comm *made, struct errhandler *handler)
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
	c->group = group_of_members(members + c->local_base, c->size, c->rank);
	c->remote = made->boundary ? group_of_members(members + c->peer_base, c->peers, MPI_UNDEFINED) : NULL;
	c->errhandler = hold(handler);
	free(members);
}

void comm_open_predefined(const struct core_job *job)
{
	describe(&world, &job->world, &errors_are_fatal);
	describe(&self, &job->self, &errors_are_fatal);
	strcpy(world.name, "MPI_COMM_WORLD");
	strcpy(self.name, "MPI_COMM_SELF");
	object_define(KIND_COMM, MPI_COMM_WORLD, &world.object);
	object_define(KIND_COMM, MPI_COMM_SELF, &self.object);
}

static void destroy(void *object)
{
	struct comm *c = object;
	core_comm_free(c->id);
	drop(c->group);
	drop(c->remote);
	drop(c->errhandler);
	drop(c->topology);
	object_delete(KIND_COMM, object);
}

struct comm *comm_adopt(const struct core_comm *made, struct comm *parent)
{
	struct comm *c = object_new(KIND_COMM, sizeof *c, destroy);
	describe(c, made, parent->errhandler);
	return c;
}

int PMPI_Comm_rank(MPI_Comm comm, int *rank)
{
	COMM(c, comm);
	CHECK(c, NOT_NULL(rank));
	*rank = c->rank;
	return MPI_SUCCESS;
}

int PMPI_Comm_size(MPI_Comm comm, int *size)
{
	COMM(c, comm);
	CHECK(c, NOT_NULL(size));
	*size = c->size;
	return MPI_SUCCESS;
}
