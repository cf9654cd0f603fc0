/* The private names of MPICH that its libraries for Fortran and C++ import. Many programs are linked to those,
 * whether or not they use them. */
#include "front.h"
#include "op.h"

#if !FACE_OPENMPI
#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC visibility push(default)

/* Fortran gets the value of a predefined attribute, where C gets its address. */
int MPII_Comm_get_attr(MPI_Comm comm, int keyval, MPI_Aint *value, int *flag, int width)
{
	bool predefined = keyval_is_predefined(keyval - 1); /* Fortran's names for them are one more than C's */
	void *stored;
	int code = PMPI_Comm_get_attr(comm, keyval - predefined, &stored, flag);
	if (code == MPI_SUCCESS && *flag)
		*value = predefined ? *(int *)stored : (MPI_Aint)stored;
	return code;
}

int MPII_Comm_set_attr(MPI_Comm comm, int keyval, void *value, int width) { return PMPI_Comm_set_attr(comm, keyval, value); }
int MPII_Type_get_attr(MPI_Datatype type, int keyval, void *value, int *flag, int width) { return PMPI_Type_get_attr(type, keyval, value, flag); }
int MPII_Type_set_attr(MPI_Datatype type, int keyval, void *value, int width) { return PMPI_Type_set_attr(type, keyval, value); }
int MPII_Win_get_attr(MPI_Win win, int keyval, void *value, int *flag, int width) { return PMPI_Win_get_attr(win, keyval, value, flag); }
int MPII_Win_set_attr(MPI_Win win, int keyval, void *value, int width) { return PMPI_Win_set_attr(win, keyval, value); }

/* The object exists by now, with callbacks that C cannot call, and the caller looks for no error. */
static void end_unbuilt(const char *what)
{
	not_built(what, NULL);
	abort_job(MPI_ERR_UNSUPPORTED_OPERATION, what);
}

void MPII_Keyval_set_proxy(void) { end_unbuilt("creating a keyval in Fortran or in MPI's C++ bindings"); }
void MPII_Grequest_set_lang_f77(void) { end_unbuilt("starting a generalized request in Fortran"); }
void MPII_Errhandler_set_cxx(void) { end_unbuilt("creating an error handler in MPI's C++ bindings"); }

/* The C++ library calls the functions of all its operators through one of its own. */
typedef void cxx_caller(void *in, void *inout, int count, MPI_Datatype type, MPI_User_function *function);
static cxx_caller *_Atomic caller;

void MPII_Op_set_cxx(MPI_Op op, cxx_caller *call)
{
	caller = call;
	op_make_cxx(op, NULL);
}

#pragma GCC visibility pop

void op_call_cxx(MPI_User_function *f, void *in, void *inout, int count, MPI_Datatype type) { caller(in, inout, count, type, f); }

/* Fortran's handles are C's here, so its functions need nothing special. */
bool op_marked_fortran(MPI_Op op) { return false; }

/* Under MPI::ERRORS_THROW_EXCEPTIONS the code is returned, and the C++ library throws it. */
static void leave_to_caller(MPI_Comm *comm, int *code, ...) {}

__attribute__((constructor)) static void define_thrower(void)
{
	static struct errhandler handler = {.function.comm = leave_to_caller};
	object_define(KIND_ERRHANDLER, 0x54000002, &handler.object);
}
#endif
