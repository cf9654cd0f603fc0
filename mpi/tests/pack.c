/* Packing, and messages of datatypes that are large, deep or far-flung. ranks: 2 */
#include "check.h"

#include <complex.h>
#include <pthread.h>
#include <wchar.h>

static void native(void)
{
	struct {
		double value;
		int index;
	} pairs[2] = {{1.5, 7}, {-2, 9}}, got[2] = {{0}};
	char packed[28];
	int position = 0, bytes, x = 5, y = 0;
	OK(MPI_Pack_size(2, MPI_DOUBLE_INT, MPI_COMM_WORLD, &bytes));
	EQUAL(bytes, 24);
	OK(MPI_Pack(&x, 1, MPI_INT, packed, sizeof packed, &position, MPI_COMM_WORLD));
	OK(MPI_Pack(pairs, 2, MPI_DOUBLE_INT, packed, sizeof packed, &position, MPI_COMM_WORLD));
	FAILS(MPI_Pack(&x, 1, MPI_CHAR, packed, sizeof packed, &position, MPI_COMM_WORLD), MPI_ERR_TRUNCATE);
	EQUAL(position, 28);
	position = 0;
	OK(MPI_Unpack(packed, sizeof packed, &position, &y, 1, MPI_INT, MPI_COMM_WORLD));
	OK(MPI_Unpack(packed, sizeof packed, &position, got, 2, MPI_DOUBLE_INT, MPI_COMM_WORLD));
	TRUE(y == 5 && got[0].value == 1.5 && got[1].value == -2 && got[1].index == 9);
	FAILS(MPI_Unpack(packed, sizeof packed, &position, &y, 1, MPI_INT, MPI_COMM_WORLD), MPI_ERR_TRUNCATE);
	FAILS(MPI_Pack(&x, 1, MPI_INT, packed, sizeof packed, NULL, MPI_COMM_WORLD), MPI_ERR_ARG);
	FAILS(MPI_Pack_size(-1, MPI_INT, MPI_COMM_WORLD, &bytes), MPI_ERR_COUNT);
}

#define EXTERNAL(c_type, type, value, want) \
	do { \
		c_type given = value, back = 0; \
		char packed[32]; \
		MPI_Aint bytes, position = 0; \
		OK(MPI_Pack_external_size("external32", 1, type, &bytes)); \
		EQUAL(bytes, sizeof want - 1); \
		OK(MPI_Pack_external("external32", &given, 1, type, packed, bytes, &position)); \
		TRUE(position == bytes && !memcmp(packed, want, bytes)); \
		position = 0; \
		OK(MPI_Unpack_external("external32", packed, bytes, &position, &back, 1, type)); \
		TRUE(position == bytes && back == given); \
		FAILS(MPI_Unpack_external("external32", packed, bytes, &position, &back, 1, type), MPI_ERR_TRUNCATE); \
	} while (0)

static void external(void)
{
	EXTERNAL(int, MPI_INT, 0x01020304, "\1\2\3\4");
	EXTERNAL(long, MPI_LONG, -2, "\xff\xff\xff\xfe");
	EXTERNAL(unsigned long, MPI_UNSIGNED_LONG, 0x80000001, "\x80\0\0\1");
	EXTERNAL(wchar_t, MPI_WCHAR, 0x9001, "\x90\1");
	EXTERNAL(double, MPI_DOUBLE, -2, "\xc0\0\0\0\0\0\0\0");
	EXTERNAL(float complex, MPI_C_FLOAT_COMPLEX, 2 - 2 * I, "\x40\0\0\0\xc0\0\0\0");
	EXTERNAL(long double, MPI_LONG_DOUBLE, 1.5, "\x3f\xff\x80\0\0\0\0\0\0\0\0\0\0\0\0\0");
	FAILS(MPI_Pack_external_size("other", 1, MPI_INT, &(MPI_Aint){0}), MPI_ERR_UNSUPPORTED_DATAREP);
}

/* Between its three parts most addresses are not mapped. */
static MPI_Datatype absolute(int *stack, int *heap, int length, int *global)
{
	MPI_Aint at[3];
	MPI_Datatype type;
	OK(MPI_Get_address(stack, &at[0]));
	OK(MPI_Get_address(heap, &at[1]));
	OK(MPI_Address(global, &at[2]));
	EQUAL(MPI_Aint_add(at[1], MPI_Aint_diff(at[2], at[1])), global);
	OK(MPI_Type_create_hindexed(3, (int[]){1, length, 1}, at, MPI_INT, &type));
	OK(MPI_Type_commit(&type));
	return type;
}

