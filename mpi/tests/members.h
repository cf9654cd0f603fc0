/* What the tests of groups and communicators share. They name processes by their ranks in MPI_COMM_WORLD. */
#include "check.h"

#define LIST(...) (int)(sizeof((int[]){__VA_ARGS__}) / sizeof(int)), (int[]){__VA_ARGS__}
enum { MOST = 8 };

static inline MPI_Group group_with(int n, const int *ranks)
{
	MPI_Group all, group;
	OK(MPI_Comm_group(MPI_COMM_WORLD, &all));
	OK(MPI_Group_incl(all, n, ranks, &group));
	OK(MPI_Group_free(&all));
	return group;
}

/* Frees the group. */
static inline int group_is(MPI_Group group, int n, const int *ranks)
{
	MPI_Group want = group_with(n, ranks);
	int result;
	OK(MPI_Group_compare(group, want, &result));
	OK(MPI_Group_free(&group));
	OK(MPI_Group_free(&want));
	return result == MPI_IDENT;
}

/* Checks that the ranks which a message can name are these, and exchanges one with each. */
static inline int reaches(MPI_Comm comm, int n, const int *ranks)
{
	MPI_Group group;
	MPI_Request sends[MOST];
	int inter, right = 1;
	OK(MPI_Comm_test_inter(comm, &inter));
	OK(inter ? MPI_Comm_remote_group(comm, &group) : MPI_Comm_group(comm, &group));
	if (!group_is(group, n, ranks))
		return 0;
	for (int peer = 0; peer < n; peer++)
		OK(MPI_Isend(&rank, 1, MPI_INT, peer, 0, comm, &sends[peer]));
	for (int peer = 0; peer < n; peer++) {
		int sender;
		MPI_Status status;
		OK(MPI_Recv(&sender, 1, MPI_INT, peer, 0, comm, &status));
		right &= sender == ranks[peer] && status.MPI_SOURCE == peer;
	}
	for (int peer = 0; peer < n; peer++)
		OK(MPI_Wait(&sends[peer], MPI_STATUS_IGNORE));
	return right;
}

/* Frees the communicator. */
static inline int comm_is(MPI_Comm comm, int n, const int *ranks)
{
	int right = reaches(comm, n, ranks);
	OK(MPI_Comm_free(&comm));
	return right && comm == MPI_COMM_NULL;
}
