/* What can be asked of a communicator, and its name and hints. */
#include "front.h"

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

/* The program gets a copy, so that no mistake with its handle can take the communicator's away. */
int group_give(const struct group *g, MPI_Group *group)
{
	TRY(NOT_NULL(group));
	*group = group_new(g->members, g->size)->object.handle;
	return MPI_SUCCESS;
}

int PMPI_Comm_group(MPI_Comm comm, MPI_Group *group)
{
	COMM(c, comm);
	return RAISE(c, group_give(c->group, group));
}

int PMPI_Comm_test_inter(MPI_Comm comm, int *flag)
{
	COMM(c, comm);
	CHECK(c, NOT_NULL(flag));
	*flag = c->remote != NULL;
	return MPI_SUCCESS;
}

int PMPI_Comm_remote_size(MPI_Comm comm, int *size)
{
	COMM(c, comm);
	CHECK(c, comm_check_inter(c));
	CHECK(c, NOT_NULL(size));
	*size = c->peers;
	return MPI_SUCCESS;
}

int PMPI_Comm_remote_group(MPI_Comm comm, MPI_Group *group)
{
	COMM(c, comm);
	CHECK(c, comm_check_inter(c));
	return RAISE(c, group_give(c->remote, group));
}

static int compare(const struct comm *a, const struct comm *b)
{
	if (a == b)
		return MPI_IDENT;
	if (!a->remote != !b->remote)
		return MPI_UNEQUAL;
	int local = group_compare(a->group, b->group), remote = a->remote ? group_compare(a->remote, b->remote) : MPI_IDENT;
	if (local == MPI_UNEQUAL || remote == MPI_UNEQUAL)
		return MPI_UNEQUAL;
	return local == MPI_IDENT && remote == MPI_IDENT ? MPI_CONGRUENT : MPI_SIMILAR;
}

int PMPI_Comm_compare(MPI_Comm comm1, MPI_Comm comm2, int *result)
{
	COMM(a, comm1);
	COMM(b, comm2);
	CHECK(a, NOT_NULL(result));
	*result = compare(a, b);
	return MPI_SUCCESS;
}

int comm_set_name(struct comm *c, const char *name)
{
	TRY(NOT_NULL(name));
	size_t length = strnlen(name, sizeof c->name - 1);
	lock();
	memcpy(c->name, name, length);
	c->name[length] = 0;
	unlock();
	return MPI_SUCCESS;
}

int comm_get_name(const struct comm *c, char *name, int *resultlen)
{
	TRY(NOT_NULL(name));
	TRY(NOT_NULL(resultlen));
	lock();
	*resultlen = stpcpy(name, c ? c->name : "MPI_COMM_NULL") - name;
	unlock();
	return MPI_SUCCESS;
}

int PMPI_Comm_set_name(MPI_Comm comm, const char *comm_name)
{
	COMM(c, comm);
	return RAISE(c, comm_set_name(c, comm_name));
}

int PMPI_Comm_get_name(MPI_Comm comm, char *comm_name, int *resultlen)
{
	struct comm *c = comm_of(comm);
	if (comm != MPI_COMM_NULL)
		CHECK(NULL, comm_check(c));
	return RAISE(c, comm_get_name(c, comm_name, resultlen));
}

/* No hint changes what a communicator does, and MPI_Comm_get_info is to give only those that do. */
int PMPI_Comm_set_info(MPI_Comm comm, MPI_Info info)
{
	COMM(c, comm);
	return RAISE(c, hints_check(info));
}

int PMPI_Comm_get_info(MPI_Comm comm, MPI_Info *info_used)
{
	COMM(c, comm);
	CHECK(c, NOT_NULL(info_used));
	info_new(info_used);
	return MPI_SUCCESS;
}
