/* The bounds, contents, names and lives of datatypes, and bad arguments. ranks: 1 */
#include "check.h"

#include <limits.h>

static MPI_Datatype t;

#define INTS(...) ((int[]){__VA_ARGS__})
#define AINTS(...) ((MPI_Aint[]){__VA_ARGS__})
#define TYPES(...) ((MPI_Datatype[]){__VA_ARGS__})

static int has_bounds(MPI_Datatype type, MPI_Count bytes, MPI_Aint lb, MPI_Aint extent, MPI_Aint true_lb, MPI_Aint true_extent)
{
	MPI_Aint a[7];
	MPI_Count c[5];
	int small;
	OK(MPI_Type_size(type, &small));
	OK(MPI_Type_size_x(type, &c[0]));
	OK(MPI_Type_get_extent(type, &a[0], &a[1]));
	OK(MPI_Type_get_extent_x(type, &c[1], &c[2]));
	OK(MPI_Type_get_true_extent(type, &a[2], &a[3]));
	OK(MPI_Type_get_true_extent_x(type, &c[3], &c[4]));
	OK(MPI_Type_lb(type, &a[4]));
	OK(MPI_Type_ub(type, &a[5]));
	OK(MPI_Type_extent(type, &a[6]));
	return small == (bytes > INT_MAX ? MPI_UNDEFINED : bytes) &&
	       !memcmp(a, AINTS(lb, extent, true_lb, true_extent, lb, lb + extent, extent), sizeof a) &&
	       !memcmp(c, (MPI_Count[]){bytes, lb, extent, true_lb, true_extent}, sizeof c);
}

/* Makes t, checks its size and bounds, and frees it. */
#define MAKES(call, ...) (OK(call), TRUE(has_bounds(t, __VA_ARGS__)), OK(MPI_Type_free(&t)))

static void bounds(void)
{
	MPI_Datatype wide, empty;
	TRUE(has_bounds(MPI_DOUBLE_INT, 12, 0, 16, 0, 12));
	TRUE(has_bounds(MPI_SHORT_INT, 6, 0, 8, 0, 8));
	TRUE(has_bounds(MPI_LONG_DOUBLE_INT, 20, 0, 32, 0, 20));
	TRUE(has_bounds(MPI_2INT, 8, 0, 8, 0, 8));
	MAKES(MPI_Type_contiguous(3, MPI_DOUBLE_INT, &t), 36, 0, 48, 0, 44);
	MAKES(MPI_Type_vector(3, 2, -4, MPI_INT, &t), 24, -32, 40, -32, 40);
	MAKES(MPI_Type_vector(0, 2, 4, MPI_INT, &t), 0, 0, 0, 0, 0);
	MAKES(MPI_Type_hvector(2, 1, 12, MPI_INT, &t), 8, 0, 16, 0, 16);
	MAKES(MPI_Type_hindexed(3, INTS(1, 0, 2), AINTS(20, 400, 4), MPI_INT, &t), 12, 4, 20, 4, 20);
	MAKES(MPI_Type_create_struct(2, INTS(1, 1), AINTS(0, 8), TYPES(MPI_DOUBLE, MPI_CHAR), &t), 9, 0, 16, 0, 9);
	MAKES(MPI_Type_create_struct(0, NULL, NULL, NULL, &t), 0, 0, 0, 0, 0);
	MAKES(MPI_Type_struct(3, INTS(1, 1, 1), AINTS(-3, 0, 6), TYPES(MPI_LB, MPI_INT, MPI_UB), &t), 4, -3, 9, 0, 4);

	/* Bounds that were set overrule the data beside them. */
	OK(MPI_Type_create_resized(MPI_INT, -3, 9, &wide));
	MAKES(MPI_Type_contiguous(2, wide, &t), 8, -3, 18, 0, 13);
	MAKES(MPI_Type_create_struct(2, INTS(1, 1), AINTS(0, 96), TYPES(wide, MPI_DOUBLE), &t), 12, -3, 9, 0, 104);
	OK(MPI_Type_contiguous(0, wide, &empty));
	MAKES(MPI_Type_create_struct(2, INTS(1, 1), AINTS(100, 4), TYPES(empty, MPI_INT), &t), 4, 4, 4, 4, 4);
	OK(MPI_Type_free(&wide));
	OK(MPI_Type_free(&empty));

	OK(MPI_Type_contiguous(INT_MAX, MPI_DOUBLE, &wide));
	MPI_Aint big = 8L * INT_MAX;
	MAKES(MPI_Type_vector(1000, 1, 2, wide, &t), 1000 * big, 0, 1999 * big, 0, 1999 * big);
	FAILS(MPI_Type_contiguous(INT_MAX, wide, &t), MPI_ERR_VALUE_TOO_LARGE);
	FAILS(MPI_Type_vector(2, 1, INT_MAX, wide, &t), MPI_ERR_VALUE_TOO_LARGE);
	FAILS(MPI_Type_create_subarray(3, INTS(INT_MAX, INT_MAX, INT_MAX), INTS(1, 1, 1), INTS(0, 0, 0), MPI_ORDER_C, wide, &t), MPI_ERR_VALUE_TOO_LARGE);

	MPI_Status status = {0};
	MPI_Count elements;
	int count;
	OK(MPI_Status_set_elements_x(&status, wide, 3LL * INT_MAX));
	OK(MPI_Get_elements_x(&status, wide, &elements));
	EQUAL(elements, 3LL * INT_MAX);
	OK(MPI_Get_elements(&status, wide, &count));
	EQUAL(count, MPI_UNDEFINED);
	OK(MPI_Get_count(&status, wide, &count));
	EQUAL(count, 3);
	OK(MPI_Get_count(&status, MPI_DOUBLE, &count));
	EQUAL(count, MPI_UNDEFINED);
	OK(MPI_Type_free(&wide));
}

