/* The tools interface. It has no variables and no categories, so no index, name or handle is valid.
 * It works before MPI_Init and after MPI_Finalize, and its errors go to no handler. */
#include "front.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

#if !FACE_OPENMPI
static char all_handles;
const MPI_T_pvar_handle MPI_T_PVAR_ALL_HANDLES = (MPI_T_pvar_handle)&all_handles;
#endif

static atomic_int users;

/* A session holds nothing, so it is only a number that has been given out. */
static atomic_uintptr_t last_session;

static int result(int code) { return users > 0 ? code : MPI_T_ERR_NOT_INITIALIZED; }

static int none(int *count)
{
	TRY(result(count ? MPI_SUCCESS : MPI_T_ERR_INVALID));
	*count = 0;
	return MPI_SUCCESS;
}

static int in_session(MPI_T_pvar_session session, int code)
{
	return result(session && (uintptr_t)session <= last_session ? code : MPI_T_ERR_INVALID_SESSION);
}

static int for_all(MPI_T_pvar_session session, MPI_T_pvar_handle handle)
{
	return in_session(session, handle == MPI_T_PVAR_ALL_HANDLES ? MPI_SUCCESS : MPI_T_ERR_INVALID_HANDLE);
}

int PMPI_T_init_thread(int required, int *provided)
{
	if (!provided || required < MPI_THREAD_SINGLE || required > MPI_THREAD_MULTIPLE)
		return MPI_T_ERR_INVALID;
	users++;
	*provided = required;
	return MPI_SUCCESS;
}

int PMPI_T_finalize(void)
{
	for (int n = users; n > 0;)
		if (atomic_compare_exchange_weak(&users, &n, n - 1))
			return MPI_SUCCESS;
	return MPI_T_ERR_NOT_INITIALIZED;
}

int PMPI_T_pvar_session_create(MPI_T_pvar_session *session)
{
	TRY(result(session ? MPI_SUCCESS : MPI_T_ERR_INVALID));
	*session = (MPI_T_pvar_session)++last_session;
	return MPI_SUCCESS;
}

int PMPI_T_pvar_session_free(MPI_T_pvar_session *session)
{
	TRY(in_session(session ? *session : MPI_T_PVAR_SESSION_NULL, MPI_SUCCESS));
	*session = MPI_T_PVAR_SESSION_NULL;
	return MPI_SUCCESS;
}

int PMPI_T_enum_get_info(MPI_T_enum enumtype, int *num, char *name, int *name_len) { return result(MPI_T_ERR_INVALID_HANDLE); }

int PMPI_T_enum_get_item(MPI_T_enum enumtype, int index, int *value, char *name, int *name_len) { return result(MPI_T_ERR_INVALID_HANDLE); }

int PMPI_T_category_changed(int *stamp) { return none(stamp); }

int PMPI_T_category_get_num(int *num_cat) { return none(num_cat); }

int PMPI_T_category_get_index(const char *name, int *cat_index) { return result(MPI_T_ERR_INVALID_NAME); }

int PMPI_T_category_get_info(int cat_index, char *name, int *name_len, char *desc, int *desc_len, int *num_cvars, int *num_pvars, int *num_categories)
{
	return result(MPI_T_ERR_INVALID_INDEX);
}

int PMPI_T_category_get_categories(int cat_index, int len, int indices[]) { return result(MPI_T_ERR_INVALID_INDEX); }

int PMPI_T_category_get_cvars(int cat_index, int len, int indices[]) { return result(MPI_T_ERR_INVALID_INDEX); }

int PMPI_T_category_get_pvars(int cat_index, int len, int indices[]) { return result(MPI_T_ERR_INVALID_INDEX); }

int PMPI_T_cvar_get_num(int *num_cvar) { return none(num_cvar); }

int PMPI_T_cvar_get_index(const char *name, int *cvar_index) { return result(MPI_T_ERR_INVALID_NAME); }

int PMPI_T_cvar_get_info(int cvar_index, char *name, int *name_len, int *verbosity, MPI_Datatype *datatype, MPI_T_enum *enumtype,
                         char *desc, int *desc_len, int *bind, int *scope)
{
	return result(MPI_T_ERR_INVALID_INDEX);
}

int PMPI_T_cvar_handle_alloc(int cvar_index, void *obj_handle, MPI_T_cvar_handle *handle, int *count) { return result(MPI_T_ERR_INVALID_INDEX); }

int PMPI_T_cvar_handle_free(MPI_T_cvar_handle *handle) { return result(MPI_T_ERR_INVALID_HANDLE); }

int PMPI_T_cvar_read(MPI_T_cvar_handle handle, void *buf) { return result(MPI_T_ERR_INVALID_HANDLE); }

int PMPI_T_cvar_write(MPI_T_cvar_handle handle, const void *buf) { return result(MPI_T_ERR_INVALID_HANDLE); }

int PMPI_T_pvar_get_num(int *num_pvar) { return none(num_pvar); }

int PMPI_T_pvar_get_index(const char *name, int var_class, int *pvar_index) { return result(MPI_T_ERR_INVALID_NAME); }

int PMPI_T_pvar_get_info(int pvar_index, char *name, int *name_len, int *verbosity, int *var_class, MPI_Datatype *datatype, MPI_T_enum *enumtype,
                         char *desc, int *desc_len, int *bind, int *readonly, int *continuous, int *atomic)
{
	return result(MPI_T_ERR_INVALID_INDEX);
}

int PMPI_T_pvar_handle_alloc(MPI_T_pvar_session session, int pvar_index, void *obj_handle, MPI_T_pvar_handle *handle, int *count)
{
	return in_session(session, MPI_T_ERR_INVALID_INDEX);
}

int PMPI_T_pvar_handle_free(MPI_T_pvar_session session, MPI_T_pvar_handle *handle) { return in_session(session, MPI_T_ERR_INVALID_HANDLE); }

int PMPI_T_pvar_read(MPI_T_pvar_session session, MPI_T_pvar_handle handle, void *buf) { return in_session(session, MPI_T_ERR_INVALID_HANDLE); }

int PMPI_T_pvar_readreset(MPI_T_pvar_session session, MPI_T_pvar_handle handle, void *buf) { return in_session(session, MPI_T_ERR_INVALID_HANDLE); }

int PMPI_T_pvar_write(MPI_T_pvar_session session, MPI_T_pvar_handle handle, const void *buf) { return in_session(session, MPI_T_ERR_INVALID_HANDLE); }

int PMPI_T_pvar_start(MPI_T_pvar_session session, MPI_T_pvar_handle handle) { return for_all(session, handle); }

int PMPI_T_pvar_stop(MPI_T_pvar_session session, MPI_T_pvar_handle handle) { return for_all(session, handle); }

int PMPI_T_pvar_reset(MPI_T_pvar_session session, MPI_T_pvar_handle handle) { return for_all(session, handle); }
