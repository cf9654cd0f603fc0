/* Groups, which are lists of members. All of it is local. */
#include "front.h"

static struct group empty = {.rank = MPI_UNDEFINED};

__attribute__((constructor)) static void define_empty(void) { object_define(KIND_GROUP, MPI_GROUP_EMPTY, &empty.object); }

static void destroy(void *group) { object_delete(KIND_GROUP, group); }

struct group *group_new(const int *members, int size)
{
	if (size == 0)
		return &empty;
	struct group *g = object_new(KIND_GROUP, sizeof *g + size * sizeof *members, destroy);
	g->size = size;
	g->rank = MPI_UNDEFINED;
	for (int rank = 0; rank < size; rank++)
		if ((g->members[rank] = members[rank]) == own_member)
			g->rank = rank;
	return g;
}

int group_check(const struct group *g) { return g ? MPI_SUCCESS : REFUSE(MPI_ERR_GROUP, "the group is null, freed or no group"); }

/* Returns, for the caller to free, the rank in to of each process of from, or MPI_UNDEFINED. */
static int *ranks_in(const struct group *from, const struct group *to)
{
	int limit = 0;
	for (int rank = 0; rank < to->size; rank++)
		if (to->members[rank] >= limit)
			limit = to->members[rank] + 1;
	int *places = allocate(limit, sizeof *places), *ranks = allocate(from->size, sizeof *ranks);
	for (int rank = 0; rank < to->size; rank++)
		places[to->members[rank]] = rank + 1;
	for (int rank = 0; rank < from->size; rank++) {
		int member = from->members[rank];
		ranks[rank] = member < limit && places[member] ? places[member] - 1 : MPI_UNDEFINED;
	}
	free(places);
	return ranks;
}

/* Counts the members of g that are in other, or those that are not, and lists them in chosen unless that is NULL. */
static int sift(const struct group *g, const struct group *other, bool inside, int *chosen)
{
	int *ranks = ranks_in(g, other), count = 0;
	for (int rank = 0; rank < g->size; rank++) {
		if ((ranks[rank] != MPI_UNDEFINED) != inside)
			continue;
		if (chosen)
			chosen[count] = g->members[rank];
		count++;
	}
	free(ranks);
	return count;
}

int group_overlap(const struct group *a, const struct group *b) { return sift(a, b, true, NULL); }

int group_compare(const struct group *a, const struct group *b)
{
	if (a->size != b->size)
		return MPI_UNEQUAL;
	if (memcmp(a->members, b->members, a->size * sizeof(int)) == 0)
		return MPI_IDENT;
	return group_overlap(a, b) == a->size ? MPI_SIMILAR : MPI_UNEQUAL;
}

int PMPI_Group_size(MPI_Group group, int *size)
{
	GROUP(NULL, g, group);
	CHECK(NULL, NOT_NULL(size));
	*size = g->size;
	return MPI_SUCCESS;
}

int PMPI_Group_rank(MPI_Group group, int *rank)
{
	GROUP(NULL, g, group);
	CHECK(NULL, NOT_NULL(rank));
	*rank = g->rank;
	return MPI_SUCCESS;
}

int PMPI_Group_free(MPI_Group *group)
{
	CHECK(NULL, NOT_NULL(group));
	GROUP(NULL, g, *group);
	*group = MPI_GROUP_NULL;
	drop(g);
	return MPI_SUCCESS;
}

int PMPI_Group_compare(MPI_Group group1, MPI_Group group2, int *result)
{
	GROUP(NULL, a, group1);
	GROUP(NULL, b, group2);
	CHECK(NULL, NOT_NULL(result));
	*result = group_compare(a, b);
	return MPI_SUCCESS;
}

int group_check_rank(const struct group *g, long long rank)
{
	return rank >= 0 && rank < g->size ? MPI_SUCCESS : REFUSE(MPI_ERR_RANK, "there is no rank %lld among %d", rank, g->size);
}

int PMPI_Group_translate_ranks(MPI_Group group1, int n, const int ranks1[], MPI_Group group2, int ranks2[])
{
	GROUP(NULL, from, group1);
	GROUP(NULL, to, group2);
	CHECK(NULL, ARRAY(ranks1, n));
	CHECK(NULL, ARRAY(ranks2, n));
	for (int i = 0; i < n; i++)
		if (ranks1[i] != MPI_PROC_NULL)
			CHECK(NULL, group_check_rank(from, ranks1[i]));
	int *ranks = ranks_in(from, to);
	for (int i = 0; i < n; i++)
		ranks2[i] = ranks1[i] == MPI_PROC_NULL ? MPI_PROC_NULL : ranks[ranks1[i]];
	free(ranks);
	return MPI_SUCCESS;
}

