/* The ranks in C of a job whose others are in Go. Each function has a twin in mixed_slow_test.go. */
#include "../check.h"

#include <stdint.h>

enum { MOST = 8, LARGE = 1 << 17, TAG = 7 };

static double out[LARGE], in[LARGE];
#define world MPI_COMM_WORLD

static void messages(void)
{
	for (int count = 1; count <= LARGE; count += LARGE - 1) {
		MPI_Status status;
		int left = (rank + size - 1) % size, got;
		out[count - 1] = rank;
		OK(MPI_Sendrecv(out, count, MPI_DOUBLE, (rank + 1) % size, TAG, in, LARGE, MPI_DOUBLE, MPI_ANY_SOURCE, TAG, world, &status));
		OK(MPI_Get_count(&status, MPI_DOUBLE, &got));
		TRUE(status.MPI_SOURCE == left && got == count && in[count - 1] == left);
	}
}

static void first(void *low, void *high, int *n, MPI_Datatype *type)
{
	(void)type;
	memcpy(high, low, *n * sizeof(int32_t));
}

static void reductions(void)
{
	for (int count = 1; count <= LARGE; count += LARGE - 1) {
		out[count - 1] = rank;
		OK(MPI_Allreduce(out, in, count, MPI_DOUBLE, MPI_SUM, world));
		EQUAL(in[count - 1], size * (size - 1) / 2);
		for (int root = 0; root < size; root++) {
			out[count - 1] = rank;
			OK(MPI_Bcast(out, count, MPI_DOUBLE, root, world));
			EQUAL(out[count - 1], root);
		}
	}
	long own = rank + 1, all[MOST], result = 0;
	int ones[MOST];
	OK(MPI_Allreduce(NULL, NULL, 0, MPI_DOUBLE, MPI_SUM, world));
	OK(MPI_Reduce(&own, &result, 1, MPI_LONG, MPI_MAX, 0, world));
	TRUE(rank > 0 || result == size);
	OK(MPI_Scan(&own, &result, 1, MPI_LONG, MPI_SUM, world));
	EQUAL(result, own * (own + 1) / 2);
	OK(MPI_Exscan(&own, &result, 1, MPI_LONG, MPI_MAX, world));
	TRUE(rank == 0 || result == rank);
	for (int r = 0; r < size; r++)
		all[r] = r, ones[r] = 1;
	OK(MPI_Reduce_scatter(all, &result, ones, MPI_LONG, MPI_SUM, world));
	EQUAL(result, rank * size);

	MPI_Op op;
	int32_t value = rank + 100;
	OK(MPI_Op_create(first, 0, &op));
	OK(MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT32_T, op, world));
	EQUAL(value, 100);
	OK(MPI_Op_free(&op));
}

static void expect_ranks(int *all, int factor, int offset)
{
	for (int r = 0; r < size; r++) {
		EQUAL(all[r], r * factor + offset);
		all[r] = -1;
	}
}

static void redistributions(void)
{
	int ones[MOST], places[MOST], bytes[MOST], all[MOST], parts[MOST], own;
	MPI_Datatype types[MOST];
	for (int r = 0; r < size; r++)
		ones[r] = 1, places[r] = r, bytes[r] = r * sizeof(int), parts[r] = 10 * rank + r, types[r] = MPI_INT;
	for (int root = 0; root < size; root++) {
		OK(MPI_Gather(&rank, 1, MPI_INT, all, 1, MPI_INT, root, world));
		if (rank == root)
			expect_ranks(all, 1, 0);
		OK(MPI_Gatherv(&rank, 1, MPI_INT, all, ones, places, MPI_INT, root, world));
		if (rank == root)
			expect_ranks(all, 1, 0);
		OK(MPI_Scatter(parts, 1, MPI_INT, &own, 1, MPI_INT, root, world));
		EQUAL(own, 10 * root + rank);
		own = -1;
		OK(MPI_Scatterv(parts, ones, places, MPI_INT, &own, 1, MPI_INT, root, world));
		EQUAL(own, 10 * root + rank);
	}
	OK(MPI_Allgather(&rank, 1, MPI_INT, all, 1, MPI_INT, world));
	expect_ranks(all, 1, 0);
	OK(MPI_Allgatherv(&rank, 1, MPI_INT, all, ones, places, MPI_INT, world));
	expect_ranks(all, 1, 0);
	OK(MPI_Alltoall(parts, 1, MPI_INT, all, 1, MPI_INT, world));
	expect_ranks(all, 10, rank);
	OK(MPI_Alltoallv(parts, ones, places, MPI_INT, all, ones, places, MPI_INT, world));
	expect_ranks(all, 10, rank);
	OK(MPI_Alltoallw(parts, ones, bytes, types, all, ones, bytes, types, world));
	expect_ranks(all, 10, rank);
}

