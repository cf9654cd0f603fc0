/* The collectives that take an operator, and the operators, on 4 ranks. */
#include "forms.h"

#include <complex.h>
#include <math.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#define WORLD MPI_COMM_WORLD

static pthread_t caller;

/* Joins decimal digits, which shows the order of the operands. */
static void append(void *in, void *inout, int *count, MPI_Datatype *type)
{
	int *low = in, *high = inout, own;
	TRUE(*type == MPI_INT);
	TRUE(form != BLOCKING || pthread_equal(pthread_self(), caller));
	OK(MPI_Comm_rank(WORLD, &own));
	for (int i = 0; i < *count; i++) {
		int scale = 10;
		while (scale <= high[i])
			scale *= 10;
		high[i] += low[i] * scale;
	}
}

static void each_collective(MPI_Op op, bool in_place)
{
	int mine[5], result[5], prefixes[] = {-1, 1, 12, 123, 1234};
	const void *send = in_place ? MPI_IN_PLACE : mine;
#define RESET() (fill(mine, 5, rank + 1, 1), fill(result, 5, in_place ? rank + 1 : -1, in_place))
	RESET();
	OK(REDUCE(rank == 2 ? send : mine, rank == 2 ? result : NULL, 2, MPI_INT, op, 2, WORLD));
	if (rank == 2)
		HOLDS(result, 1234, 2345);
	RESET();
	OK(ALLREDUCE(send, result, 2, MPI_INT, op, WORLD));
	HOLDS(result, 1234, 2345);
	RESET();
	OK(SCAN(send, result, 1, MPI_INT, op, WORLD));
	HOLDS(result, prefixes[rank + 1]);
	RESET();
	OK(EXSCAN(send, rank > 0 || in_place ? result : NULL, 1, MPI_INT, op, WORLD));
	HOLDS(result, rank == 0 && in_place ? 1 : prefixes[rank]);
	RESET();
	OK(REDUCE_SCATTER_BLOCK(send, result, 1, MPI_INT, op, WORLD));
	HOLDS(result, 1234 + 1111 * rank);
	RESET();
	OK(REDUCE_SCATTER(send, rank != 1 || in_place ? result : NULL, ((int[]){2, 0, 1, 2}), MPI_INT, op, WORLD));
	if (rank != 1)
		HOLDS(result, 1234 + 1111 * rank);
}

#define REDUCES(type, datatype, op, operand, want) \
	do { \
		type in[2] = {operand, operand}, out[2]; \
		OK(MPI_Allreduce(in, out, 2, datatype, op, WORLD)); \
		TRUE(out[0] == (type)(want) && out[1] == out[0]); \
	} while (0)

#define ORDERED(type, datatype) \
	REDUCES(type, datatype, MPI_SUM, rank + 1, 10); \
	REDUCES(type, datatype, MPI_PROD, rank + 1, 24); \
	REDUCES(type, datatype, MPI_MIN, rank - 1, (type)-1 < (type)1 ? -1 : 0); \
	REDUCES(type, datatype, MPI_MAX, rank - 1, (type)-1 < (type)1 ? 2 : -1)

#define TRUTH(type, datatype) \
	REDUCES(type, datatype, MPI_LAND, rank + 1, 1); \
	REDUCES(type, datatype, MPI_LAND, rank, 0); \
	REDUCES(type, datatype, MPI_LOR, rank & 2, 1); \
	REDUCES(type, datatype, MPI_LXOR, rank, 1)

#define INTEGER(type, datatype) \
	ORDERED(type, datatype); \
	TRUTH(type, datatype); \
	REDUCES(type, datatype, MPI_BAND, 8 | rank, 8); \
	REDUCES(type, datatype, MPI_BOR, 1 << rank, 15); \
	REDUCES(type, datatype, MPI_BXOR, rank + 1, 4)

#define COMPLEX(type, datatype) \
	REDUCES(type, datatype, MPI_SUM, rank + I, 6 + 4 * I); \
	REDUCES(type, datatype, MPI_PROD, 1 + I, -4)

#define PAIR(value_type, index_type, datatype) \
	do { \
		struct { \
			value_type value; \
			index_type index; \
		} in[2] = {{rank / 2, 9 - rank}, {-rank, rank}}, least[2], most[2]; \
		OK(MPI_Allreduce(in, least, 2, datatype, MPI_MINLOC, WORLD)); \
		OK(MPI_Allreduce(in, most, 2, datatype, MPI_MAXLOC, WORLD)); \
		TRUE(least[0].value == 0 && least[0].index == 8 && least[1].value == -3 && least[1].index == 3); \
		TRUE(most[0].value == 1 && most[0].index == 6 && most[1].value == 0 && most[1].index == 0); \
	} while (0)

static void predefined(void)
{
	INTEGER(signed char, MPI_CHAR);
	INTEGER(short, MPI_SHORT);
	INTEGER(int, MPI_INTEGER);
	INTEGER(MPI_Aint, MPI_AINT);
	INTEGER(uint8_t, MPI_BYTE);
	INTEGER(uint16_t, MPI_UINT16_T);
	INTEGER(unsigned, MPI_UNSIGNED);
	INTEGER(unsigned long long, MPI_UNSIGNED_LONG_LONG);
	TRUTH(bool, MPI_C_BOOL);
	TRUTH(int, MPI_LOGICAL);
	ORDERED(float, MPI_REAL);
	ORDERED(double, MPI_DOUBLE);
	ORDERED(long double, MPI_LONG_DOUBLE);
#ifdef __SIZEOF_FLOAT128__
	ORDERED(__float128, MPI_REAL16);
#endif
	REDUCES(uint16_t, MPIX_C_FLOAT16, MPI_SUM, 0x3c00, 0x4400); /* 1 and 4 */
	COMPLEX(float complex, MPI_COMPLEX);
	COMPLEX(double complex, MPI_C_DOUBLE_COMPLEX);
	COMPLEX(long double complex, MPI_C_LONG_DOUBLE_COMPLEX);
	PAIR(int, int, MPI_2INT);
	PAIR(float, int, MPI_FLOAT_INT);
	PAIR(float, float, MPI_2REAL);
	PAIR(double, double, MPI_2DOUBLE_PRECISION);
	PAIR(short, int, MPI_SHORT_INT);
	PAIR(long, int, MPI_LONG_INT);
	PAIR(double, int, MPI_DOUBLE_INT);
	PAIR(long double, int, MPI_LONG_DOUBLE_INT);
}