enum combination { UNION, INTERSECTION, DIFFERENCE };

static int combine(const struct group *a, const struct group *b, enum combination how, MPI_Group *newgroup)
{
	TRY(group_check(a));
	TRY(group_check(b));
	TRY(NOT_NULL(newgroup));
	int *members = allocate(a->size + b->size, sizeof *members), size;
	if (how == UNION) {
		memcpy(members, a->members, a->size * sizeof *members);
		size = a->size + sift(b, a, false, members + a->size);
	} else {
		size = sift(a, b, how == INTERSECTION, members);
	}
	*newgroup = group_new(members, size)->object.handle;
	free(members);
	return MPI_SUCCESS;
}

int PMPI_Group_union(MPI_Group group1, MPI_Group group2, MPI_Group *newgroup)
{
	return RAISE(NULL, combine(group_of(group1), group_of(group2), UNION, newgroup));
}

int PMPI_Group_intersection(MPI_Group group1, MPI_Group group2, MPI_Group *newgroup)
{
	return RAISE(NULL, combine(group_of(group1), group_of(group2), INTERSECTION, newgroup));
}

int PMPI_Group_difference(MPI_Group group1, MPI_Group group2, MPI_Group *newgroup)
{
	return RAISE(NULL, combine(group_of(group1), group_of(group2), DIFFERENCE, newgroup));
}

/* The ranks of a group that a program has named, each at most once. */
struct selection {
	const struct group *from;
	bool *named; /* by rank */
	int *members, count;
};

static int name_rank(struct selection *s, long long rank)
{
	TRY(group_check_rank(s->from, rank));
	if (s->named[rank])
		return REFUSE(MPI_ERR_RANK, "rank %lld is named twice", rank);
	s->named[rank] = true;
	s->members[s->count++] = s->from->members[rank];
	return MPI_SUCCESS;
}

/* last need not be a rank, if the stride passes over it. */
static int name_range(struct selection *s, int first, int last, int stride)
{
	if (stride == 0 || (stride > 0 ? first > last : first < last))
		return REFUSE(MPI_ERR_ARG, "a stride of %d does not lead from %d to %d", stride, first, last);
	for (long long rank = first; stride > 0 ? rank <= last : rank >= last; rank += stride)
		TRY(name_rank(s, rank));
	return MPI_SUCCESS;
}

enum { INCLUDE = 0, EXCLUDE = 1, RANGES = 2 };

/* list has n ranks or, with RANGES, n triples. */
static int select_ranks(const struct group *g, int n, const void *list, int how, MPI_Group *newgroup)
{
	TRY(group_check(g));
	TRY(ARRAY(list, n));
	TRY(NOT_NULL(newgroup));
	struct selection s = {g, allocate(g->size, sizeof(bool)), allocate(g->size, sizeof(int)), 0};
	const int *at = list;
	int code = MPI_SUCCESS;
	for (int i = 0; i < n && code == MPI_SUCCESS; i++, at += how & RANGES ? 3 : 1)
		code = how & RANGES ? name_range(&s, at[0], at[1], at[2]) : name_rank(&s, *at);
	if (how & EXCLUDE) {
		s.count = 0;
		for (int rank = 0; rank < g->size; rank++)
			if (!s.named[rank])
				s.members[s.count++] = g->members[rank];
	}
	if (code == MPI_SUCCESS)
		*newgroup = group_new(s.members, s.count)->object.handle;
	free(s.named);
	free(s.members);
	return code;
}

int PMPI_Group_incl(MPI_Group group, int n, const int ranks[], MPI_Group *newgroup)
{
	return RAISE(NULL, select_ranks(group_of(group), n, ranks, INCLUDE, newgroup));
}

int PMPI_Group_excl(MPI_Group group, int n, const int ranks[], MPI_Group *newgroup)
{
	return RAISE(NULL, select_ranks(group_of(group), n, ranks, EXCLUDE, newgroup));
}

int PMPI_Group_range_incl(MPI_Group group, int n, int ranges[][3], MPI_Group *newgroup)
{
	return RAISE(NULL, select_ranks(group_of(group), n, ranges, INCLUDE | RANGES, newgroup));
}

int PMPI_Group_range_excl(MPI_Group group, int n, int ranges[][3], MPI_Group *newgroup)
{
	return RAISE(NULL, select_ranks(group_of(group), n, ranges, EXCLUDE | RANGES, newgroup));
}
