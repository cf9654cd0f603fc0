/* Collectives on derived datatypes, on 4 ranks. */
#include "forms.h"

#include <stddef.h>
#include <stdint.h>

#define WORLD MPI_COMM_WORLD

static MPI_Datatype resized(MPI_Datatype type, MPI_Aint lb, MPI_Aint extent)
{
	MPI_Datatype made;
	OK(MPI_Type_create_resized(type, lb, extent, &made));
	OK(MPI_Type_commit(&made));
	return made;
}

/* Rank r sends column c of its matrix to rank c, which stores it as row r. Both matrices are in one array, interleaved. */
static void transpose(int rows)
{
	MPI_Datatype vector, column, second = resized(MPI_INT, 0, 2 * sizeof(int));
	int *cells = calloc(8 * rows, sizeof *cells);
	OK(MPI_Type_vector(rows, 1, 8, MPI_INT, &vector));
	column = resized(vector, 0, 2 * sizeof(int));
	for (int i = 0; i < 4 * rows; i++)
		cells[2 * i] = 4 * i + rank;
	OK(ALLTOALL(cells, 1, column, cells + 1, rows, second, WORLD));
	for (int i = 0; i < 4 * rows; i++) {
		EQUAL(cells[2 * i], 4 * i + rank);
		EQUAL(cells[2 * i + 1], 4 * (i % rows * 4 + rank) + i / rows);
	}
	OK(ALLTOALL(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, cells, 1, column, WORLD));
	for (int i = 0; i < 4 * rows; i++)
		EQUAL(cells[2 * i], 4 * (i - i % 4 + rank) + i % 4);

	/* Ranks need agree only on the signature. */
	fill(cells, 8 * rows, rank ? -1 : 0, !rank);
	OK(BCAST(cells, 4 * rows, rank % 2 ? MPI_INT : second, 0, WORLD));
	for (int i = 0; i < 4 * rows; i++)
		EQUAL(cells[rank % 2 ? i : 2 * i], 2 * i);
	free(cells);
	OK(MPI_Type_free(&vector));
	OK(MPI_Type_free(&column));
	OK(MPI_Type_free(&second));
}

static void backwards(void)
{
	MPI_Datatype down = resized(MPI_INT, 0, -(MPI_Aint)sizeof(int));
	int all[4], sums[4];
	OK(ALLGATHER(&rank, 1, MPI_INT, all + 3, 1, down, WORLD));
	HOLDS(all, 3, 2, 1, 0);
	OK(ALLREDUCE(all + 3, sums + 3, 4, down, MPI_SUM, WORLD));
	HOLDS(sums, 12, 8, 4, 0);
	OK(MPI_Reduce_local(all + 3, sums + 3, 4, down, MPI_SUM));
	HOLDS(sums, 15, 10, 5, 0);
	OK(MPI_Type_free(&down));
}

struct sample {
	int untouched;
	char votes;
	long double sum;
};

static MPI_Datatype sample_type;

static void add(void *in, void *inout, int *count, MPI_Datatype *type)
{
	struct sample *low = in, *high = inout;
	int bytes;
	TRUE(*type == sample_type);
	OK(MPI_Type_size(*type, &bytes));
	EQUAL(((uintptr_t)in | (uintptr_t)inout) % _Alignof(struct sample), 0);
	for (int i = 0; i < *count; i++)
		high[i] = (struct sample){99, low[i].votes + high[i].votes, low[i].sum + high[i].sum};
}

static void structs(int n)
{
	MPI_Datatype fields, type;
	MPI_Op op;
	OK(MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){offsetof(struct sample, votes), offsetof(struct sample, sum)},
				  (MPI_Datatype[]){MPI_CHAR, MPI_LONG_DOUBLE}, &fields));
	type = sample_type = resized(fields, 0, sizeof(struct sample));
	OK(MPI_Op_create(add, 1, &op));
	struct sample *samples = calloc(n, sizeof *samples);
	for (int i = 0; i < n; i++)
		samples[i] = (struct sample){7, 1, i + rank};
	FAILS(ALLREDUCE(MPI_IN_PLACE, samples, n, type, MPI_SUM, WORLD), MPI_ERR_OP);

	/* The request outlives the datatype and the operator. */
	if (form == PERSISTENT)
		OK(MPI_Allreduce_init(MPI_IN_PLACE, samples, n, type, op, WORLD, MPI_INFO_NULL, &request));
	else if (form == NONBLOCKING)
		OK(MPI_Iallreduce(MPI_IN_PLACE, samples, n, type, op, WORLD, &request));
	else
		OK(MPI_Allreduce(MPI_IN_PLACE, samples, n, type, op, WORLD));
	OK(MPI_Type_free(&type));
	OK(MPI_Type_free(&fields));
	OK(MPI_Op_free(&op));
	if (form != BLOCKING)
		OK(complete(MPI_SUCCESS));
	for (int i = 0; i < n; i++)
		TRUE(samples[i].untouched == 7 && samples[i].votes == 4 && samples[i].sum == 4 * i + 6);
	free(samples);
}

int main(void)
{
	begin();
	for (form = 0; form < FORMS; form++) {
		transpose(3);
		transpose(20001);
		backwards();
		structs(1);
		structs(40001);
	}
	return end();
}
