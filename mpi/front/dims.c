/* MPI_Dims_create: the grid whose sides differ least. */
#include "front.h"

#include <limits.h>

/* An int has at most 30 prime factors and 1,600 divisors. */
enum { MAX_FACTORS = 31, MAX_DIVISORS = 1600 };

struct search {
	int divisors[MAX_DIVISORS], ndivisors; /* ascending */
	int nfactors;
	int tried[MAX_FACTORS], best[MAX_FACTORS]; /* descending */
	int spread;                                /* of the best: its first factor less its last */
};

static void list_divisors(struct search *s, int n)
{
	s->ndivisors = 0;
	for (int d = 1; d <= n / d; d++)
		if (n % d == 0)
			s->divisors[s->ndivisors++] = d;
	for (int i = s->ndivisors - 1; i >= 0; i--)
		if (n / s->divisors[i] != s->divisors[i])
			s->divisors[s->ndivisors++] = n / s->divisors[i];
}

static bool power_reaches(int base, int exponent, int goal)
{
	long long power = 1;
	while (exponent-- > 0 && power < goal)
		power *= base;
	return power >= goal;
}

/* Of two with the same spread, the better has the larger small factors. */
static void keep_if_better(struct search *s)
{
	int at = s->nfactors - 1, spread = s->tried[0] - s->tried[at];
	while (at > 0 && s->tried[at] == s->best[at])
		at--;
	if (spread < s->spread || s->tried[at] > s->best[at]) {
		s->spread = spread;
		memcpy(s->best, s->tried, sizeof s->best);
	}
}

/* Tries each way to make rest from the factors at and after the given one. */
static void factorize(struct search *s, int at, int rest)
{
	if (at == s->nfactors) {
		keep_if_better(s);
		return;
	}
	for (int i = 0; i < s->ndivisors && s->divisors[i] <= rest; i++) {
		int d = s->divisors[i];
		if (at > 0 && d > s->tried[at - 1])
			break;
		s->tried[at] = d;
		if (s->tried[0] - d <= s->spread && rest % d == 0 && power_reaches(d, s->nfactors - at, rest))
			factorize(s, at + 1, rest / d);
	}
}

int PMPI_Dims_create(int nnodes, int ndims, int dims[])
{
	if (nnodes < 1 || ndims < 0)
		return RAISE(NULL, REFUSE(MPI_ERR_DIMS, "there are %d processes and %d dimensions", nnodes, ndims));
	CHECK(NULL, ARRAY(dims, ndims));
	int rest = nnodes, open = 0;
	for (int i = 0; i < ndims; i++) {
		if (dims[i] < 0 || (dims[i] > 0 && rest % dims[i] != 0))
			return RAISE(NULL, REFUSE(MPI_ERR_DIMS, "no grid of %d has these sides: dims[%d] is %d", nnodes, i, dims[i]));
		rest /= dims[i] ? dims[i] : 1;
		open += dims[i] == 0;
	}
	if (open == 0)
		return RAISE(NULL, rest == 1 ? MPI_SUCCESS : REFUSE(MPI_ERR_DIMS, "the sides make %d processes, not %d", nnodes / rest, nnodes));

	struct search *s = allocate(1, sizeof *s);
	s->nfactors = open < MAX_FACTORS ? open : MAX_FACTORS;
	s->spread = INT_MAX;
	list_divisors(s, rest);
	factorize(s, 0, rest);
	for (int i = 0, next = 0; i < ndims; i++)
		if (dims[i] == 0)
			dims[i] = next < s->nfactors ? s->best[next++] : 1;
	free(s);
	return MPI_SUCCESS;
}
