/* The epochs of a window. */
#include "front.h"
#include "win.h"

static int check_assertion(int assertion, int allowed)
{
	return assertion & ~allowed ? REFUSE(MPI_ERR_ASSERT, "the call takes no assertion %#x", assertion & ~allowed) : MPI_SUCCESS;
}

/* Peers that have mapped the memory may read and write it at any time, so each call orders this rank's own loads and stores too. */
static int synchronize(struct win *w, enum core_sync call, int target)
{
	atomic_thread_fence(memory_order_seq_cst);
	if (w->flushed) {
		bool needless = w->flushed == target + 1 && (call == CORE_FLUSH || call == CORE_FLUSH_LOCAL);
		w->flushed = 0;
		if (needless)
			return MPI_SUCCESS;
	}
	return from_core(core_win_sync(w->id, call, target));
}

static int synchronize_with(struct win *w, enum core_sync call, int rank)
{
	TRY(win_target(w, rank, &rank));
	return synchronize(w, call, rank);
}

int PMPI_Win_fence(int assertion, MPI_Win win)
{
	WIN(w, win);
	CHECK(c, check_assertion(assertion, MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED | MPI_MODE_NOCHECK));
	return RAISE(c, synchronize(w, assertion & MPI_MODE_NOSUCCEED ? CORE_LAST_FENCE : CORE_FENCE, CORE_EVERYONE));
}

static int open_epoch(const struct win *w, bool post, struct group *g)
{
	atomic_thread_fence(memory_order_seq_cst);
	int error = core_win_open(w->id, post, g->members, g->size), code = from_core(error);
	return error == CORE_INVALID ? MPI_ERR_GROUP : code;
}

int PMPI_Win_post(MPI_Group group, int assertion, MPI_Win win)
{
	WIN(w, win);
	GROUP(c, g, group);
	CHECK(c, check_assertion(assertion, MPI_MODE_NOCHECK | MPI_MODE_NOSTORE | MPI_MODE_NOPUT));
	return RAISE(c, open_epoch(w, true, g));
}

int PMPI_Win_start(MPI_Group group, int assertion, MPI_Win win)
{
	WIN(w, win);
	GROUP(c, g, group);
	CHECK(c, check_assertion(assertion, MPI_MODE_NOCHECK));
	return RAISE(c, open_epoch(w, false, g));
}

int PMPI_Win_complete(MPI_Win win)
{
	WIN(w, win);
	return RAISE(c, synchronize(w, CORE_COMPLETE, CORE_EVERYONE));
}

int PMPI_Win_wait(MPI_Win win)
{
	WIN(w, win);
	return RAISE(c, synchronize(w, CORE_WAIT, CORE_EVERYONE));
}

int PMPI_Win_test(MPI_Win win, int *flag)
{
	WIN(w, win);
	CHECK(c, NOT_NULL(flag));
	bool over;
	int code = from_core(core_win_test(w->id, &over));
	*flag = over;
	return RAISE(c, code);
}

int PMPI_Win_lock(int lock_type, int rank, int assertion, MPI_Win win)
{
	WIN(w, win);
	if (lock_type != MPI_LOCK_SHARED && lock_type != MPI_LOCK_EXCLUSIVE)
		return RAISE(c, REFUSE(MPI_ERR_LOCKTYPE, "%d is neither MPI_LOCK_SHARED nor MPI_LOCK_EXCLUSIVE", lock_type));
	CHECK(c, check_assertion(assertion, MPI_MODE_NOCHECK));
	return RAISE(c, synchronize_with(w, assertion ? CORE_LOCK_ASSUMED : lock_type == MPI_LOCK_SHARED ? CORE_LOCK_SHARED : CORE_LOCK_EXCLUSIVE, rank));
}

int PMPI_Win_lock_all(int assertion, MPI_Win win)
{
	WIN(w, win);
	CHECK(c, check_assertion(assertion, MPI_MODE_NOCHECK));
	return RAISE(c, synchronize(w, assertion ? CORE_LOCK_ASSUMED : CORE_LOCK_SHARED, CORE_EVERYONE));
}

int PMPI_Win_unlock(int rank, MPI_Win win)
{
	WIN(w, win);
	return RAISE(c, synchronize_with(w, CORE_UNLOCK, rank));
}

int PMPI_Win_unlock_all(MPI_Win win)
{
	WIN(w, win);
	return RAISE(c, synchronize(w, CORE_UNLOCK, CORE_EVERYONE));
}

int PMPI_Win_flush(int rank, MPI_Win win)
{
	WIN(w, win);
	return RAISE(c, synchronize_with(w, CORE_FLUSH, rank));
}

int PMPI_Win_flush_all(MPI_Win win)
{
	WIN(w, win);
	return RAISE(c, synchronize(w, CORE_FLUSH, CORE_EVERYONE));
}

int PMPI_Win_flush_local(int rank, MPI_Win win)
{
	WIN(w, win);
	return RAISE(c, synchronize_with(w, CORE_FLUSH_LOCAL, rank));
}

int PMPI_Win_flush_local_all(MPI_Win win)
{
	WIN(w, win);
	return RAISE(c, synchronize(w, CORE_FLUSH_LOCAL, CORE_EVERYONE));
}

int PMPI_Win_sync(MPI_Win win)
{
	WIN(w, win);
	return RAISE(c, synchronize(w, CORE_SYNC, CORE_EVERYONE));
}