static void expect_size(MPI_Comm comm, int want)
{
	int ranks = 1;
	OK(MPI_Allreduce(MPI_IN_PLACE, &ranks, 1, MPI_INT, MPI_SUM, comm));
	EQUAL(ranks, want);
	OK(MPI_Comm_free(&comm));
}

static void communicators(void)
{
	MPI_Comm made, half, inter;
	MPI_Group group;
	OK(MPI_Comm_dup(world, &made));
	expect_size(made, size);
	OK(MPI_Comm_split_type(world, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &made));
	expect_size(made, size);
	OK(MPI_Comm_group(world, &group));
	OK(MPI_Comm_create_group(world, group, TAG, &made));
	expect_size(made, size);
	OK(MPI_Group_free(&group));
	OK(MPI_Comm_split(world, rank % 2, rank, &half));
	OK(MPI_Intercomm_create(half, 0, world, 1 - rank % 2, TAG, &inter));
	OK(MPI_Intercomm_merge(inter, rank % 2, &made));
	expect_size(made, size);
	expect_size(half, size / 2);

	/* Go takes the two groups for one. */
	int one = 1, sum;
	TRUE(MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, inter) != MPI_SUCCESS);
	OK(MPI_Barrier(world));
}

/* The ranks in Go have another type, and then another count. */
static void mismatches(void)
{
	MPI_Comm comm;
	int flag = 1;
	OK(MPI_Comm_dup(world, &comm));
	TRUE(MPI_Allreduce(out, in, 1, MPI_DOUBLE, MPI_SUM, comm) != MPI_SUCCESS);
	OK(MPI_Comm_dup(world, &comm));
	MPI_Bcast(out, 1, MPI_DOUBLE, 0, comm); /* which may have ended before they revoke */
	OK(MPIX_Comm_agree(world, &flag));
}

static void survive(void)
{
	for (MPI_Comm comm = world;;) {
		int sum = 0;
		for (int n = 1 + rank; n <= 6; n += size)
			sum += n;
		int ok = MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm) == MPI_SUCCESS;
		if (!ok)
			MPIX_Comm_revoke(comm);
		if (MPIX_Comm_agree(comm, &ok) == MPI_SUCCESS && ok) {
			printf("sum %d\n", sum);
			return;
		}
		OK(MPIX_Comm_shrink(comm, &comm));
		OK(MPI_Comm_rank(comm, &rank));
		OK(MPI_Comm_size(comm, &size));
	}
}

int main(int argc, char **argv)
{
	const char *part = argv[argc - 1];
	begin();
	if (!strcmp(part, "all")) {
		messages();
		reductions();
		redistributions();
		communicators();
		mismatches();
	} else if (!strcmp(part, "survive")) {
		survive();
	} else if (!strcmp(part, "abort")) {
		MPI_Abort(world, 42);
	} else if (!strcmp(part, "wait")) {
		OK(MPI_Comm_set_errhandler(world, MPI_ERRORS_ARE_FATAL));
		MPI_Barrier(world);
	}
	return end();
}