/* t picks the wanted indices from an array of so many ints. It is freed. */
static int picks(int length, int count, const int want[])
{
	int array[64], got[64], position = 0;
	MPI_Aint lb, extent;
	for (int i = 0; i < 64; i++)
		array[i] = i;
	OK(MPI_Type_commit(&t));
	OK(MPI_Pack(array, 1, t, got, sizeof got, &position, MPI_COMM_WORLD));
	OK(MPI_Type_get_extent(t, &lb, &extent));
	OK(MPI_Type_free(&t));
	return lb == 0 && extent == 4 * length && position == 4 * count && !memcmp(got, want, position);
}

static void arrays(void)
{
	enum { BLOCK = MPI_DISTRIBUTE_BLOCK, CYCLIC = MPI_DISTRIBUTE_CYCLIC, NONE = MPI_DISTRIBUTE_NONE, ANY = MPI_DISTRIBUTE_DFLT_DARG };
	OK(MPI_Type_create_subarray(2, INTS(4, 5), INTS(2, 2), INTS(1, 3), MPI_ORDER_C, MPI_INT, &t));
	TRUE(picks(20, 4, INTS(8, 9, 13, 14)));
	OK(MPI_Type_create_subarray(2, INTS(4, 5), INTS(2, 2), INTS(1, 3), MPI_ORDER_FORTRAN, MPI_INT, &t));
	TRUE(picks(20, 4, INTS(13, 14, 17, 18)));
	OK(MPI_Type_create_darray(2, 1, 1, INTS(11), INTS(CYCLIC), INTS(2), INTS(2), MPI_ORDER_C, MPI_INT, &t));
	TRUE(picks(11, 5, INTS(2, 3, 6, 7, 10)));
	OK(MPI_Type_create_darray(4, 3, 1, INTS(5), INTS(BLOCK), INTS(ANY), INTS(4), MPI_ORDER_C, MPI_INT, &t));
	TRUE(picks(5, 0, INTS(0)));
	OK(MPI_Type_create_darray(6, 4, 2, INTS(3, 7), INTS(BLOCK, CYCLIC), INTS(ANY, ANY), INTS(2, 3), MPI_ORDER_C, MPI_INT, &t));
	TRUE(picks(21, 2, INTS(15, 18)));
	OK(MPI_Type_create_darray(6, 4, 2, INTS(3, 7), INTS(BLOCK, CYCLIC), INTS(ANY, ANY), INTS(2, 3), MPI_ORDER_FORTRAN, MPI_INT, &t));
	TRUE(picks(21, 2, INTS(5, 14)));
	OK(MPI_Type_create_darray(2, 1, 2, INTS(2, 4), INTS(NONE, BLOCK), INTS(ANY, 3), INTS(1, 2), MPI_ORDER_C, MPI_INT, &t));
	TRUE(picks(8, 2, INTS(3, 7)));

	FAILS(MPI_Type_create_subarray(1, INTS(4), INTS(2), INTS(3), MPI_ORDER_C, MPI_INT, &t), MPI_ERR_ARG);
	FAILS(MPI_Type_create_subarray(1, INTS(4), INTS(2), INTS(1), 99, MPI_INT, &t), MPI_ERR_ARG);
	FAILS(MPI_Type_create_darray(2, 0, 1, INTS(9), INTS(BLOCK), INTS(4), INTS(2), MPI_ORDER_C, MPI_INT, &t), MPI_ERR_ARG);
	FAILS(MPI_Type_create_darray(3, 0, 1, INTS(9), INTS(BLOCK), INTS(ANY), INTS(2), MPI_ORDER_C, MPI_INT, &t), MPI_ERR_ARG);
}

