/* Groups. */
#include "members.h"

static void selecting(MPI_Group all)
{
	MPI_Group g;
	int n, ranks[4];
	OK(MPI_Group_incl(all, LIST(3, 1), &g));
	OK(MPI_Group_size(g, &n));
	EQUAL(n, 2);
	OK(MPI_Group_rank(g, &n));
	EQUAL(n, rank == 3 ? 0 : rank == 1 ? 1 : MPI_UNDEFINED);
	OK(MPI_Group_translate_ranks(all, LIST(1, MPI_PROC_NULL, 0, 3), g, ranks));
	TRUE(ranks[0] == 1 && ranks[1] == MPI_PROC_NULL && ranks[2] == MPI_UNDEFINED && ranks[3] == 0);
	OK(MPI_Group_free(&g));
	TRUE(g == MPI_GROUP_NULL);

	OK(MPI_Group_excl(all, LIST(2, 0), &g));
	TRUE(group_is(g, LIST(1, 3)));
	OK(MPI_Group_range_incl(all, 2, (int[][3]){{3, 0, -2}, {0, 5, 9}}, &g));
	TRUE(group_is(g, LIST(3, 1, 0)));
	OK(MPI_Group_range_excl(all, 1, (int[][3]){{1, 2, 1}}, &g));
	TRUE(group_is(g, LIST(0, 3)));
}

static void combining(void)
{
	MPI_Group a = group_with(LIST(3, 1, 0)), b = group_with(LIST(2, 0, 3)), shuffled = group_with(LIST(0, 1, 3)), g;
	int result;
	OK(MPI_Group_union(a, b, &g));
	TRUE(group_is(g, LIST(3, 1, 0, 2)));
	OK(MPI_Group_intersection(a, b, &g));
	TRUE(group_is(g, LIST(3, 0)));
	OK(MPI_Group_difference(a, b, &g));
	TRUE(group_is(g, LIST(1)));
	OK(MPI_Group_compare(a, shuffled, &result));
	EQUAL(result, MPI_SIMILAR);
	OK(MPI_Group_compare(a, b, &result));
	EQUAL(result, MPI_UNEQUAL);
	OK(MPI_Group_compare(a, MPI_GROUP_EMPTY, &result));
	EQUAL(result, MPI_UNEQUAL);
}

static void emptiness(MPI_Group all)
{
	MPI_Group empties[4];
	OK(MPI_Group_incl(all, 0, NULL, &empties[0]));
	OK(MPI_Group_excl(all, LIST(0, 1, 2, 3), &empties[1]));
	OK(MPI_Group_difference(all, all, &empties[2]));
	OK(MPI_Group_union(MPI_GROUP_EMPTY, MPI_GROUP_EMPTY, &empties[3]));
	for (int i = 0, n; i < 4; i++) {
		TRUE(empties[i] == MPI_GROUP_EMPTY);
		OK(MPI_Group_free(&empties[i]));
		TRUE(empties[i] == MPI_GROUP_NULL);
		OK(MPI_Group_size(MPI_GROUP_EMPTY, &n));
		EQUAL(n, 0);
		OK(MPI_Group_rank(MPI_GROUP_EMPTY, &n));
		EQUAL(n, MPI_UNDEFINED);
	}
}

static void mistakes(MPI_Group all)
{
	MPI_Group g = group_with(LIST(0)), stale = g;
	int n;
	OK(MPI_Group_free(&g));
	FAILS(MPI_Group_free(&stale), MPI_ERR_GROUP);
	FAILS(MPI_Group_size(MPI_GROUP_NULL, &n), MPI_ERR_GROUP);
	FAILS(MPI_Group_rank(all, NULL), MPI_ERR_ARG);
	FAILS(MPI_Group_union(all, MPI_GROUP_NULL, &g), MPI_ERR_GROUP);
	FAILS(MPI_Group_incl(all, LIST(4), &g), MPI_ERR_RANK);
	FAILS(MPI_Group_incl(all, -1, &n, &g), MPI_ERR_ARG);
	FAILS(MPI_Group_excl(all, LIST(1, 1), &g), MPI_ERR_RANK);
	FAILS(MPI_Group_range_incl(all, 1, (int[][3]){{0, 3, 0}}, &g), MPI_ERR_ARG);
	FAILS(MPI_Group_range_incl(all, 1, (int[][3]){{0, 3, -1}}, &g), MPI_ERR_ARG);
	FAILS(MPI_Group_range_excl(all, 1, (int[][3]){{0, 2147483647, 1}}, &g), MPI_ERR_RANK);
	FAILS(MPI_Group_translate_ranks(all, LIST(-7), all, &n), MPI_ERR_RANK);
}

int main(void)
{
	begin();
	MPI_Group all;
	OK(MPI_Comm_group(MPI_COMM_WORLD, &all));
	selecting(all);
	combining();
	emptiness(all);
	mistakes(all);
	OK(MPI_Group_free(&all));
	return end();
}
