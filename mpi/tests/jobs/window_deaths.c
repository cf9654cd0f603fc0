/* Deaths around windows. With "scenes", the last of 8 ranks dies at one chosen point after another, and the rest shrink.
 * With "storm SEED", all but two ranks die at random times. With "fatal" or "handled", one dies in an epoch of MPI_Win_post. */
#include "../check.h"

#include <signal.h>
#include <stdbool.h>
#include <sys/time.h>

enum { N = 100000, POISON = -7 };

static MPI_Comm comm;
static MPI_Win win;
static MPI_Group everyone;
static MPI_Aint bases[8];
static int last, *own, memory[N], data[N];

static void die(int signal) { (void)signal, raise(SIGKILL); }

static void last_dies(void)
{
	if (rank == last)
		die(0);
}

/* Reports that a call has succeeded. Only a death may keep it from that. */
static bool well(int code)
{
	TRUE(code == MPI_SUCCESS || code == MPIX_ERR_PROC_FAILED || code == MPIX_ERR_REVOKED);
	return code == MPI_SUCCESS;
}

/* The others may see the revoke of a rank that has met the death first. */
#define BROKEN(call) TRUE(!well(call))

static bool make(int flavor)
{
	own = memset(memory, 0, sizeof memory);
	memset(bases, 0, sizeof bases);
	if (!well(flavor == MPI_WIN_FLAVOR_CREATE ? MPI_Win_create(memory, sizeof memory, 1, MPI_INFO_NULL, comm, &win)
		: flavor == MPI_WIN_FLAVOR_ALLOCATE ? MPI_Win_allocate(sizeof memory, 1, MPI_INFO_NULL, comm, &own, &win)
		: flavor == MPI_WIN_FLAVOR_SHARED ? MPI_Win_allocate_shared(sizeof memory, 1, MPI_INFO_NULL, comm, &own, &win)
		: MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &win))) {
		TRUE(win == MPI_WIN_NULL);
		return false;
	}
	OK(MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN));
	if (flavor != MPI_WIN_FLAVOR_DYNAMIC)
		return true;
	OK(MPI_Win_attach(win, memory, sizeof memory));
	return well(MPI_Allgather(&own, 1, MPI_AINT, bases, 1, MPI_AINT, comm));
}

/* Returns once every live rank has come. */
static void meet(void) { well(MPIX_Comm_agree(comm, &(int){1})); }

static void use(MPI_Comm next)
{
	comm = next;
	OK(MPI_Comm_rank(comm, &rank));
	OK(MPI_Comm_size(comm, &size));
	OK(MPI_Comm_group(comm, &everyone));
	last = size - 1;
}

/* Frees the window, and shrinks. Meanwhile nothing may write to its memory, or to the buffer of its operations. */
static void recover(void)
{
	if (win != MPI_WIN_NULL)
		well(MPI_Win_free(&win));
	TRUE(win == MPI_WIN_NULL);
	for (int i = 0; i < N; i++)
		memory[i] = data[i] = POISON;
	MPI_Comm smaller;
	OK(MPIX_Comm_shrink(comm, &smaller));
	for (int i = 0; i < N; i++)
		TRUE(memory[i] == POISON && data[i] == POISON);
	use(smaller);
}

/* The victim holds rank 0 exclusively, and shares rank 1. */
static void lock_holder(void)
{
	TRUE(make(MPI_WIN_FLAVOR_ALLOCATE));
	if (rank == last) {
		OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win));
		OK(MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, win));
		OK(MPI_Put(&size, 1, MPI_INT, 0, 0, 1, MPI_INT, win));
		OK(MPI_Win_flush(0, win));
	}
	meet();
	last_dies();
	FAILS(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win), MPIX_ERR_PROC_FAILED);
	FAILS(MPI_Win_lock_all(0, win), MPIX_ERR_PROC_FAILED);
	OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win));
	OK(MPI_Win_unlock(1, win));
	OK(MPI_Win_lock(MPI_LOCK_SHARED, 0, MPI_MODE_NOCHECK, win));
	OK(MPI_Get(data, 1, MPI_INT, 0, 0, 1, MPI_INT, win));
	OK(MPI_Win_unlock(0, win));
	EQUAL(data[0], size);
	MPI_Group failed;
	int which;
	OK(MPIX_Win_get_failed(win, &failed));
	OK(MPI_Group_translate_ranks(failed, 1, (int[]){0}, everyone, &which));
	EQUAL(which, last);
	meet();
}

/* The victim is read and writes, with large transfers under way. Live pairs go on. */
static void target(void)
{
	TRUE(make(MPI_WIN_FLAVOR_DYNAMIC));
	OK(MPI_Win_lock_all(0, win));
	meet();
	for (int peer = 0; rank == last && peer < last; peer++)
		OK(MPI_Put(data, N, MPI_INT, peer, bases[peer], N, MPI_INT, win));
	last_dies();
	int code;
	do {
		MPI_Request request;
		OK(MPI_Rget(data, rank % 2 ? N : 1, MPI_INT, last, bases[last], rank % 2 ? N : 1, MPI_INT, win, &request));
		code = MPI_Wait(&request, MPI_STATUS_IGNORE);
	} while (code == MPI_SUCCESS);
	EQUAL(code, MPIX_ERR_PROC_FAILED);
	OK(MPI_Put(data, 1, MPI_INT, last, bases[last], 1, MPI_INT, win));
	FAILS(MPI_Win_flush_local(last, win), MPIX_ERR_PROC_FAILED);
	FAILS(MPI_Win_flush(last, win), MPIX_ERR_PROC_FAILED);
	FAILS(MPI_Win_flush_all(win), MPIX_ERR_PROC_FAILED);
	OK(MPI_Get(data, 1, MPI_INT, 0, bases[0], 1, MPI_INT, win));
	OK(MPI_Win_flush_all(win));
	FAILS(MPI_Win_unlock_all(win), MPIX_ERR_PROC_FAILED);
	meet();
}