/* t was made by this combiner, from these arguments and MPI_INT. It is freed. */
static int contains(int combiner, int n, const int integers[], int m, const MPI_Aint addresses[])
{
	int counts[4], i[16];
	MPI_Aint a[4];
	MPI_Datatype old;
	OK(MPI_Type_get_envelope(t, &counts[0], &counts[1], &counts[2], &counts[3]));
	OK(MPI_Type_get_contents(t, 16, 4, 1, i, a, &old));
	OK(MPI_Type_free(&t));
	return !memcmp(counts, INTS(n, m, 1, combiner), sizeof counts) && !memcmp(i, integers, n * sizeof *i) && !memcmp(a, addresses, m * sizeof *a) &&
	       old == MPI_INT;
}

static void contents(void)
{
	OK(MPI_Type_dup(MPI_INT, &t));
	TRUE(contains(MPI_COMBINER_DUP, 0, INTS(0), 0, AINTS(0)));
	OK(MPI_Type_contiguous(7, MPI_INT, &t));
	TRUE(contains(MPI_COMBINER_CONTIGUOUS, 1, INTS(7), 0, AINTS(0)));
	OK(MPI_Type_vector(2, 3, 4, MPI_INT, &t));
	TRUE(contains(MPI_COMBINER_VECTOR, 3, INTS(2, 3, 4), 0, AINTS(0)));
	OK(MPI_Type_create_hvector(2, 3, 40, MPI_INT, &t));
	TRUE(contains(MPI_COMBINER_HVECTOR, 2, INTS(2, 3), 1, AINTS(40)));
	OK(MPI_Type_indexed(2, INTS(0, 1), INTS(5, 6), MPI_INT, &t));
	TRUE(contains(MPI_COMBINER_INDEXED, 5, INTS(2, 0, 1, 5, 6), 0, AINTS(0)));
	OK(MPI_Type_create_hindexed(2, INTS(3, 1), AINTS(8, 0), MPI_INT, &t));
	TRUE(contains(MPI_COMBINER_HINDEXED, 3, INTS(2, 3, 1), 2, AINTS(8, 0)));
	OK(MPI_Type_create_indexed_block(2, 1, INTS(5, 3), MPI_INT, &t));
	TRUE(contains(MPI_COMBINER_INDEXED_BLOCK, 4, INTS(2, 1, 5, 3), 0, AINTS(0)));
	OK(MPI_Type_create_hindexed_block(2, 1, AINTS(8, 0), MPI_INT, &t));
	TRUE(contains(MPI_COMBINER_HINDEXED_BLOCK, 2, INTS(2, 1), 2, AINTS(8, 0)));
	OK(MPI_Type_create_struct(1, INTS(3), AINTS(8), TYPES(MPI_INT), &t));
	TRUE(contains(MPI_COMBINER_STRUCT, 2, INTS(1, 3), 1, AINTS(8)));
	OK(MPI_Type_create_resized(MPI_INT, -4, 20, &t));
	TRUE(contains(MPI_COMBINER_RESIZED, 0, INTS(0), 2, AINTS(-4, 20)));
	OK(MPI_Type_create_subarray(1, INTS(9), INTS(2), INTS(3), MPI_ORDER_C, MPI_INT, &t));
	TRUE(contains(MPI_COMBINER_SUBARRAY, 5, INTS(1, 9, 2, 3, MPI_ORDER_C), 0, AINTS(0)));
	OK(MPI_Type_create_darray(2, 1, 1, INTS(9), INTS(MPI_DISTRIBUTE_CYCLIC), INTS(3), INTS(2), MPI_ORDER_C, MPI_INT, &t));
	TRUE(contains(MPI_COMBINER_DARRAY, 8, INTS(2, 1, 1, 9, MPI_DISTRIBUTE_CYCLIC, 3, 2, MPI_ORDER_C), 0, AINTS(0)));

	/* A member outlives its handle, and its parent. */
	MPI_Datatype outer, stale;
	OK(MPI_Type_contiguous(7, MPI_INT, &t));
	OK(MPI_Type_dup(stale = t, &outer));
	OK(MPI_Type_free(&t));
	TRUE(t == MPI_DATATYPE_NULL);
	FAILS(MPI_Type_free(&stale), MPI_ERR_TYPE);
	FAILS(MPI_Type_get_contents(outer, 0, 0, 0, NULL, NULL, &t), MPI_ERR_ARG);
	OK(MPI_Type_get_contents(outer, 0, 0, 1, NULL, NULL, &t));
	OK(MPI_Type_free(&outer));
	TRUE(contains(MPI_COMBINER_CONTIGUOUS, 1, INTS(7), 0, AINTS(0)));
	FAILS(MPI_Type_get_contents(MPI_2INT, 0, 0, 1, NULL, NULL, &t), MPI_ERR_TYPE);
}

