/* The calls that make communicators. One that fails gives MPI_COMM_NULL. */
#include "front.h"

static int clear(MPI_Comm *newcomm)
{
	TRY(NOT_NULL(newcomm));
	*newcomm = MPI_COMM_NULL;
	return MPI_SUCCESS;
}

/* Gives a duplicate what its original has. After an error the duplicate is gone. */
static int inherit(struct comm *from, struct comm *to)
{
	topology_copy(from, to);
	int code = comm_copy_attributes(from, to);
	if (code != MPI_SUCCESS)
		drop(to);
	return code;
}

static int duplicate(struct comm *c, MPI_Info info, MPI_Comm *newcomm)
{
	TRY(clear(newcomm));
	TRY(hints_check(info));
	struct core_comm made;
	TRY(from_core(core_comm_dup(c->id, &made)));
	struct comm *copy = comm_adopt(&made, c);
	TRY(inherit(c, copy));
	*newcomm = copy->object.handle;
	return MPI_SUCCESS;
}

int PMPI_Comm_dup(MPI_Comm comm, MPI_Comm *newcomm)
{
	COMM(c, comm);
	return RAISE(c, duplicate(c, MPI_INFO_NULL, newcomm));
}

int PMPI_Comm_dup_with_info(MPI_Comm comm, MPI_Info info, MPI_Comm *newcomm)
{
	COMM(c, comm);
	return RAISE(c, duplicate(c, info, newcomm));
}

static int begin_duplicate(struct comm *c, MPI_Info info, MPI_Comm *newcomm, MPI_Request *request)
{
	TRY(clear(newcomm));
	TRY(NOT_NULL(request));
	TRY(hints_check(info));
	struct comm *copy = comm_unfinished(c);
	TRY(inherit(c, copy));
	*request = comm_begin(core_comm_idup, c, copy, newcomm);
	return MPI_SUCCESS;
}

int PMPI_Comm_idup(MPI_Comm comm, MPI_Comm *newcomm, MPI_Request *request)
{
	COMM(c, comm);
	return RAISE(c, begin_duplicate(c, MPI_INFO_NULL, newcomm, request));
}

int PMPI_Comm_idup_with_info(MPI_Comm comm, MPI_Info info, MPI_Comm *newcomm, MPI_Request *request)
{
	COMM(c, comm);
	return RAISE(c, begin_duplicate(c, info, newcomm, request));
}

int comm_split(struct comm *parent, int color, int key, MPI_Comm *newcomm)
{
	struct core_comm made;
	int error = core_comm_split(parent->id, color, key, &made);
	comm_give(&made, parent, newcomm);
	return from_core(error);
}

int PMPI_Comm_split(MPI_Comm comm, int color, int key, MPI_Comm *newcomm)
{
	COMM(c, comm);
	CHECK(c, clear(newcomm));
	if (color < 0 && color != MPI_UNDEFINED)
		return RAISE(c, REFUSE(MPI_ERR_ARG, "the color is %d", color));
	return RAISE(c, comm_split(c, color, key, newcomm));
}

/* Binaries that were built with Open MPI or MPICH may use the types that those add. Open MPI's go from a hardware thread up
 * to the cluster, and no process is known to share less than a host. MPICH's is for neighbourhoods, of which none is known. */
static int color_of_vendor_type(const struct comm *c, int split_type, int host, int *color)
{
	enum { OPENMPI_HWTHREAD = 1, OPENMPI_HOST = 9, OPENMPI_CLUSTER = 11, MPICH_NEIGHBORHOOD = 4 };
	if (FACE_OPENMPI && split_type >= OPENMPI_HWTHREAD && split_type <= OPENMPI_CLUSTER)
		*color = split_type < OPENMPI_HOST ? c->local_base + c->rank : split_type < OPENMPI_CLUSTER ? host : 0;
	else if (split_type == MPICH_NEIGHBORHOOD)
		*color = MPI_UNDEFINED;
	else
		return REFUSE(MPI_ERR_ARG, "%d is no type of split", split_type);
	return MPI_SUCCESS;
}

/* A host is the only resource that is known. */
static int color_of_type(struct comm *c, int split_type, MPI_Info info, int *color)
{
	char resource[32];
	bool one_host;
	int host = core_comm_host(c->id, &one_host);
	switch (split_type) {
	case MPI_COMM_TYPE_SHARED:
		*color = host;
		return MPI_SUCCESS;
	case MPI_COMM_TYPE_HW_GUIDED:
		*color = hints_get(info, "mpi_hw_resource_type", resource, sizeof resource) && !strcmp(resource, "mpi_shared_memory") ? host : MPI_UNDEFINED;
		return MPI_SUCCESS;
	case MPI_COMM_TYPE_HW_UNGUIDED: /* which must give a strict subset */
		*color = one_host ? MPI_UNDEFINED : host;
		return MPI_SUCCESS;
	case MPI_UNDEFINED:
		*color = MPI_UNDEFINED;
		return MPI_SUCCESS;
	}
	return color_of_vendor_type(c, split_type, host, color);
}

int PMPI_Comm_split_type(MPI_Comm comm, int split_type, int key, MPI_Info info, MPI_Comm *newcomm)
{
	COMM(c, comm);
	CHECK(c, clear(newcomm));
	CHECK(c, hints_check(info));
	int color = MPI_UNDEFINED;
	CHECK(c, color_of_type(c, split_type, info, &color));
	return RAISE(c, comm_split(c, color, key, newcomm));
}

static int check_subgroup(const struct comm *c, const struct group *g)
{
	return group_overlap(g, c->group) == g->size ? MPI_SUCCESS : REFUSE(MPI_ERR_GROUP, "the group has a process that is not in the communicator");
}

