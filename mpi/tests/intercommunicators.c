/* Intercommunicators, between the even ranks and the odd. ranks: 5 */
#include "members.h"

static int odd;

static int is_whole(MPI_Comm c) { return odd ? comm_is(c, LIST(0, 2, 4)) : comm_is(c, LIST(1, 3)); }

static void describing(MPI_Comm inter, MPI_Comm half)
{
	MPI_Group g;
	int n;
	OK(MPI_Comm_rank(inter, &n));
	EQUAL(n, rank / 2);
	OK(MPI_Comm_size(inter, &n));
	EQUAL(n, 3 - odd);
	OK(MPI_Comm_remote_size(inter, &n));
	EQUAL(n, 2 + odd);
	OK(MPI_Comm_group(inter, &g));
	TRUE(odd ? group_is(g, LIST(1, 3)) : group_is(g, LIST(0, 2, 4)));
	OK(MPI_Comm_compare(inter, half, &n));
	EQUAL(n, MPI_UNEQUAL);
}

static void deriving(MPI_Comm inter)
{
	MPI_Comm c;
	MPI_Request request;
	int result;
	OK(MPI_Comm_dup(inter, &c));
	OK(MPI_Comm_compare(inter, c, &result));
	EQUAL(result, MPI_CONGRUENT);
	TRUE(is_whole(c));
	OK(MPI_Comm_idup(inter, &c, &request));
	OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
	TRUE(is_whole(c));
	OK(MPI_Comm_split(inter, 0, odd ? -rank : 0, &c));
	OK(MPI_Comm_compare(inter, c, &result));
	EQUAL(result, MPI_SIMILAR);
	OK(MPI_Comm_free(&c));

	OK(MPI_Comm_split(inter, rank / 4, -rank, &c));
	TRUE(rank == 4 ? c == MPI_COMM_NULL : odd ? comm_is(c, LIST(2, 0)) : comm_is(c, LIST(3, 1)));
	MPI_Group g = odd ? group_with(LIST(3)) : group_with(LIST(4, 0));
	OK(MPI_Comm_create(inter, g, &c));
	TRUE(rank == 1 || rank == 2 ? c == MPI_COMM_NULL : odd ? comm_is(c, LIST(4, 0)) : comm_is(c, LIST(3)));
	OK(MPI_Comm_create(inter, odd ? MPI_GROUP_EMPTY : g, &c));
	TRUE(c == MPI_COMM_NULL);
	OK(MPI_Group_free(&g));

	OK(MPI_Intercomm_merge(inter, odd ? 0 : 256, &c));
	TRUE(comm_is(c, LIST(1, 3, 0, 2, 4)));
	OK(MPI_Intercomm_merge(inter, 0, &c));
	TRUE(comm_is(c, LIST(0, 2, 4, 1, 3)));
}

static void other_ways(MPI_Comm inter, MPI_Comm half)
{
	MPI_Comm c;
	OK(MPI_Intercomm_create(half, 0, inter, 0, 0, &c));
	TRUE(is_whole(c));
	MPI_Group groups[] = {group_with(LIST(0, 2, 4)), group_with(LIST(1, 3))};
	OK(MPI_Intercomm_create_from_groups(groups[odd], !odd, groups[!odd], odd, "tag", MPI_INFO_NULL, MPI_ERRORS_RETURN, &c));
	TRUE(is_whole(c));
	FAILS(MPI_Intercomm_create_from_groups(groups[odd], 7, groups[!odd], 0, "tag", MPI_INFO_NULL, MPI_ERRORS_RETURN, &c), MPI_ERR_RANK);
}

static void mistakes(MPI_Comm inter)
{
	MPI_Comm c;
	FAILS(MPI_Intercomm_merge(MPI_COMM_WORLD, 0, &c), MPI_ERR_COMM);
	FAILS(MPI_Comm_create_group(inter, MPI_GROUP_EMPTY, 0, &c), MPI_ERR_COMM);
	FAILS(MPI_Intercomm_create(inter, 0, MPI_COMM_WORLD, 0, 0, &c), MPI_ERR_COMM);
	FAILS(MPI_Intercomm_create(MPI_COMM_SELF, 1, MPI_COMM_WORLD, 0, 0, &c), MPI_ERR_RANK);
	FAILS(MPI_Intercomm_create(MPI_COMM_SELF, 0, MPI_COMM_NULL, 0, 0, &c), MPI_ERR_COMM);
	FAILS(MPI_Intercomm_create(MPI_COMM_SELF, 0, MPI_COMM_WORLD, 5, 0, &c), MPI_ERR_RANK);
	FAILS(MPI_Intercomm_create(MPI_COMM_SELF, 0, MPI_COMM_WORLD, 0, -1, &c), MPI_ERR_TAG);
	TRUE(MPI_Intercomm_create(MPI_COMM_WORLD, 0, MPI_COMM_WORLD, 0, 0, &c) != MPI_SUCCESS && c == MPI_COMM_NULL);
}

int main(void)
{
	begin();
	odd = rank % 2;
	MPI_Comm half, inter;
	OK(MPI_Comm_split(MPI_COMM_WORLD, odd, 0, &half));
	/* Only the leaders, ranks 4 and 1, need the last arguments. */
	if (rank == 4 || rank == 1)
		OK(MPI_Intercomm_create(half, odd ? 0 : 2, MPI_COMM_WORLD, 5 - rank, 9, &inter));
	else
		OK(MPI_Intercomm_create(half, odd ? 0 : 2, MPI_COMM_NULL, -1, 9, &inter));
	describing(inter, half);
	deriving(inter);
	other_ways(inter, half);
	mistakes(inter);
	TRUE(is_whole(inter));
	OK(MPI_Comm_free(&half));
	return end();
}
