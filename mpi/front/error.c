/* Raising errors. */
#include "front.h"

#include <stdarg.h>
#include <stdio.h>

struct errhandler errors_are_fatal, errors_abort, errors_return;

__attribute__((constructor)) static void define_handlers(void)
{
	object_define(KIND_ERRHANDLER, MPI_ERRORS_ARE_FATAL, &errors_are_fatal.object);
	object_define(KIND_ERRHANDLER, MPI_ERRORS_ABORT, &errors_abort.object);
	object_define(KIND_ERRHANDLER, MPI_ERRORS_RETURN, &errors_return.object);
}

static _Thread_local char reason[512];

void note_reason(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(reason, sizeof reason, format, arguments);
	va_end(arguments);
}

int translate_error(int error)
{
	core_reason(error, reason, sizeof reason);
	switch (error) {
	case CORE_PROC_FAILED: return MPI_ERR_PROC_FAILED;
	case CORE_PROC_FAILED_PENDING: return MPI_ERR_PROC_FAILED_PENDING;
	case CORE_REVOKED: return MPI_ERR_REVOKED;
	case CORE_TRUNCATED: return MPI_ERR_TRUNCATE;
	case CORE_INVALID: return MPI_ERR_ARG;
	case CORE_RMA_SYNC: return MPI_ERR_RMA_SYNC;
	case CORE_RMA_RANGE: return MPI_ERR_RMA_RANGE;
	case CORE_SPAWN: return MPI_ERR_SPAWN;
	case CORE_PORT: return MPI_ERR_PORT;
	case CORE_NAME: return MPI_ERR_NAME;
	case CORE_SERVICE: return MPI_ERR_SERVICE;
	default: return MPI_ERR_OTHER;
	}
}

/* Drops held once it has read the handler. */
static void run_handler(struct errhandler *const *place, handle_t object, void *held, const char *call, int code)
{
	bool excused = recovery_excuses(call, reason, code);
	/* No reference is held across the call, which may not return. */
	lock();
	const struct errhandler *handler = *place ? *place : &errors_are_fatal;
	enum kind kind = handler->kind;
	union errhandler_function function = handler->function;
	bool fortran = handler->fortran;
	unlock();
	drop(held);
	if (fortran) {
		((void (*)(MPI_Fint *, MPI_Fint *))(callback *)function.comm)(&(MPI_Fint){handle_to_fortran(object)}, &code);
	} else if (function.comm) {
		switch (kind) {
		case KIND_SESSION: function.session(&(MPI_Session){object}, &code); break;
		case KIND_WIN: function.win(&(MPI_Win){object}, &code); break;
		case KIND_FILE: function.file(&(MPI_File){file_handle(object)}, &code); break;
		default: function.comm(&(MPI_Comm){object}, &code);
		}
	} else if (handler != &errors_return && !excused) {
		char text[sizeof reason + 64];
		snprintf(text, sizeof text, "%s: %s", call, reason);
		end_for_error(code, text);
	}
}

void raise_on(struct errhandler *const *place, handle_t object, const char *call, int code) { run_handler(place, object, NULL, call, code); }

void raise_and_drop(struct comm *held, const char *call, int code)
{
	/* Only a communicator that the program has freed needs this reference, for its handle to be good in the handler. */
	bool needed = held->freed || code == MPI_SUCCESS;
	if (code != MPI_SUCCESS)
		run_handler(&held->errhandler, held->object.handle, needed ? NULL : held, call, code);
	if (needed)
		drop(held);
}

void raise_error(struct comm *comm, const char *call, int code)
{
	comm = comm ? comm : &world;
	raise_on(&comm->errhandler, comm->object.handle, call, code);
}

int not_built(const char *call, struct comm *comm)
{
	fprintf(stderr, "muster: %s is not built yet\n", call);
	note_reason("Muster does not have this function yet");
	/* The tools interface has no error handlers. */
	if (strncmp(call, "MPI_T_", 6) != 0)
		raise_error(comm, call, MPI_ERR_UNSUPPORTED_OPERATION);
	return MPI_ERR_UNSUPPORTED_OPERATION;
}