static void bottom(int length)
{
	static int global[2];
	int stack[2] = {rank + 10, -1}, *heap = calloc(2 * length, sizeof *heap);
	global[0] = rank + 20;
	for (int i = 0; i < length; i++)
		heap[i] = i + rank;
	MPI_Datatype out = absolute(stack, heap, length, global), in = absolute(stack + 1, heap + length, length, global + 1);
	OK(MPI_Sendrecv(MPI_BOTTOM, 1, out, 1 - rank, 0, MPI_BOTTOM, 1, in, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
	TRUE(stack[1] == 11 - rank && global[1] == 21 - rank);
	for (int i = 0; i < length; i++)
		EQUAL(heap[length + i], i + 1 - rank);
	OK(MPI_Type_free(&out));
	OK(MPI_Type_free(&in));
	free(heap);
}

/* Sends the even ints of an array into its odd ones, by a type that is freed while the messages are under way. */
static void interleave(MPI_Datatype evens, int count)
{
	int *array = malloc(2 * count * sizeof *array);
	MPI_Request requests[2];
	for (int i = 0; i < 2 * count; i++)
		array[i] = i % 2 ? -1 : i + rank;
	OK(MPI_Type_commit(&evens));
	OK(MPI_Irecv(array + 1, 1, evens, 1 - rank, 0, MPI_COMM_WORLD, &requests[0]));
	OK(MPI_Send_init(array, 1, evens, 1 - rank, 0, MPI_COMM_WORLD, &requests[1]));
	OK(MPI_Type_free(&evens));
	OK(MPI_Start(&requests[1]));
	OK(MPI_Wait(&requests[0], MPI_STATUS_IGNORE));
	OK(MPI_Wait(&requests[1], MPI_STATUS_IGNORE));
	OK(MPI_Request_free(&requests[1]));
	for (int i = 0; i < 2 * count; i++)
		EQUAL(array[i], i % 2 ? i - rank : i + rank);
	free(array);
}

static MPI_Datatype deep(int depth)
{
	MPI_Datatype type, inner;
	OK(MPI_Type_dup(MPI_INT, &type));
	for (int i = 1; i < depth; i++) {
		inner = type;
		OK(MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 8}, (MPI_Datatype[]){MPI_INT, inner}, &type));
		OK(MPI_Type_free(&inner));
	}
	return type;
}

enum { THREADS = 4, SHARED = 300 };
static MPI_Datatype shared[SHARED];

/* Threads race to be the first to use each datatype, each through a parent of its own. */
static void *use_shared(void *unused)
{
	for (int i = 0; i < SHARED; i++) {
		int array[] = {i, 0, -i}, got[2], position = 0;
		MPI_Datatype own;
		OK(MPI_Type_dup(shared[i], &own));
		OK(MPI_Pack(array, 1, own, got, sizeof got, &position, MPI_COMM_WORLD));
		TRUE(got[0] == i && got[1] == -i);
		OK(MPI_Type_free(&own));
	}
	return unused;
}

static void threads(void)
{
	pthread_t all[THREADS];
	for (int i = 0; i < SHARED; i++) {
		OK(MPI_Type_vector(2, 1, 2, MPI_INT, &shared[i]));
		OK(MPI_Type_commit(&shared[i]));
	}
	for (int i = 0; i < THREADS; i++)
		EQUAL(pthread_create(&all[i], NULL, use_shared, NULL), 0);
	for (int i = 0; i < THREADS; i++)
		EQUAL(pthread_join(all[i], NULL), 0);
	for (int i = 0; i < SHARED; i++)
		OK(MPI_Type_free(&shared[i]));
}

int main(void)
{
	MPI_Datatype evens;
	begin_at(MPI_THREAD_MULTIPLE);
	threads();
	native();
	external();
	bottom(3);
	bottom(300000);
	OK(MPI_Type_vector(300000, 1, 2, MPI_INT, &evens));
	interleave(evens, 300000);
	interleave(deep(20000), 20000);
	return end();
}
