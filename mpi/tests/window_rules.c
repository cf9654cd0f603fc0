/* What a window is asked about, what it refuses, and the memory of shared and dynamic ones. ranks: 3 */
#include "check.h"

#include <stdbool.h>
#include <stdint.h>

static int next, raised, deleted;
static MPI_Win raised_on;

static void note_error(MPI_Win *win, int *code, ...) { raised_on = *win, raised = *code; }

static int note_deletion(MPI_Win win, int keyval, void *value, void *state)
{
	(void)win, (void)keyval, (void)state;
	deleted += *(int *)value;
	return MPI_SUCCESS;
}

static void *attribute(MPI_Win win, int keyval)
{
	void *value;
	int flag;
	OK(MPI_Win_get_attr(win, keyval, &value, &flag));
	return flag ? value : NULL;
}

static MPI_Info hint(const char *key)
{
	MPI_Info info;
	OK(MPI_Info_create(&info));
	OK(MPI_Info_set(info, key, "true"));
	return info;
}

static void queries(MPI_Win win, void *base, MPI_Aint bytes)
{
	TRUE(attribute(win, MPI_WIN_BASE) == base);
	EQUAL(*(MPI_Aint *)attribute(win, MPI_WIN_SIZE), bytes);
	EQUAL(*(int *)attribute(win, MPI_WIN_DISP_UNIT), rank + 1);
	EQUAL(*(int *)attribute(win, MPI_WIN_CREATE_FLAVOR), MPI_WIN_FLAVOR_CREATE);
	EQUAL(*(int *)attribute(win, MPI_WIN_MODEL), MPI_WIN_UNIFIED);
	static int values[] = {1, 10};
	int keyval, length, flag;
	OK(MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, note_deletion, &keyval, NULL));
	OK(MPI_Win_set_attr(win, keyval, &values[0]));
	TRUE(attribute(win, keyval) == &values[0]);
	OK(MPI_Win_delete_attr(win, keyval));
	TRUE(deleted == 1 && !attribute(win, keyval));
	OK(MPI_Win_set_attr(win, keyval, &values[1]));
	OK(MPI_Win_free_keyval(&keyval));
	FAILS(MPI_Win_set_attr(win, MPI_WIN_BASE, NULL), MPI_ERR_KEYVAL);

	char text[MPI_MAX_OBJECT_NAME];
	OK(MPI_Win_set_name(win, "halo"));
	OK(MPI_Win_get_name(win, text, &length));
	TRUE(length == 4 && strcmp(text, "halo") == 0);
	MPI_Info given = hint("no_locks"), used;
	OK(MPI_Win_set_info(win, given));
	OK(MPI_Win_get_info(win, &used));
	OK(MPI_Info_get(used, "no_locks", 10, text, &flag));
	TRUE(flag && strcmp(text, "true") == 0);
	MPI_Group group;
	OK(MPI_Win_get_group(win, &group));
	OK(MPI_Group_rank(group, &length));
	EQUAL(length, rank);
	TRUE(MPI_Win_f2c(MPI_Win_c2f(win)) == win);
}

