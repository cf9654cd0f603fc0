/* The calls of ULFM, before and after the death of rank 3. */
#include "members.h"
#include <signal.h>

/* Without these, mpi4py silently uses stand-ins that know nothing of failures. */
#if defined(OPEN_MPI) && !(OMPI_HAVE_MPI_EXT_FTMPI && OMPI_HAVE_MPIX_COMM_ACK_FAILED && OMPI_HAVE_MPIX_COMM_GET_FAILED && OMPI_HAVE_MPIX_COMM_ISHRINK)
#error "mpi-ext.h does not announce all of ULFM"
#endif

static void agreeing(MPI_Comm inter)
{
	int flag = ~(1 << rank), later = rank ? -1 : 5;
	MPI_Request requests[2];
	OK(MPIX_Comm_agree(MPI_COMM_WORLD, &flag));
	EQUAL(flag, ~15);
	flag = ~(1 << rank);
	OK(MPIX_Comm_iagree(inter, &flag, &requests[0]));
	OK(MPIX_Comm_iagree(inter, &later, &requests[1]));
	OK(MPI_Wait(&requests[1], MPI_STATUS_IGNORE));
	OK(MPI_Wait(&requests[0], MPI_STATUS_IGNORE));
	EQUAL(flag, rank < 2 ? ~12 : ~3);
	EQUAL(later, rank < 2 ? -1 : 5);
}

