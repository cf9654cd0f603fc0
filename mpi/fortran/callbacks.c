/* The calls that take subroutines, other than those for keyvals. */
#include "binding.h"

EXPORT void pmpi_op_create_(MPI_User_function *function, int *commute, MPI_Fint *op, MPI_Fint *ierror)
{
	MPI_Op made = MPI_OP_NULL;
	if (give_code(ierror, PMPI_Op_create(function, *commute, &made)) == MPI_SUCCESS)
		muster_op_mark_fortran(made);
	*op = PMPI_Op_c2f(made);
}

/* The callbacks get the program's own variable as their state, as they do in other MPIs. */
EXPORT void pmpi_grequest_start_(MPI_Grequest_query_function *query_fn, MPI_Grequest_free_function *free_fn, MPI_Grequest_cancel_function *cancel_fn,
				 MPI_Aint *state, MPI_Fint *request, MPI_Fint *ierror)
{
	MPI_Request made = MPI_REQUEST_NULL;
	if (give_code(ierror, PMPI_Grequest_start(query_fn, free_fn, cancel_fn, state, &made)) == MPI_SUCCESS)
		muster_grequest_mark_fortran(made);
	*request = PMPI_Request_c2f(made);
}

#define CREATE_ERRHANDLER(create) \
	MPI_Errhandler made = MPI_ERRHANDLER_NULL; \
	if (give_code(ierror, create(function, &made)) == MPI_SUCCESS) \
		muster_errhandler_mark_fortran(made); \
	*errhandler = PMPI_Errhandler_c2f(made)

EXPORT void pmpi_errhandler_create_(MPI_Comm_errhandler_function *function, MPI_Fint *errhandler, MPI_Fint *ierror)
{
	CREATE_ERRHANDLER(PMPI_Errhandler_create);
}

EXPORT void pmpi_comm_create_errhandler_(MPI_Comm_errhandler_function *function, MPI_Fint *errhandler, MPI_Fint *ierror)
{
	CREATE_ERRHANDLER(PMPI_Comm_create_errhandler);
}

EXPORT void pmpi_file_create_errhandler_(MPI_File_errhandler_function *function, MPI_Fint *errhandler, MPI_Fint *ierror)
{
	CREATE_ERRHANDLER(PMPI_File_create_errhandler);
}

EXPORT void pmpi_session_create_errhandler_(MPI_Session_errhandler_function *function, MPI_Fint *errhandler, MPI_Fint *ierror)
{
	CREATE_ERRHANDLER(PMPI_Session_create_errhandler);
}

EXPORT void pmpi_win_create_errhandler_(MPI_Win_errhandler_function *function, MPI_Fint *errhandler, MPI_Fint *ierror)
{
	CREATE_ERRHANDLER(PMPI_Win_create_errhandler);
}

typedef void conversion(void *user, MPI_Fint *datatype, int *count, void *file, MPI_Offset *position, MPI_Aint *state, MPI_Fint *ierror);
typedef void measure(MPI_Fint *datatype, MPI_Aint *extent, MPI_Aint *state, MPI_Fint *ierror);

/* A representation is never unregistered, so this is never freed. */
struct datarep {
	conversion *read, *write;
	measure *extent;
	MPI_Aint state;
};

/* Only its address is used. */
EXPORT void mpi_conversion_fn_null_(void) {}

static int convert(conversion *function, void *user, MPI_Datatype datatype, int count, void *file, MPI_Offset position, struct datarep *d)
{
	MPI_Fint code = MPI_SUCCESS;
	function(user, &(MPI_Fint){PMPI_Type_c2f(datatype)}, &count, file, &position, &d->state, &code);
	return code;
}

static int convert_read(void *user, MPI_Datatype datatype, int count, void *file, MPI_Offset position, void *d)
{
	return convert(((struct datarep *)d)->read, user, datatype, count, file, position, d);
}

static int convert_written(void *user, MPI_Datatype datatype, int count, void *file, MPI_Offset position, void *d)
{
	return convert(((struct datarep *)d)->write, user, datatype, count, file, position, d);
}

static int extent_in_file(MPI_Datatype datatype, MPI_Aint *extent, void *state)
{
	struct datarep *d = state;
	MPI_Fint code = MPI_SUCCESS;
	d->extent(&(MPI_Fint){PMPI_Type_c2f(datatype)}, extent, &d->state, &code);
	return code;
}

EXPORT void pmpi_register_datarep_(char *name, conversion *read, conversion *write, measure *extent, MPI_Aint *state, MPI_Fint *ierror, int name_length)
{
	OWNED char *c_name = string_to_c(name, name_length);
	struct datarep *d = reserve(1, sizeof *d);
	*d = (struct datarep){read, write, extent, *state};
	int code = PMPI_Register_datarep(c_name, (callback *)read == mpi_conversion_fn_null_ ? MPI_CONVERSION_FN_NULL : convert_read,
					 (callback *)write == mpi_conversion_fn_null_ ? MPI_CONVERSION_FN_NULL : convert_written, extent_in_file, d);
	if (give_code(ierror, code) != MPI_SUCCESS)
		free(d);
}