static void fence(void)
{
	TRUE(make(MPI_WIN_FLAVOR_SHARED));
	OK(MPI_Win_fence(0, win));
	meet();
	OK(MPI_Accumulate(data, N, MPI_INT, 0, 0, N, MPI_INT, MPI_MAX, win));
	last_dies();
	BROKEN(MPI_Win_fence(0, win));
}

static void post_start(void)
{
	TRUE(make(MPI_WIN_FLAVOR_CREATE));
	OK(MPI_Win_post(everyone, 0, win));
	OK(MPI_Win_start(everyone, 0, win));
	meet();
	last_dies();
	well(MPI_Win_complete(win));
	BROKEN(MPI_Win_wait(win));
	BROKEN(MPI_Win_start(everyone, 0, win));
}

static void creation(void)
{
	last_dies();
	TRUE(!make(MPI_WIN_FLAVOR_SHARED));
}

static void freeing(void)
{
	TRUE(make(MPI_WIN_FLAVOR_CREATE));
	meet();
	last_dies();
	BROKEN(MPI_Win_free(&win));
}

static void fill(int value)
{
	for (int i = 0; i < N; i++)
		data[i] = value;
}

/* One of each kind of epoch, until a call fails. What succeeds must have the right data. */
static bool epochs(int value)
{
	int next = (rank + 1) % size;
	fill(value);
	if (!well(MPI_Win_fence(0, win)))
		return false;
	OK(MPI_Put(data, N, MPI_INT, next, bases[next], N, MPI_INT, win));
	if (!well(MPI_Win_fence(0, win)))
		return false;
	TRUE(own[0] == value && own[N - 1] == value);
	if (!well(MPI_Win_post(everyone, 0, win)) || !well(MPI_Win_start(everyone, 0, win)))
		return false;
	OK(MPI_Accumulate(data, N, MPI_INT, next, bases[next], N, MPI_INT, MPI_SUM, win));
	if (!well(MPI_Win_complete(win)) || !well(MPI_Win_wait(win)))
		return false;
	TRUE(own[0] == 2 * value && own[N - 1] == 2 * value);
	if (!well(MPI_Barrier(comm)) || !well(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win)))
		return false;
	MPI_Request request;
	OK(MPI_Rget(data, N, MPI_INT, 0, bases[0], N, MPI_INT, win, &request));
	if (!well(MPI_Wait(&request, MPI_STATUS_IGNORE)))
		return false;
	TRUE(data[0] == 2 * value && data[N - 1] == 2 * value);
	return well(MPI_Win_unlock(0, win));
}

/* A victim's time begins once those before it have gone. */
static void storm(unsigned seed)
{
	int first = rank, ranks = size;
	signal(SIGALRM, die);
	for (int round = 1, armed = false; size > 2; round++) {
		if (!armed && (armed = (first + seed) % ranks == (unsigned)size - 1))
			setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 1 + rand_r(&(unsigned){seed + first}) % 40000}, NULL);
		if (!make(MPI_WIN_FLAVOR_CREATE + (seed + round) % 4) || !epochs(round)) {
			OK(MPIX_Comm_revoke(comm));
			if (win != MPI_WIN_NULL)
				OK(MPIX_Win_revoke(win));
		}
		recover();
	}
}

/* No communicator has a handler, so the window's decides what becomes of the job. */
static int waiting(bool handled)
{
	OK(MPI_Init(NULL, NULL));
	use(MPI_COMM_WORLD);
	OK(MPI_Win_create(memory, sizeof memory, 1, MPI_INFO_NULL, comm, &win));
	if (handled)
		OK(MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN));
	OK(MPI_Win_post(everyone, 0, win));
	OK(MPI_Win_start(everyone, 0, win));
	if (rank != last) {
		OK(MPI_Win_complete(win));
		OK(MPI_Send(NULL, 0, MPI_INT, last, 0, comm));
	}
	for (int i = 0; rank == last && i < last; i++)
		OK(MPI_Recv(NULL, 0, MPI_INT, i, 0, comm, MPI_STATUS_IGNORE));
	last_dies();
	FAILS(MPI_Win_wait(win), MPIX_ERR_PROC_FAILED);
	puts("survived");
	return end();
}

int main(int argc, char **argv)
{
	if (strcmp(argv[1], "fatal") == 0 || strcmp(argv[1], "handled") == 0)
		return waiting(argv[1][0] == 'h');
	begin();
	use(MPI_COMM_WORLD);
	void (*const scenes[])(void) = {lock_holder, target, fence, post_start, creation, freeing};
	for (int i = 0; argc == 2 && i < 6; i++) {
		scenes[i]();
		recover();
	}
	if (argc == 3)
		storm(atoi(argv[2]));
	TRUE(size == 2 && make(MPI_WIN_FLAVOR_ALLOCATE) && epochs(1));
	OK(MPI_Win_free(&win));
	puts("survived");
	return end();
}
