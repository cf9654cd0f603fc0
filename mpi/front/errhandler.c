/* Making and attaching error handlers. */
#include "front.h"

static void destroy(void *handler) { object_delete(KIND_ERRHANDLER, handler); }

static struct errhandler *errhandler_new(enum kind kind, MPI_Errhandler *handle)
{
	struct errhandler *handler = object_new(KIND_ERRHANDLER, sizeof *handler, destroy);
	handler->kind = kind;
	*handle = handler->object.handle;
	return handler;
}

static int errhandler_of(MPI_Errhandler handle, struct errhandler **handler)
{
	*handler = object_of(KIND_ERRHANDLER, handle);
	return *handler ? MPI_SUCCESS : REFUSE(MPI_ERR_ARG, "the error handler is null, freed or no error handler");
}

int errhandler_for(enum kind kind, MPI_Errhandler handle, struct errhandler **handler)
{
	TRY(errhandler_of(handle, handler));
	if (!(*handler)->object.predefined && (*handler)->kind != kind)
		return REFUSE(MPI_ERR_ARG, "the error handler is for another kind of object");
	return MPI_SUCCESS;
}

int errhandler_set(struct errhandler **place, enum kind kind, MPI_Errhandler handle)
{
	struct errhandler *handler;
	TRY(errhandler_for(kind, handle, &handler));
	hold(handler);
	lock();
	struct errhandler *old = *place;
	*place = handler;
	unlock();
	drop(old);
	return MPI_SUCCESS;
}

struct errhandler *errhandler_hold(struct errhandler *const *place)
{
	lock();
	struct errhandler *handler = hold(*place);
	unlock();
	return handler;
}

void muster_errhandler_mark_fortran(MPI_Errhandler errhandler) { ((struct errhandler *)object_of(KIND_ERRHANDLER, errhandler))->fortran = true; }

int PMPI_Comm_create_errhandler(MPI_Comm_errhandler_function *function, MPI_Errhandler *errhandler)
{
	CHECK(NULL, NOT_NULL(function));
	CHECK(NULL, NOT_NULL(errhandler));
	errhandler_new(KIND_COMM, errhandler)->function.comm = function;
	return MPI_SUCCESS;
}

int PMPI_Session_create_errhandler(MPI_Session_errhandler_function *function, MPI_Errhandler *errhandler)
{
	CHECK(NULL, NOT_NULL(function));
	CHECK(NULL, NOT_NULL(errhandler));
	errhandler_new(KIND_SESSION, errhandler)->function.session = function;
	return MPI_SUCCESS;
}

int PMPI_Win_create_errhandler(MPI_Win_errhandler_function *function, MPI_Errhandler *errhandler)
{
	CHECK(NULL, NOT_NULL(function));
	CHECK(NULL, NOT_NULL(errhandler));
	errhandler_new(KIND_WIN, errhandler)->function.win = function;
	return MPI_SUCCESS;
}

int PMPI_File_create_errhandler(MPI_File_errhandler_function *function, MPI_Errhandler *errhandler)
{
	CHECK(NULL, NOT_NULL(function));
	CHECK(NULL, NOT_NULL(errhandler));
	errhandler_new(KIND_FILE, errhandler)->function.file = function;
	return MPI_SUCCESS;
}

int PMPI_Comm_set_errhandler(MPI_Comm comm, MPI_Errhandler errhandler)
{
	COMM(c, comm);
	CHECK(c, errhandler_set(&c->errhandler, KIND_COMM, errhandler));
	comm_note_handler(c);
	return MPI_SUCCESS;
}

int PMPI_Comm_get_errhandler(MPI_Comm comm, MPI_Errhandler *errhandler)
{
	COMM(c, comm);
	CHECK(c, NOT_NULL(errhandler));
	*errhandler = errhandler_hold(&c->errhandler)->object.handle;
	return MPI_SUCCESS;
}

int PMPI_Comm_call_errhandler(MPI_Comm comm, int errorcode)
{
	COMM(c, comm);
	note_code(errorcode);
	raise_error(c, "MPI_Comm_call_errhandler", errorcode);
	return MPI_SUCCESS;
}

int PMPI_Errhandler_free(MPI_Errhandler *errhandler)
{
	struct errhandler *handler;
	CHECK(NULL, NOT_NULL(errhandler));
	CHECK(NULL, errhandler_of(*errhandler, &handler));
	drop(handler);
	*errhandler = MPI_ERRHANDLER_NULL;
	return MPI_SUCCESS;
}

int PMPI_Errhandler_create(MPI_Comm_errhandler_function *function, MPI_Errhandler *errhandler)
{
	return PMPI_Comm_create_errhandler(function, errhandler);
}

int PMPI_Errhandler_set(MPI_Comm comm, MPI_Errhandler errhandler) { return PMPI_Comm_set_errhandler(comm, errhandler); }
int PMPI_Errhandler_get(MPI_Comm comm, MPI_Errhandler *errhandler) { return PMPI_Comm_get_errhandler(comm, errhandler); }
