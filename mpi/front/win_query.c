/* What can be asked of a window: its attributes, name, hints, error handler and failures. */
#include "front.h"
#include "win.h"

#include <limits.h>

struct owner win_owner(struct win *w) { return (struct owner){KIND_WIN, w->comm.object.handle, &w->comm.attributes}; }

/* Returns false for a keyval of the program's. */
static bool get_predefined(struct win *w, int keyval, void **value)
{
	static int model = MPI_WIN_UNIFIED;
	switch (keyval) {
	case MPI_WIN_BASE: *value = w->base; break;
	case MPI_WIN_SIZE: *value = &w->parts[w->comm.rank].size; break;
	case MPI_WIN_DISP_UNIT: *value = &w->parts[w->comm.rank].disp_unit; break;
	case MPI_WIN_CREATE_FLAVOR: *value = &w->flavor; break;
	case MPI_WIN_MODEL: *value = &model; break;
	default: return false;
	}
	return true;
}

int PMPI_Win_get_attr(MPI_Win win, int keyval, void *attribute_val, int *flag)
{
	WIN(w, win);
	CHECK(c, NOT_NULL(attribute_val));
	CHECK(c, NOT_NULL(flag));
	if ((*flag = get_predefined(w, keyval, attribute_val)))
		return MPI_SUCCESS;
	return RAISE(c, attribute_get(win_owner(w), keyval, attribute_val, flag));
}

int PMPI_Win_set_attr(MPI_Win win, int keyval, void *attribute_val)
{
	WIN(w, win);
	return RAISE(c, attribute_set(win_owner(w), keyval, attribute_val));
}

int PMPI_Win_delete_attr(MPI_Win win, int keyval)
{
	WIN(w, win);
	return RAISE(c, attribute_unset(win_owner(w), keyval));
}

int PMPI_Win_get_group(MPI_Win win, MPI_Group *group)
{
	WIN(w, win);
	return RAISE(c, group_give(c->group, group));
}

int PMPI_Win_set_name(MPI_Win win, const char *win_name)
{
	WIN(w, win);
	return RAISE(c, comm_set_name(c, win_name));
}

int PMPI_Win_get_name(MPI_Win win, char *win_name, int *resultlen)
{
	WIN(w, win);
	return RAISE(c, comm_get_name(c, win_name, resultlen));
}

/* MPI's own hints. All but the last are promises, which a window has no need of. */
static const struct {
	const char *key, *fallback;
} hints[WIN_HINTS] = {
	{"no_locks", "false"},  {"accumulate_ordering", "rar,raw,war,waw"}, {"accumulate_ops", "same_op_no_op"},
	{"same_size", "false"}, {"same_disp_unit", "false"},                {"alloc_shared_noncontig", "false"},
};

void win_take_hints(struct win *w, MPI_Info info)
{
	char value[64];
	for (int i = 0; i < WIN_HINTS; i++) {
		if (!hints_get(info, hints[i].key, value, sizeof value))
			continue;
		char *given = copy_text(value, sizeof value);
		lock();
		free(w->hints[i]);
		w->hints[i] = given;
		unlock();
	}
}

int PMPI_Win_set_info(MPI_Win win, MPI_Info info)
{
	WIN(w, win);
	CHECK(c, hints_check(info));
	win_take_hints(w, info);
	return MPI_SUCCESS;
}

int PMPI_Win_get_info(MPI_Win win, MPI_Info *info_used)
{
	WIN(w, win);
	CHECK(c, NOT_NULL(info_used));
	struct info *info = info_new(info_used);
	for (int i = 0; i < WIN_HINTS; i++) {
		lock();
		char *value = copy_text(w->hints[i] ? w->hints[i] : hints[i].fallback, MPI_MAX_INFO_VAL);
		unlock();
		info_put(info, hints[i].key, value);
		free(value);
	}
	return MPI_SUCCESS;
}

int PMPI_Win_set_errhandler(MPI_Win win, MPI_Errhandler errhandler)
{
	WIN(w, win);
	CHECK(c, errhandler_set(&c->errhandler, KIND_WIN, errhandler));
	comm_note_handler(c);
	return MPI_SUCCESS;
}

int PMPI_Win_get_errhandler(MPI_Win win, MPI_Errhandler *errhandler)
{
	WIN(w, win);
	CHECK(c, NOT_NULL(errhandler));
	*errhandler = errhandler_hold(&c->errhandler)->object.handle;
	return MPI_SUCCESS;
}

int PMPI_Win_call_errhandler(MPI_Win win, int errorcode)
{
	WIN(w, win);
	note_code(errorcode);
	raise_error(c, "MPI_Win_call_errhandler", errorcode);
	return MPI_SUCCESS;
}

int PMPIX_Win_revoke(MPI_Win win)
{
	WIN(w, win);
	if (!threaded)
		w->flushed = 0;
	return RAISE(c, from_core(core_comm_revoke(c->id)));
}

int PMPIX_Win_is_revoked(MPI_Win win, int *flag)
{
	WIN(w, win);
	CHECK(c, NOT_NULL(flag));
	*flag = core_comm_revoked(c->id);
	return MPI_SUCCESS;
}

int PMPIX_Win_get_failed(MPI_Win win, MPI_Group *failed)
{
	WIN(w, win);
	return RAISE(c, comm_give_failed(c, INT_MAX, failed));
}
