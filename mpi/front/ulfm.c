/* The calls of ULFM: revoke, agree, shrink, and the list of failures. */
#include "front.h"
#include "request.h"
#include <limits.h>

int PMPIX_Comm_revoke(MPI_Comm comm)
{
	COMM(c, comm);
	return RAISE(c, from_core(core_comm_revoke(c->id)));
}

int PMPIX_Comm_is_revoked(MPI_Comm comm, int *flag)
{
	COMM(c, comm);
	CHECK(c, NOT_NULL(flag));
	*flag = core_comm_revoked(c->id);
	return MPI_SUCCESS;
}

int PMPIX_Comm_agree(MPI_Comm comm, int *flag)
{
	COMM(c, comm);
	CHECK(c, NOT_NULL(flag));
	return RAISE(c, from_core(core_comm_agree(c->id, flag)));
}

int PMPIX_Comm_iagree(MPI_Comm comm, int *flag, MPI_Request *request)
{
	static const struct request_class class;
	COMM(c, comm);
	CHECK(c, NOT_NULL(flag));
	CHECK(c, NOT_NULL(request));
	struct request *r = request_new(c, &class);
	core_comm_iagree(&r->core, c->id, flag);
	*request = request_begun(r);
	return MPI_SUCCESS;
}

int PMPIX_Comm_shrink(MPI_Comm comm, MPI_Comm *newcomm)
{
	COMM(c, comm);
	CHECK(c, NOT_NULL(newcomm));
	struct core_comm made;
	int error = core_comm_shrink(c->id, &made);
	comm_give(&made, c, newcomm);
	return RAISE(c, from_core(error));
}

int PMPIX_Comm_ishrink(MPI_Comm comm, MPI_Comm *newcomm, MPI_Request *request)
{
	COMM(c, comm);
	CHECK(c, NOT_NULL(newcomm));
	CHECK(c, NOT_NULL(request));
	*request = comm_begin(core_comm_ishrink, c, comm_unfinished(c), newcomm);
	return MPI_SUCCESS;
}

/* Gives the first failures, and at most so many. */
int comm_give_failed(const struct comm *c, int most, MPI_Group *failed)
{
	TRY(NOT_NULL(failed));
	int *members = allocate(c->size + c->peers, sizeof *members);
	int count = core_comm_failed(c->id, members);
	*failed = group_new(members, count < most ? count : most)->object.handle;
	free(members);
	return MPI_SUCCESS;
}

int PMPIX_Comm_get_failed(MPI_Comm comm, MPI_Group *failed)
{
	COMM(c, comm);
	return RAISE(c, comm_give_failed(c, INT_MAX, failed));
}

int PMPIX_Comm_ack_failed(MPI_Comm comm, int num_to_ack, int *num_acked)
{
	COMM(c, comm);
	CHECK(c, num_to_ack < 0 ? REFUSE(MPI_ERR_ARG, "num_to_ack is %d", num_to_ack) : NOT_NULL(num_acked));
	*num_acked = core_comm_acknowledge(c->id, num_to_ack);
	return MPI_SUCCESS;
}

int PMPIX_Comm_failure_ack(MPI_Comm comm)
{
	COMM(c, comm);
	core_comm_acknowledge(c->id, INT_MAX);
	return MPI_SUCCESS;
}

int PMPIX_Comm_failure_get_acked(MPI_Comm comm, MPI_Group *failed)
{
	COMM(c, comm);
	return RAISE(c, comm_give_failed(c, core_comm_acknowledge(c->id, 0), failed));
}