static void names(void)
{
	char name[MPI_MAX_OBJECT_NAME], endless[1000] = {0};
	int length;
	OK(MPI_Type_get_name(MPI_DOUBLE_INT, name, &length));
	TRUE(length == 14 && !strcmp(name, "MPI_DOUBLE_INT"));
	OK(MPI_Type_dup(MPI_INT, &t));
	OK(MPI_Type_get_name(t, name, &length));
	TRUE(length == 0 && !*name);
	OK(MPI_Type_set_name(t, memset(endless, 'x', sizeof endless - 1)));
	OK(MPI_Type_get_name(t, name, &length));
	EQUAL(length, MPI_MAX_OBJECT_NAME - 1);
	FAILS(MPI_Type_set_name(t, NULL), MPI_ERR_ARG);
	OK(MPI_Type_free(&t));
}

static void fortran(void)
{
	MPI_Datatype again;
	int arguments[2];
	OK(MPI_Type_match_size(MPI_TYPECLASS_REAL, 8, &t));
	TRUE(t == MPI_REAL8);
	FAILS(MPI_Type_match_size(MPI_TYPECLASS_INTEGER, 3, &t), MPI_ERR_ARG);
	OK(MPI_Type_create_f90_integer(5, &t));
	TRUE(has_bounds(t, 4, 0, 4, 0, 4));
	OK(MPI_Type_create_f90_complex(MPI_UNDEFINED, 30, &t));
	TRUE(has_bounds(t, 8, 0, 8, 0, 8));
	OK(MPI_Type_create_f90_real(7, MPI_UNDEFINED, &t));
	TRUE(has_bounds(t, 8, 0, 8, 0, 8));
	OK(MPI_Type_create_f90_real(7, MPI_UNDEFINED, &again));
	TRUE(again == t);
	OK(MPI_Type_get_contents(t, 2, 0, 0, arguments, NULL, NULL));
	TRUE(arguments[0] == 7 && arguments[1] == MPI_UNDEFINED);
	FAILS(MPI_Type_free(&t), MPI_ERR_TYPE);
	FAILS(MPI_Type_create_f90_real(MPI_UNDEFINED, MPI_UNDEFINED, &t), MPI_ERR_ARG);
	FAILS(MPI_Type_create_f90_integer(40, &t), MPI_ERR_ARG);
}

static void bad_arguments(void)
{
	int x = 0;
	t = MPI_INT;
	FAILS(MPI_Type_free(&t), MPI_ERR_TYPE);
	FAILS(MPI_Type_commit(NULL), MPI_ERR_ARG);
	FAILS(MPI_Type_size(MPI_DATATYPE_NULL, &x), MPI_ERR_TYPE);
	FAILS(MPI_Type_contiguous(-1, MPI_INT, &t), MPI_ERR_COUNT);
	FAILS(MPI_Type_contiguous(1, MPI_INT, NULL), MPI_ERR_ARG);
	FAILS(MPI_Type_vector(1, -1, 1, MPI_INT, &t), MPI_ERR_ARG);
	FAILS(MPI_Type_indexed(-1, &x, &x, MPI_INT, &t), MPI_ERR_COUNT);
	FAILS(MPI_Type_indexed(1, &x, NULL, MPI_INT, &t), MPI_ERR_ARG);
	FAILS(MPI_Type_create_struct(2, INTS(1, 1), AINTS(0, 4), TYPES(MPI_INT, MPI_DATATYPE_NULL), &t), MPI_ERR_TYPE);
	FAILS(MPI_Get_count(MPI_STATUS_IGNORE, MPI_INT, &x), MPI_ERR_ARG);
	FAILS(MPI_Status_set_elements(&(MPI_Status){0}, MPI_INT, -1), MPI_ERR_COUNT);
	OK(MPI_Type_contiguous(1, MPI_INT, &t));
	FAILS(MPI_Send(&x, 1, t, 0, 0, MPI_COMM_SELF), MPI_ERR_TYPE);
	OK(MPI_Type_commit(&t));
	FAILS(MPI_Send(MPI_BOTTOM, 1, t, 0, 0, MPI_COMM_SELF), MPI_ERR_BUFFER);
	OK(MPI_Type_free(&t));
}

int main(void)
{
	begin();
	bounds();
	arrays();
	contents();
	names();
	fortran();
	bad_arguments();
	return end();
}