static void bad_operations(MPI_Win win)
{
	char data[64] = {0};
	FAILS(MPI_Put(data, 1, MPI_CHAR, next, 0, 1, MPI_CHAR, win), MPI_ERR_RMA_SYNC);
	OK(MPI_Win_fence(MPI_MODE_NOPRECEDE, win));
	/* The unit is the target's, so this is its last byte. */
	MPI_Aint last = 12 / (next + 1);
	OK(MPI_Put("x", 1, MPI_CHAR, next, last, 1, MPI_CHAR, win));
	FAILS(MPI_Put(data, 2, MPI_CHAR, next, last, 2, MPI_CHAR, win), MPI_ERR_RMA_RANGE);
	FAILS(MPI_Get(data, 1, MPI_CHAR, next, INT64_MAX, 1, MPI_CHAR, win), MPI_ERR_RMA_RANGE);
	FAILS(MPI_Get(data, 1, MPI_CHAR, next, -1, 1, MPI_CHAR, win), MPI_ERR_DISP);
	FAILS(MPI_Get(data, 1, MPI_CHAR, size, 0, 1, MPI_CHAR, win), MPI_ERR_RANK);
	FAILS(MPI_Get(data, 1, MPI_CHAR, next, 0, 2, MPI_CHAR, win), MPI_ERR_TRUNCATE);
	FAILS(MPI_Put(data, 2, MPI_CHAR, next, 0, 1, MPI_CHAR, win), MPI_ERR_TRUNCATE);
	FAILS(MPI_Put(data, 1, MPI_CHAR, next, 0, -1, MPI_CHAR, win), MPI_ERR_COUNT);
	FAILS(MPI_Put(data, 1, MPI_CHAR, next, 0, 1, MPI_DATATYPE_NULL, win), MPI_ERR_TYPE);
	FAILS(MPI_Accumulate(data, 1, MPI_INT, next, 0, 1, MPI_FLOAT, MPI_SUM, win), MPI_ERR_TYPE);
	FAILS(MPI_Accumulate(data, 1, MPI_INT, next, 0, 1, MPI_INT, MPI_NO_OP, win), MPI_ERR_OP);
	FAILS(MPI_Compare_and_swap(data, data, data + 8, MPI_FLOAT, next, 0, win), MPI_ERR_TYPE);
	OK(MPI_Put(NULL, 0, MPI_INT, next, 1000, 0, MPI_INT, win));
	OK(MPI_Fetch_and_op(data, data + 8, MPI_INT, MPI_PROC_NULL, 1000, MPI_SUM, win));
	FAILS(MPI_Win_lock_all(0, win), MPI_ERR_RMA_SYNC);
	FAILS(MPI_Win_flush(next, win), MPI_ERR_RMA_SYNC);
	FAILS(MPI_Win_free(&win), MPI_ERR_RMA_SYNC);
	OK(MPI_Win_fence(MPI_MODE_NOSUCCEED, win));
	FAILS(MPI_Put(data, 1, MPI_CHAR, next, 0, 1, MPI_CHAR, win), MPI_ERR_RMA_SYNC);
}

/* No refusal harms the window. */
static void bad_epochs(MPI_Win win)
{
	FAILS(MPI_Win_unlock(next, win), MPI_ERR_RMA_SYNC);
	FAILS(MPI_Win_unlock_all(win), MPI_ERR_RMA_SYNC);
	FAILS(MPI_Win_complete(win), MPI_ERR_RMA_SYNC);
	FAILS(MPI_Win_wait(win), MPI_ERR_RMA_SYNC);
	FAILS(MPI_Win_flush_local_all(win), MPI_ERR_RMA_SYNC);
	FAILS(MPI_Win_lock(0, next, 0, win), MPI_ERR_LOCKTYPE);
	FAILS(MPI_Win_lock_all(MPI_MODE_NOPUT, win), MPI_ERR_ASSERT);
	OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, win));
	FAILS(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, win), MPI_ERR_RMA_SYNC);
	FAILS(MPI_Win_flush(rank, win), MPI_ERR_RMA_SYNC);
	FAILS(MPI_Win_fence(0, win), MPI_ERR_RMA_SYNC);
	FAILS(MPI_Win_start(MPI_GROUP_EMPTY, 0, win), MPI_ERR_RMA_SYNC);
	FAILS(MPI_Win_free(&win), MPI_ERR_RMA_SYNC);
	OK(MPI_Win_unlock(next, win));
	FAILS(MPI_Win_attach(win, &rank, 4), MPI_ERR_RMA_FLAVOR);
}