/* The ranks of an intracommunicator may give several groups, which have no process in common. */
int PMPI_Comm_create(MPI_Comm comm, MPI_Group group, MPI_Comm *newcomm)
{
	COMM(c, comm);
	CHECK(c, clear(newcomm));
	GROUP(c, g, group);
	CHECK(c, check_subgroup(c, g));
	int color = g->rank == MPI_UNDEFINED ? MPI_UNDEFINED : c->remote ? 0 : g->members[0];
	return RAISE(c, comm_split(c, color, g->rank, newcomm));
}

static int check_creation_tag(int tag) { return tag >= 0 ? MPI_SUCCESS : REFUSE(MPI_ERR_TAG, "the tag is %d", tag); }

int PMPI_Comm_create_group(MPI_Comm comm, MPI_Group group, int tag, MPI_Comm *newcomm)
{
	COMM(c, comm);
	CHECK(c, clear(newcomm));
	CHECK(c, comm_check_intra(c));
	GROUP(c, g, group);
	CHECK(c, check_subgroup(c, g));
	CHECK(c, check_creation_tag(tag));
	if (g->rank == MPI_UNDEFINED)
		return MPI_SUCCESS;
	struct core_comm made;
	CHECK(c, from_core(core_comm_create_group(c->id, g->members, g->size, tag, &made)));
	comm_give(&made, c, newcomm);
	return MPI_SUCCESS;
}

int PMPI_Intercomm_create(MPI_Comm local_comm, int local_leader, MPI_Comm peer_comm, int remote_leader, int tag, MPI_Comm *newintercomm)
{
	COMM(c, local_comm);
	CHECK(c, clear(newintercomm));
	CHECK(c, comm_check_intra(c));
	CHECK(c, group_check_rank(c->group, local_leader));
	struct comm *peer = c;
	if (c->rank == local_leader) {
		CHECK(c, comm_check(peer = comm_of(peer_comm)));
		CHECK(c, group_check_rank(peer->remote ? peer->remote : peer->group, remote_leader));
		CHECK(c, check_creation_tag(tag));
		remote_leader += peer->peer_base;
	}
	struct core_comm made;
	CHECK(c, from_core(core_comm_connect(c->id, local_leader, peer->id, remote_leader, tag, &made)));
	comm_give(&made, c, newintercomm);
	return MPI_SUCCESS;
}

int PMPI_Intercomm_merge(MPI_Comm intercomm, int high, MPI_Comm *newintracomm)
{
	COMM(c, intercomm);
	CHECK(c, clear(newintracomm));
	CHECK(c, comm_check_inter(c));
	struct core_comm made;
	CHECK(c, from_core(core_comm_merge(c->id, high, &made)));
	comm_give(&made, c, newintracomm);
	return MPI_SUCCESS;
}

/* A call with no parent gives its errors to the handler that the new communicator would have had. */
#define ORPHAN(name, handler) \
	struct comm name = {.object = {.handle = MPI_COMM_NULL, .predefined = true}}; \
	CHECK(NULL, errhandler_for(KIND_COMM, handler, &name.errhandler))

static int check_orphan(const struct group *g, const char *stringtag, MPI_Info info, MPI_Comm *newcomm)
{
	TRY(clear(newcomm));
	TRY(group_check(g));
	TRY(hints_check(info));
	TRY(NOT_NULL(stringtag));
	if (strnlen(stringtag, MPI_MAX_STRINGTAG_LEN + 1) > MPI_MAX_STRINGTAG_LEN)
		return REFUSE(MPI_ERR_ARG, "the tag is longer than %d characters", MPI_MAX_STRINGTAG_LEN);
	if (g->size > 0 && g->rank == MPI_UNDEFINED)
		return REFUSE(MPI_ERR_GROUP, "this process is not in the group");
	return stage == STAGE_FINALIZED ? comm_refusal() : MPI_SUCCESS;
}

int PMPI_Comm_create_from_group(MPI_Group group, const char *stringtag, MPI_Info info, MPI_Errhandler errhandler, MPI_Comm *newcomm)
{
	ORPHAN(orphan, errhandler);
	struct group *g = group_of(group);
	CHECK(&orphan, check_orphan(g, stringtag, info, newcomm));
	if (g->size == 0)
		return MPI_SUCCESS;
	struct core_comm made;
	CHECK(&orphan, from_core(core_comm_from_group(g->members, g->size, (char *)stringtag, &made)));
	comm_give(&made, &orphan, newcomm);
	return MPI_SUCCESS;
}

int PMPI_Intercomm_create_from_groups(MPI_Group local_group, int local_leader, MPI_Group remote_group, int remote_leader, const char *stringtag,
				      MPI_Info info, MPI_Errhandler errhandler, MPI_Comm *newintercomm)
{
	ORPHAN(orphan, errhandler);
	struct group *g = group_of(local_group), *remote = group_of(remote_group);
	CHECK(&orphan, check_orphan(g, stringtag, info, newintercomm));
	if (g->size == 0)
		return MPI_SUCCESS;
	CHECK(&orphan, group_check_rank(g, local_leader));
	if (g->rank == local_leader) {
		CHECK(&orphan, group_check(remote));
		CHECK(&orphan, group_check_rank(remote, remote_leader));
		remote_leader = remote->members[remote_leader];
	}
	struct core_comm made;
	CHECK(&orphan, from_core(core_comm_connect_groups(g->members, g->size, local_leader, remote_leader, (char *)stringtag, &made)));
	comm_give(&made, &orphan, newintercomm);
	return MPI_SUCCESS;
}