#define EXTREMES(type, datatype) \
	do { \
		type in[2] = {rank == 2 ? NAN : 1, rank == 1 ? -0.0 : 0.0}, least[2], most[2]; \
		OK(MPI_Allreduce(in, least, 2, datatype, MPI_MIN, WORLD)); \
		OK(MPI_Allreduce(in, most, 2, datatype, MPI_MAX, WORLD)); \
		TRUE(isnan(least[0]) && isnan(most[0]) && signbit(least[1]) && !signbit(most[1])); \
	} while (0)

static void large(void)
{
	enum { N = 300001 };
	static int values[N];
	fill(values, N, rank, 1);
	OK(MPI_Allreduce(values, values, N, MPI_INT, MPI_SUM, WORLD));
	for (int i = 0; i < N; i++)
		EQUAL(values[i], 4 * i + 6);
}

static void local(MPI_Op op)
{
	int in[] = {1, 2}, inout[] = {3, 0}, commutes;
	OK(MPI_Reduce_local(in, inout, 2, MPI_INT, op));
	HOLDS(inout, 13, 20);
	OK(MPI_Reduce_local(in, inout, 2, MPI_INT, MPI_SUM));
	HOLDS(inout, 14, 22);
	OK(MPI_Reduce_local(in, inout, 1, MPI_INT, MPI_LXOR));
	HOLDS(inout, 0, 22);
	OK(MPI_Reduce_local(NULL, NULL, 0, MPI_INT, MPI_SUM));
	FAILS(MPI_Reduce_local(MPI_IN_PLACE, inout, 1, MPI_INT, MPI_SUM), MPI_ERR_BUFFER);
	FAILS(MPI_Reduce_local(in, inout, 1, MPI_INT, MPI_MAXLOC), MPI_ERR_OP);
	OK(MPI_Op_commutative(op, &commutes));
	EQUAL(commutes, 0);
	OK(MPI_Op_commutative(MPI_SUM, &commutes));
	EQUAL(commutes, 1);
	FAILS(MPI_Op_commutative(MPI_OP_NULL, &commutes), MPI_ERR_OP);
}

static void bad_arguments(void)
{
	int in[4] = {0}, out[4];
	FAILS(REDUCE(in, out, 1, MPI_INT, MPI_SUM, -1, WORLD), MPI_ERR_ROOT);
	FAILS(REDUCE(MPI_IN_PLACE, out, 1, MPI_INT, MPI_SUM, (rank + 1) % 4, WORLD), MPI_ERR_BUFFER);
	FAILS(ALLREDUCE(in, out, 1, MPI_INT, MPI_OP_NULL, WORLD), MPI_ERR_OP);
	FAILS(ALLREDUCE(in, out, 1, MPI_INT, MPI_REPLACE, WORLD), MPI_ERR_OP);
	FAILS(ALLREDUCE(in, out, 1, MPI_FLOAT, MPI_BAND, WORLD), MPI_ERR_OP);
	FAILS(ALLREDUCE(in, out, 1, MPI_COMPLEX, MPI_MAX, WORLD), MPI_ERR_OP);
	FAILS(ALLREDUCE(MPI_IN_PLACE, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER);
	FAILS(SCAN(in, out, -1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_COUNT);
	FAILS(EXSCAN(in, out, 1, MPI_DATATYPE_NULL, MPI_SUM, WORLD), MPI_ERR_TYPE);
	FAILS(REDUCE_SCATTER(in, out, NULL, MPI_INT, MPI_SUM, WORLD), MPI_ERR_ARG);
	FAILS(REDUCE_SCATTER_BLOCK(in, out, -1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_COUNT);
}

int main(void)
{
	MPI_Op op, sum = MPI_SUM;
	begin();
	caller = pthread_self();
	OK(MPI_Op_create(append, 0, &op));
	local(op);
	for (form = 0; form < FORMS; form++) {
		each_collective(op, false);
		each_collective(op, true);
		bad_arguments();
		OK(ALLREDUCE(NULL, NULL, 0, MPI_INT, op, WORLD));
	}
	predefined();
	EXTREMES(double, MPI_DOUBLE);
	EXTREMES(long double, MPI_LONG_DOUBLE);
	large();

	/* An operation outlives its operator. */
	int digit = rank + 1, digits;
	OK(MPI_Iallreduce(&digit, &digits, 1, MPI_INT, op, WORLD, &request));
	OK(MPI_Op_free(&op));
	TRUE(op == MPI_OP_NULL);
	OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
	EQUAL(digits, 1234);
	FAILS(MPI_Op_free(&op), MPI_ERR_OP);
	FAILS(MPI_Op_free(&sum), MPI_ERR_OP);
	FAILS(MPI_Op_create(NULL, 1, &op), MPI_ERR_ARG);
	return end();
}
