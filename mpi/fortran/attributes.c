/* Keyvals and attributes. Values and states are integers as wide as an address, but plain ones in the calls of MPI 1. */
#include "binding.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

/* Defines the callers of the callbacks that take integers of one width. */
#define CALLERS(width, integer) \
	typedef void width##_copy(MPI_Fint *object, int *keyval, integer *state, integer *in, integer *out, int *flag, MPI_Fint *ierror); \
	typedef void width##_delete(MPI_Fint *object, int *keyval, integer *value, integer *state, MPI_Fint *ierror); \
\
	static int copy_##width(callback *function, handle_t object, int keyval, void *state, enum attribute_form form, void *in, void **out, int *flag) \
	{ \
		integer copy = 0; \
		MPI_Fint code = MPI_SUCCESS, handle = handle_to_fortran(object); \
		((width##_copy *)function)(&handle, &keyval, &(integer){(intptr_t)state}, &(integer){(intptr_t)in}, &copy, flag, &code); \
		*out = (void *)(intptr_t)copy; \
		return code; \
	} \
\
	static int delete_##width(callback *function, handle_t object, int keyval, enum attribute_form form, void *value, void *state) \
	{ \
		MPI_Fint code = MPI_SUCCESS, handle = handle_to_fortran(object); \
		((width##_delete *)function)(&handle, &keyval, &(integer){(intptr_t)value}, &(integer){(intptr_t)state}, &code); \
		return code; \
	}

CALLERS(wide, MPI_Aint)
CALLERS(narrow, MPI_Fint)

/* Defines the predefined callbacks of one kind of keyval. */
#define CALLBACKS(prefix, integer) \
	EXPORT void prefix##_null_copy_fn_(MPI_Fint *object, int *keyval, integer *state, integer *in, integer *out, int *flag, MPI_Fint *ierror) \
	{ \
		*flag = false; \
		*ierror = MPI_SUCCESS; \
	} \
\
	EXPORT void prefix##_dup_fn_(MPI_Fint *object, int *keyval, integer *state, integer *in, integer *out, int *flag, MPI_Fint *ierror) \
	{ \
		*out = *in; \
		*flag = true; \
		*ierror = MPI_SUCCESS; \
	} \
\
	EXPORT void prefix##_null_delete_fn_(MPI_Fint *object, int *keyval, integer *value, integer *state, MPI_Fint *ierror) { *ierror = MPI_SUCCESS; }

CALLBACKS(mpi, MPI_Fint)
CALLBACKS(mpi_comm, MPI_Aint)
CALLBACKS(mpi_type, MPI_Aint)
CALLBACKS(mpi_win, MPI_Aint)

EXPORT void pmpi_keyval_create_(MPI_Copy_function *copy, MPI_Delete_function *delete, int *keyval, MPI_Fint *state, MPI_Fint *ierror)
{
	if (give_code(ierror, PMPI_Keyval_create(copy, delete, keyval, (void *)(intptr_t)*state)) == MPI_SUCCESS)
		muster_keyval_set_callers(*keyval, copy_narrow, delete_narrow);
}

static void made_keyval(int code, const int *keyval, MPI_Fint *ierror)
{
	if (give_code(ierror, code) == MPI_SUCCESS)
		muster_keyval_set_callers(*keyval, copy_wide, delete_wide);
}

EXPORT void pmpi_comm_create_keyval_(MPI_Comm_copy_attr_function *copy, MPI_Comm_delete_attr_function *delete, int *keyval, MPI_Aint *state, MPI_Fint *ierror)
{
	made_keyval(PMPI_Comm_create_keyval(copy, delete, keyval, (void *)*state), keyval, ierror);
}

EXPORT void pmpi_type_create_keyval_(MPI_Type_copy_attr_function *copy, MPI_Type_delete_attr_function *delete, int *keyval, MPI_Aint *state, MPI_Fint *ierror)
{
	made_keyval(PMPI_Type_create_keyval(copy, delete, keyval, (void *)*state), keyval, ierror);
}

EXPORT void pmpi_win_create_keyval_(MPI_Win_copy_attr_function *copy, MPI_Win_delete_attr_function *delete, int *keyval, MPI_Aint *state, MPI_Fint *ierror)
{
	made_keyval(PMPI_Win_create_keyval(copy, delete, keyval, (void *)*state), keyval, ierror);
}

EXPORT void pmpi_attr_put_(MPI_Fint *comm, int *keyval, MPI_Fint *value, MPI_Fint *ierror)
{
	give_code(ierror, muster_attribute_set(KIND_COMM, PMPI_Comm_f2c(*comm), *keyval, *value, FORM_INTEGER));
}

EXPORT void pmpi_comm_set_attr_(MPI_Fint *comm, int *keyval, MPI_Aint *value, MPI_Fint *ierror)
{
	give_code(ierror, muster_attribute_set(KIND_COMM, PMPI_Comm_f2c(*comm), *keyval, *value, FORM_ADDRESS));
}

EXPORT void pmpi_type_set_attr_(MPI_Fint *datatype, int *keyval, MPI_Aint *value, MPI_Fint *ierror)
{
	give_code(ierror, muster_attribute_set(KIND_DATATYPE, PMPI_Type_f2c(*datatype), *keyval, *value, FORM_ADDRESS));
}

EXPORT void pmpi_win_set_attr_(MPI_Fint *win, int *keyval, MPI_Aint *value, MPI_Fint *ierror)
{
	give_code(ierror, muster_attribute_set(KIND_WIN, PMPI_Win_f2c(*win), *keyval, *value, FORM_ADDRESS));
}

EXPORT void pmpi_attr_get_(MPI_Fint *comm, int *keyval, MPI_Fint *value, int *flag, MPI_Fint *ierror)
{
	MPI_Aint wide;
	if (give_code(ierror, muster_attribute_get(KIND_COMM, PMPI_Comm_f2c(*comm), *keyval, &wide, flag)) == MPI_SUCCESS && *flag)
		*value = (MPI_Fint)wide;
}

EXPORT void pmpi_comm_get_attr_(MPI_Fint *comm, int *keyval, MPI_Aint *value, int *flag, MPI_Fint *ierror)
{
	give_code(ierror, muster_attribute_get(KIND_COMM, PMPI_Comm_f2c(*comm), *keyval, value, flag));
}

EXPORT void pmpi_type_get_attr_(MPI_Fint *datatype, int *keyval, MPI_Aint *value, int *flag, MPI_Fint *ierror)
{
	give_code(ierror, muster_attribute_get(KIND_DATATYPE, PMPI_Type_f2c(*datatype), *keyval, value, flag));
}

EXPORT void pmpi_win_get_attr_(MPI_Fint *win, int *keyval, MPI_Aint *value, int *flag, MPI_Fint *ierror)
{
	give_code(ierror, muster_attribute_get(KIND_WIN, PMPI_Win_f2c(*win), *keyval, value, flag));
}