static void created(void)
{
	char memory[13] = {0};
	MPI_Win win;
	FAILS(MPI_Win_create(memory, -1, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win), MPI_ERR_SIZE);
	FAILS(MPI_Win_create(memory, 1, 0, MPI_INFO_NULL, MPI_COMM_WORLD, &win), MPI_ERR_DISP);
	FAILS(MPI_Win_create(memory, rank == 1 ? -1 : 1, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win), MPI_ERR_SIZE);
	FAILS(MPI_Win_allocate_shared(8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, rank == 0 ? NULL : &(void *){NULL}, &win), MPI_ERR_ARG);
	FAILS(MPI_Win_fence(0, win), MPI_ERR_WIN);
	FAILS(MPI_Win_allocate(rank == 1 ? INT64_MAX / 8 : 8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &(void *){NULL}, &win), MPI_ERR_NO_MEM);
	OK(MPI_Win_create(memory, sizeof memory, rank + 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win));
	MPI_Errhandler handler;
	OK(MPI_Win_get_errhandler(win, &handler));
	TRUE(handler == MPI_ERRORS_ARE_FATAL);
	OK(MPI_Win_create_errhandler(note_error, &handler));
	OK(MPI_Win_set_errhandler(win, handler));
	OK(MPI_Errhandler_free(&handler));
	OK(MPI_Win_call_errhandler(win, MPI_ERR_OTHER));
	TRUE(raised == MPI_ERR_OTHER && raised_on == win);
	queries(win, memory, sizeof memory);
	bad_operations(win);
	EQUAL(memory[12], 'x');
	bad_epochs(win);
	EQUAL(raised, MPI_ERR_RMA_FLAVOR);
	EQUAL(deleted, 1);
	OK(MPI_Win_free(&win));
	EQUAL(deleted, 11);
}

/* Reports shared memory that begins at an address, and is in no file system where a kill could leave it. */
static bool is_segment(void *address)
{
	char line[512];
	bool found = false;
	FILE *maps = fopen("/proc/self/maps", "r");
	while (fgets(line, sizeof line, maps))
		found |= strtoull(line, NULL, 16) == (uintptr_t)address && strstr(line, " /memfd:muster ");
	fclose(maps);
	return found;
}

/* Rank 0 has no memory. The others read each other's by plain loads. */
static void shared(bool gaps)
{
	MPI_Info info = gaps ? hint("alloc_shared_noncontig") : MPI_INFO_NULL;
	MPI_Win win;
	MPI_Aint bytes;
	int *own, *first, *second, unit;
	OK(MPI_Win_allocate_shared(rank * sizeof(int), sizeof(int), info, MPI_COMM_WORLD, &own, &win));
	OK(MPI_Win_shared_query(win, MPI_PROC_NULL, &bytes, &unit, &first));
	TRUE(bytes == sizeof(int) && unit == sizeof(int));
	OK(MPI_Win_shared_query(win, 2, &bytes, &unit, &second));
	TRUE(gaps ? (uintptr_t)second % 4096 == 0 : second == first + 1);
	TRUE(own == (rank == 2 ? second : rank == 0 && gaps ? NULL : first));
	if (rank > 0)
		*own = 100 + rank;
	OK(MPI_Win_fence(0, win));
	TRUE(*first == 101 && *second == 102);
	TRUE(is_segment(first));
	OK(MPI_Win_free(&win));
	TRUE(!is_segment(first));
}

/* A flush after a plain copy is answered without the engine, but never wrongly. */
static void flushes(void)
{
	MPI_Win win;
	OK(MPI_Win_allocate(sizeof(int), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &(void *){NULL}, &win));
	OK(MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN));
	OK(MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win));
	OK(MPI_Put(&rank, 1, MPI_INT, next, 0, 1, MPI_INT, win));
	OK(MPI_Win_unlock(next, win));
	FAILS(MPI_Win_flush(next, win), MPI_ERR_RMA_SYNC);
	OK(MPI_Win_fence(0, win));
	OK(MPI_Put(&rank, 1, MPI_INT, next, 0, 1, MPI_INT, win));
	FAILS(MPI_Win_flush(next, win), MPI_ERR_RMA_SYNC);
	OK(MPI_Win_fence(0, win));
	OK(MPI_Win_lock_all(0, win));
	OK(MPI_Barrier(MPI_COMM_WORLD));
	OK(MPI_Put(&rank, 1, MPI_INT, next, 0, 1, MPI_INT, win));
	OK(MPIX_Win_revoke(win));
	FAILS(MPI_Win_flush(next, win), MPIX_ERR_REVOKED);
	FAILS(MPI_Win_free(&win), MPIX_ERR_REVOKED);
}