static void revoking(MPI_Comm inter)
{
	MPI_Comm c, made;
	MPI_Request request;
	int flag;
	OK(MPI_Comm_dup(inter, &c));
	OK(MPIX_Comm_is_revoked(c, &flag));
	EQUAL(flag, 0);
	OK(MPIX_Comm_agree(c, &flag));
	if (rank == 2)
		OK(MPIX_Comm_revoke(c));
	while (!flag)
		OK(MPIX_Comm_is_revoked(c, &flag));
	FAILS(MPI_Recv(NULL, 0, MPI_INT, 0, 0, c, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
	FAILS(MPI_Recv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, c, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
	FAILS(MPI_Send(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, c), MPIX_ERR_REVOKED);
	OK(MPI_Isend(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, c, &request));
	FAILS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
	FAILS(MPI_Intercomm_merge(c, 0, &made), MPIX_ERR_REVOKED);
	TRUE(made == MPI_COMM_NULL);
	OK(MPI_Comm_idup(c, &made, &request));
	FAILS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
	OK(MPI_Comm_free(&made));
	OK(MPIX_Comm_shrink(c, &made));
	TRUE(rank < 2 ? comm_is(made, LIST(2, 3)) : comm_is(made, LIST(0, 1)));
	OK(MPI_Comm_free(&c));
}

static void mistakes(void)
{
	int n;
	MPI_Comm c;
	FAILS(MPIX_Comm_revoke(MPI_COMM_NULL), MPI_ERR_COMM);
	FAILS(MPIX_Comm_agree(MPI_COMM_WORLD, NULL), MPI_ERR_ARG);
	FAILS(MPIX_Comm_iagree(MPI_COMM_WORLD, &n, NULL), MPI_ERR_ARG);
	FAILS(MPIX_Comm_shrink(MPI_COMM_WORLD, NULL), MPI_ERR_ARG);
	FAILS(MPIX_Comm_ishrink(MPI_COMM_WORLD, &c, NULL), MPI_ERR_ARG);
	FAILS(MPIX_Comm_ack_failed(MPI_COMM_WORLD, -1, &n), MPI_ERR_ARG);
	FAILS(MPIX_Comm_get_failed(MPI_COMM_WORLD, NULL), MPI_ERR_ARG);
}

/* The victim goes once every rank has said that it needs nothing more of it. */
static void lose_rank_3(void)
{
	MPI_Group failed;
	OK(MPIX_Comm_get_failed(MPI_COMM_WORLD, &failed));
	TRUE(failed == MPI_GROUP_EMPTY);
	if (rank == 3) {
		for (int peer = 0; peer < 3; peer++)
			OK(MPI_Recv(NULL, 0, MPI_INT, peer, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
		raise(SIGKILL);
	}
	OK(MPI_Send(NULL, 0, MPI_INT, 3, 1, MPI_COMM_WORLD));
	FAILS(MPI_Recv(NULL, 0, MPI_INT, 3, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
}

/* A wildcard exchange is pending like any wildcard receive. Its message is sent only after the acknowledgement. */
static void exchanging(MPI_Comm c)
{
	MPI_Request request;
	MPI_Status status;
	int got = -1, index;
	OK(MPI_Isendrecv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, &got, 1, MPI_INT, MPI_ANY_SOURCE, 0, c, &request));
	FAILS(MPI_Wait(&request, &status), MPIX_ERR_PROC_FAILED_PENDING);
	OK(MPIX_Comm_failure_ack(c));
	OK(MPI_Send(&rank, 1, MPI_INT, rank, 0, c));
	OK(MPI_Waitany(1, &request, &index, &status));
	TRUE(index == 0 && got == rank && status.MPI_SOURCE == rank);
}

/* No request outlasts the call, since the program may then reuse its buffer. */
static void disconnecting(MPI_Comm c)
{
	MPI_Request request;
	int flag;
	OK(MPI_Irecv(NULL, 0, MPI_INT, rank, 0, c, &request));
	OK(MPI_Comm_disconnect(&c));
	FAILS(MPI_Test(&request, &flag, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
}

static void acknowledging(void)
{
	MPI_Group g;
	int flag = ~(1 << rank), n;
	OK(MPIX_Comm_get_failed(MPI_COMM_WORLD, &g));
	TRUE(group_is(g, LIST(3)));
	OK(MPIX_Comm_failure_get_acked(MPI_COMM_WORLD, &g));
	TRUE(g == MPI_GROUP_EMPTY);
	FAILS(MPIX_Comm_agree(MPI_COMM_WORLD, &flag), MPIX_ERR_PROC_FAILED);
	EQUAL(flag, ~7);
	if (rank == 0)
		OK(MPIX_Comm_failure_ack(MPI_COMM_WORLD));
	OK(MPIX_Comm_ack_failed(MPI_COMM_WORLD, rank ? size : 0, &n));
	EQUAL(n, 1);
	OK(MPIX_Comm_failure_get_acked(MPI_COMM_WORLD, &g));
	TRUE(group_is(g, LIST(3)));
	OK(MPIX_Comm_agree(MPI_COMM_WORLD, &flag));
}

/* The dead rank is remote to ranks 0 and 1, and local to rank 2. */
static void wildcards(MPI_Comm inter)
{
	MPI_Request request;
	MPI_Status status;
	int flag;
	if (rank == 2) {
		OK(MPI_Irecv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, inter, &request));
		OK(MPI_Test(&request, &flag, &status));
		OK(MPI_Send(NULL, 0, MPI_INT, 1, 2, MPI_COMM_WORLD));
		OK(MPI_Wait(&request, &status));
		EQUAL(status.MPI_SOURCE, 1);
	} else if (rank == 1) {
		FAILS(MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, inter, &status), MPIX_ERR_PROC_FAILED);
		OK(MPI_Recv(NULL, 0, MPI_INT, 2, 2, MPI_COMM_WORLD, &status));
		OK(MPI_Send(NULL, 0, MPI_INT, 0, 0, inter));
	}
}

static void rebuilding(MPI_Comm inter, MPI_Comm lopsided)
{
	MPI_Comm c;
	MPI_Request request;
	MPI_Group all = group_with(LIST(0, 1, 2, 3)), live = group_with(LIST(2, 1, 0));
	FAILS(MPI_Comm_dup(MPI_COMM_WORLD, &c), MPIX_ERR_PROC_FAILED);
	FAILS(MPI_Comm_create_group(MPI_COMM_WORLD, all, 0, &c), MPIX_ERR_PROC_FAILED);
	OK(MPI_Comm_create_group(MPI_COMM_WORLD, live, 0, &c));
	TRUE(comm_is(c, LIST(2, 1, 0)));
	OK(MPIX_Comm_shrink(MPI_COMM_WORLD, &c));
	TRUE(comm_is(c, LIST(0, 1, 2)));
	OK(MPIX_Comm_ishrink(inter, &c, &request));
	OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
	TRUE(rank < 2 ? comm_is(c, LIST(2)) : comm_is(c, LIST(0, 1)));
	OK(MPIX_Comm_shrink(lopsided, &c));
	TRUE(c == MPI_COMM_NULL);
	OK(MPIX_Comm_ishrink(lopsided, &c, &request));
	OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
	TRUE(c == MPI_COMM_NULL);
}

/* The ranks before boundary are one group. */
static MPI_Comm divided_at(int boundary)
{
	MPI_Comm half, inter;
	OK(MPI_Comm_split(MPI_COMM_WORLD, rank < boundary, 0, &half));
	OK(MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, rank < boundary ? boundary : 0, 0, &inter));
	OK(MPI_Comm_free(&half));
	return inter;
}

int main(void)
{
	begin();
	MPI_Comm inter = divided_at(2), lopsided = divided_at(3);
	agreeing(inter);
	revoking(inter);
	mistakes();
	MPI_Comm copy, another;
	OK(MPI_Comm_dup(MPI_COMM_WORLD, &another));
	OK(MPI_Comm_dup(MPI_COMM_WORLD, &copy));
	lose_rank_3();
	exchanging(copy);
	disconnecting(another);
	acknowledging();
	wildcards(inter);
	rebuilding(inter, lopsided);
	OK(MPI_Comm_free(&inter));
	OK(MPI_Comm_free(&lopsided));
	return end();
}
