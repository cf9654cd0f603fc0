/* The private names of Open MPI 4 that its libraries for Fortran and C++ import. Many programs are linked to those,
 * whether or not they use them. Its Fortran library is loaded only where a path in the program hides Muster's. */
#include "front.h"
#include "op.h"

#if FACE_OPENMPI
#include <dlfcn.h>
#include <stdio.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

static int hidden(const char *call)
{
	fprintf(stderr, "muster: the program has loaded Open MPI's libmpi_mpifh.so.40, so put Muster's in LD_PRELOAD\n");
	return not_built(call, NULL);
}

#pragma GCC visibility push(default)

void mpi_conversion_fn_null_(void) {}

const MPI_Status ompi_status_empty = {.MPI_SOURCE = MPI_ANY_SOURCE, .MPI_TAG = MPI_ANY_TAG};

/* These say that arguments are checked elsewhere, and that there are no private error codes to look up. */
bool ompi_mpi_param_check;
int ompi_mpi_state, ompi_errcode_intern_lastused;
void *ompi_errcodes_intern[15];

/* An empty ring, to which both libraries add before they call MPI_Register_datarep. Its head is at word 2, with links at 4 and 5. */
void *ompi_registered_datareps[8] = {[4] = &ompi_registered_datareps[2], [5] = &ompi_registered_datareps[2]};

/* Copies a Fortran string without the blanks round it. */
int ompi_fortran_string_f2c(const char *text, int length, char **copy)
{
	for (; length > 0 && *text == ' '; length--)
		text++;
	while (length > 0 && text[length - 1] == ' ')
		length--;
	*copy = memcpy(allocate(length + 1, 1), text, length);
	return MPI_SUCCESS;
}

int ompi_fortran_string_c2f(const char *text, char *padded, int length)
{
	memset(padded, ' ', length);
	memcpy(padded, text, strnlen(text, length));
	return MPI_SUCCESS;
}

MPI_Datatype ompi_datatype_match_size(int size, uint16_t family, uint16_t language)
{
	enum { INTEGER = 0x1000, REAL = 0x2000 };
	MPI_Datatype type = MPI_DATATYPE_NULL;
	PMPI_Type_match_size(family == INTEGER ? MPI_TYPECLASS_INTEGER : family == REAL ? MPI_TYPECLASS_REAL : MPI_TYPECLASS_COMPLEX, size, &type);
	return type;
}

/* The caller names no communicator, only its table of attributes. So these know the predefined ones, which all share. */
int ompi_attr_get_aint(void *table, int keyval, MPI_Aint *value, int *flag)
{
	if (!keyval_is_predefined(keyval))
		return hidden("reading a program's own attribute through that library");
	int *number, code = PMPI_Comm_get_attr(MPI_COMM_WORLD, keyval, &number, flag);
	if (code == MPI_SUCCESS && *flag)
		*value = *number;
	return code;
}

int ompi_attr_get_fint(void *table, int keyval, MPI_Fint *value, int *flag)
{
	MPI_Aint wide = 0;
	int code = ompi_attr_get_aint(table, keyval, &wide, flag);
	*value = wide;
	return code;
}

int ompi_errhandler_invoke(void *handler, void *object, int kind, int code, const char *call)
{
	note_code(code);
	return raise_any(comm_of(object), call, code);
}

void ompi_mpi_errors_are_fatal_comm_handler(MPI_Comm *comm, int *code, const char *call) { abort_job(MPI_ERR_OTHER, call); }

int ompi_attr_create_keyval(void) { return not_built("creating a keyval in MPI's C++ bindings", NULL); }
int ompi_attr_create_keyval_aint(void) { return hidden("creating a keyval through that library"); }
int ompi_attr_create_keyval_fint(void) { return ompi_attr_create_keyval_aint(); }
int ompi_attr_set_aint(void) { return hidden("setting an attribute through that library"); }
int ompi_attr_set_fint(void) { return ompi_attr_set_aint(); }
int ompi_fortran_argv_blank_f2c(void) { return hidden("passing arguments to a spawned program through that library"); }
int ompi_fortran_argv_count_f2c(void) { return ompi_fortran_argv_blank_f2c(); }
int ompi_fortran_multiple_argvs_f2c(void) { return ompi_fortran_argv_blank_f2c(); }

MPI_Errhandler ompi_errhandler_create(int kind, void (*function)(void), int language)
{
	not_built("creating an error handler through Open MPI's own library for Fortran or C++", NULL);
	return MPI_ERRHANDLER_NULL;
}

/* MPI::ERRORS_THROW_EXCEPTIONS. Like the other predefined objects it begins with its slot's index; the C++ library writes to the rest. */
struct {
	alignas(16) int index;
	char foreign[1024 - sizeof(int)];
} ompi_mpi_errors_throw_exceptions = {.index = 4};

/* The C++ library makes every operator with this one function of its own, and then names the program's. */
typedef void cxx_intercept(void *in, void *inout, int *count, MPI_Datatype *type, MPI_User_function *function);
static cxx_intercept *_Atomic intercept;

void ompi_op_set_cxx_callback(MPI_Op op, MPI_User_function *function)
{
	void (*former)(void) = (void (*)(void))op_make_cxx(op, function);
	if (former)
		intercept = (cxx_intercept *)former;
}

#pragma GCC visibility pop

void op_call_cxx(MPI_User_function *f, void *in, void *inout, int count, MPI_Datatype type) { intercept(in, inout, &count, &type, f); }
bool op_marked_fortran(MPI_Op op) { return slot_at(KIND_OP, slot_index(op))->fortran_marks != 0; }

static void throw_exception(MPI_Comm *comm, int *code, ...)
{
	void (*thrower)(MPI_Comm *, int *) = dlsym(RTLD_DEFAULT, "ompi_mpi_cxx_comm_throw_excptn_fctn");
	if (!thrower)
		abort_job(*code, "an error was to be thrown, but libmpi_cxx is not loaded");
	thrower(comm, code);
}

__attribute__((constructor)) static void define_thrower(void)
{
	static struct errhandler handler = {.function.comm = throw_exception};
	object_define(KIND_ERRHANDLER, &ompi_mpi_errors_throw_exceptions, &handler.object);
}
#endif