/* The target refuses what is not attached, however it travels, and touches nothing. */
static void dynamic(void)
{
	enum { N = 20000 };
	static int memory[N], data[N], places[N / 2];
	MPI_Win win;
	MPI_Aint bases[3];
	MPI_Request request;
	OK(MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win));
	OK(MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN));
	OK(MPI_Win_attach(win, &memory[0], sizeof(int)));
	OK(MPI_Win_attach(win, &memory[2], sizeof(int)));
	OK(MPI_Allgather(&(int *){memory}, 1, MPI_AINT, bases, 1, MPI_AINT, MPI_COMM_WORLD));
	for (int i = 0; i < N; i++)
		data[i] = 7, places[i / 2] = i / 2 * 2 ^ (i / 2 % 4 == 3);
	OK(MPI_Win_lock_all(0, win));
	FAILS(MPI_Put(data, 1, MPI_INT, next, 0, 1, MPI_INT, win), MPI_ERR_RMA_RANGE);
	for (int i = 0; i < 5; i++) {
		int n = (int[]){2, N, 5, N / 2, 2}[i];
		MPI_Datatype type;
		OK(i < 2 ? MPI_Type_contiguous(n, MPI_INT, &type) : MPI_Type_create_indexed_block(n, 1, places, MPI_INT, &type));
		OK(MPI_Type_commit(&type));
		int want = i < 4 ? MPI_ERR_RMA_RANGE : MPI_SUCCESS;
		OK(MPI_Put(data, n, MPI_INT, next, bases[next], 1, type, win));
		FAILS(MPI_Win_flush(next, win), want);
		OK(MPI_Accumulate(data, n, MPI_INT, next, bases[next], 1, type, MPI_MAX, win));
		FAILS(MPI_Win_flush_all(win), want);
		OK(MPI_Get_accumulate(NULL, 0, MPI_INT, data, n, MPI_INT, next, bases[next], 1, type, MPI_NO_OP, win));
		FAILS(MPI_Win_flush(next, win), want);
		OK(MPI_Rget(data, n, MPI_INT, next, bases[next], 1, type, win, &request));
		FAILS(MPI_Wait(&request, MPI_STATUS_IGNORE), want);
		OK(MPI_Win_flush(next, win));
		OK(MPI_Type_free(&type));
	}
	OK(MPI_Barrier(MPI_COMM_WORLD));
	for (int i = 0; i < N; i++)
		TRUE(data[i] == 7 && memory[i] == (i == 0 || i == 2 ? 7 : 0));
	OK(MPI_Win_detach(win, memory));
	FAILS(MPI_Win_detach(win, memory), MPI_ERR_RMA_ATTACH);
	OK(MPI_Barrier(MPI_COMM_WORLD));
	OK(MPI_Get(data, 1, MPI_INT, next, bases[next], 1, MPI_INT, win));
	FAILS(MPI_Win_unlock_all(win), MPI_ERR_RMA_RANGE);

	/* A revoke reaches every rank, and leaves the communicator alone. */
	OK(MPI_Barrier(MPI_COMM_WORLD));
	if (rank == 0)
		OK(MPIX_Win_revoke(win));
	FAILS(MPI_Win_fence(0, win), MPIX_ERR_REVOKED);
	int revoked;
	MPI_Group failed;
	OK(MPIX_Win_is_revoked(win, &revoked));
	OK(MPIX_Win_get_failed(win, &failed));
	TRUE(revoked && failed == MPI_GROUP_EMPTY);
	FAILS(MPI_Win_free(&win), MPIX_ERR_REVOKED);
	TRUE(win == MPI_WIN_NULL);
	OK(MPI_Barrier(MPI_COMM_WORLD));
}

int main(void)
{
	begin();
	next = (rank + 1) % size;
	created();
	shared(false);
	shared(true);
	flushes();
	dynamic();
	return end();
}
