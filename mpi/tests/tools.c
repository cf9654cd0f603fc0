/* The tools interface, which is empty. ranks: 1 */
#include "check.h"

static void empty(void)
{
	int (*counters[])(int *) = {MPI_T_cvar_get_num, MPI_T_pvar_get_num, MPI_T_category_get_num, MPI_T_category_changed};
	int (*lists[])(int, int, int[]) = {MPI_T_category_get_cvars, MPI_T_category_get_pvars, MPI_T_category_get_categories};
	int n;
	MPI_T_cvar_handle handle = MPI_T_CVAR_HANDLE_NULL;
	for (int i = 0; i < 4; i++) {
		n = -1;
		OK(counters[i](&n));
		EQUAL(n, 0);
		FAILS(counters[i](NULL), MPI_T_ERR_INVALID);
	}
	for (int i = 0; i < 3; i++)
		FAILS(lists[i](0, 1, &n), MPI_T_ERR_INVALID_INDEX);
	FAILS(MPI_T_cvar_get_index("x", &n), MPI_T_ERR_INVALID_NAME);
	FAILS(MPI_T_pvar_get_index("x", MPI_T_PVAR_CLASS_TIMER, &n), MPI_T_ERR_INVALID_NAME);
	FAILS(MPI_T_category_get_index("x", &n), MPI_T_ERR_INVALID_NAME);
	FAILS(MPI_T_cvar_get_info(0, NULL, &n, &n, NULL, NULL, NULL, &n, &n, &n), MPI_T_ERR_INVALID_INDEX);
	FAILS(MPI_T_pvar_get_info(0, NULL, &n, &n, &n, NULL, NULL, NULL, &n, &n, &n, &n, &n), MPI_T_ERR_INVALID_INDEX);
	FAILS(MPI_T_category_get_info(0, NULL, &n, NULL, &n, &n, &n, &n), MPI_T_ERR_INVALID_INDEX);
	FAILS(MPI_T_enum_get_info(MPI_T_ENUM_NULL, &n, NULL, &n), MPI_T_ERR_INVALID_HANDLE);
	FAILS(MPI_T_enum_get_item(MPI_T_ENUM_NULL, 0, &n, NULL, &n), MPI_T_ERR_INVALID_HANDLE);
	FAILS(MPI_T_cvar_handle_alloc(0, NULL, &handle, &n), MPI_T_ERR_INVALID_INDEX);
	FAILS(MPI_T_cvar_read(handle, &n), MPI_T_ERR_INVALID_HANDLE);
	FAILS(MPI_T_cvar_write(handle, &n), MPI_T_ERR_INVALID_HANDLE);
	FAILS(MPI_T_cvar_handle_free(&handle), MPI_T_ERR_INVALID_HANDLE);
}

static void session(void)
{
	int (*switches[])(MPI_T_pvar_session, MPI_T_pvar_handle) = {MPI_T_pvar_start, MPI_T_pvar_stop, MPI_T_pvar_reset};
	MPI_T_pvar_session s;
	MPI_T_pvar_handle handle = MPI_T_PVAR_HANDLE_NULL;
	int n = 0;
	OK(MPI_T_pvar_session_create(&s));
	for (int i = 0; i < 3; i++) {
		OK(switches[i](s, MPI_T_PVAR_ALL_HANDLES));
		FAILS(switches[i](s, handle), MPI_T_ERR_INVALID_HANDLE);
	}
	FAILS(MPI_T_pvar_handle_alloc(s, 0, NULL, &handle, &n), MPI_T_ERR_INVALID_INDEX);
	FAILS(MPI_T_pvar_read(s, handle, &n), MPI_T_ERR_INVALID_HANDLE);
	FAILS(MPI_T_pvar_readreset(s, handle, &n), MPI_T_ERR_INVALID_HANDLE);
	FAILS(MPI_T_pvar_write(s, handle, &n), MPI_T_ERR_INVALID_HANDLE);
	FAILS(MPI_T_pvar_handle_free(s, &handle), MPI_T_ERR_INVALID_HANDLE);
	OK(MPI_T_pvar_session_free(&s));
	FAILS(MPI_T_pvar_session_free(&s), MPI_T_ERR_INVALID_SESSION);
}

int main(void)
{
	int provided;
	FAILS(MPI_T_cvar_get_num(&provided), MPI_T_ERR_NOT_INITIALIZED);
	for (int i = 0; i < 2; i++)
		OK(MPI_T_init_thread(MPI_THREAD_MULTIPLE, &provided));
	EQUAL(provided, MPI_THREAD_MULTIPLE);
	empty();
	begin();
	OK(MPI_T_finalize());
	OK(end());
	session();
	OK(MPI_T_finalize());
	FAILS(MPI_T_finalize(), MPI_T_ERR_NOT_INITIALIZED);
	return 0;
}
