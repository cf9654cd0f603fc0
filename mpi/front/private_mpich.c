/* The private names of MPICH that its libraries for Fortran and C++ import. Many programs are linked to those,
 * whether or not they use them. */
#include "front.h"
#include "op.h"

#if !FACE_OPENMPI
#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC visibility push(default)

/* Fortran's names for the predefined keyvals are one more than C's. */
static int get(enum kind kind, handle_t object, int keyval, MPI_Aint *value, int *flag)
{
	return muster_attribute_get(kind, object, keyval - keyval_is_predefined(keyval - 1), value, flag);
}

int MPII_Comm_get_attr(MPI_Comm comm, int keyval, MPI_Aint *value, int *flag, int form) { return get(KIND_COMM, comm, keyval, value, flag); }
int MPII_Type_get_attr(MPI_Datatype type, int keyval, MPI_Aint *value, int *flag, int form) { return get(KIND_DATATYPE, type, keyval, value, flag); }
int MPII_Win_get_attr(MPI_Win win, int keyval, MPI_Aint *value, int *flag, int form) { return get(KIND_WIN, win, keyval, value, flag); }
int MPII_Comm_set_attr(MPI_Comm comm, int keyval, MPI_Aint value, int form) { return muster_attribute_set(KIND_COMM, comm, keyval, value, form); }
int MPII_Type_set_attr(MPI_Datatype type, int keyval, MPI_Aint value, int form) { return muster_attribute_set(KIND_DATATYPE, type, keyval, value, form); }
int MPII_Win_set_attr(MPI_Win win, int keyval, MPI_Aint value, int form) { return muster_attribute_set(KIND_WIN, win, keyval, value, form); }
void MPII_Keyval_set_proxy(int keyval, copy_caller *copy, delete_caller *delete) { muster_keyval_set_callers(keyval, copy, delete); }
void MPII_Grequest_set_lang_f77(MPI_Request request) { muster_grequest_mark_fortran(request); }

/* mpi_f08 passes these. Its library has copies that hide ours, and leaves it to us to set them. */
int *MPIR_C_MPI_UNWEIGHTED, *MPIR_C_MPI_WEIGHTS_EMPTY;

__attribute__((constructor)) static void share_sentinels(void)
{
	MPIR_C_MPI_UNWEIGHTED = MPI_UNWEIGHTED;
	MPIR_C_MPI_WEIGHTS_EMPTY = MPI_WEIGHTS_EMPTY;
}

/* The handler exists by now, with a function that C cannot call, and the caller looks for no error. */
void MPII_Errhandler_set_cxx(void)
{
	const char *what = "creating an error handler in MPI's C++ bindings";
	not_built(what, NULL);
	abort_job(MPI_ERR_UNSUPPORTED_OPERATION, what);
}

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
