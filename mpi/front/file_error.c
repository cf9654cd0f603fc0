/* The errors of files, and their handlers. */
#include "front.h"
#include "file.h"

#include <errno.h>
#include <stdio.h>

struct comm no_file = {.object.predefined = true, .errhandler = &errors_return};
_Thread_local struct cause file_cause;

__attribute__((constructor)) static void name_no_file(void) { no_file.object.handle = handle_of_file(MPI_FILE_NULL); }

int file_of(MPI_File handle, struct file **file)
{
	file_cause = (struct cause){0};
	*file = handle == MPI_FILE_NULL ? NULL : object_of(KIND_FILE, handle_of_file(handle));
	if (!*file || (*file)->comm.freed)
		return REFUSE(MPI_ERR_FILE, "the file is null, closed or no file");
	return comm_check(&(*file)->comm);
}

static int class_of(int number)
{
	switch (number) {
	case ENOENT: return MPI_ERR_NO_SUCH_FILE;
	case EEXIST: return MPI_ERR_FILE_EXISTS;
	case EACCES:
	case EPERM: return MPI_ERR_ACCESS;
	case EROFS: return MPI_ERR_READ_ONLY;
	case ENOSPC: return MPI_ERR_NO_SPACE;
	case EDQUOT: return MPI_ERR_QUOTA;
	case EBUSY:
	case ETXTBSY: return MPI_ERR_FILE_IN_USE;
	case EISDIR:
	case ELOOP:
	case ENAMETOOLONG:
	case ENOTDIR: return MPI_ERR_BAD_FILE;
	default: return MPI_ERR_IO;
	}
}

/* A code is only a class, and a file's errors are returned. So MPI_Error_string adds this thread's latest of that class. */
static _Thread_local struct {
	int code;
	char text[MPI_MAX_ERROR_STRING];
} latest;

void file_explain(int code, char text[MPI_MAX_ERROR_STRING])
{
	size_t length = strlen(text);
	if (code != MPI_SUCCESS && code == latest.code)
		snprintf(text + length, MPI_MAX_ERROR_STRING - length, " (last seen: %.*s)", (int)(MPI_MAX_ERROR_STRING - length - 16), latest.text);
}

void file_note_cause(const char *name, int code)
{
	latest.code = MPI_SUCCESS;
	char text[MPI_MAX_ERROR_STRING];
	const char *why = text;
	if (file_cause.number)
		why = strerror_r(file_cause.number, text, sizeof text);
	else
		PMPI_Error_string(code, text, &(int){0});
	if (file_cause.rank)
		note_reason("%.400s: at rank %d: %s", name, file_cause.rank - 1, why);
	else
		note_reason("%.400s: %s", name, why);
	if (file_cause.number) {
		latest.code = code;
		snprintf(latest.text, sizeof latest.text, "%.120s: %.60s", name, why);
	}
}

int file_refuse_errno(const char *name, int number)
{
	file_cause = (struct cause){.number = number};
	file_note_cause(name, class_of(number));
	return class_of(number);
}

int file_not_built(const char *call, MPI_File handle)
{
	struct file *f;
	return not_built(call, file_of(handle, &f) == MPI_SUCCESS ? &f->comm : &no_file);
}

/* MPI_FILE_NULL has the handler that files begin with. */
static int owner_of(MPI_File handle, struct comm **owner)
{
	struct file *f = NULL;
	if (handle != MPI_FILE_NULL)
		TRY(file_of(handle, &f));
	*owner = f ? &f->comm : &no_file;
	return MPI_SUCCESS;
}

int PMPI_File_set_errhandler(MPI_File file, MPI_Errhandler errhandler)
{
	struct comm *owner;
	CHECK(&no_file, owner_of(file, &owner));
	return RAISE(owner, errhandler_set(&owner->errhandler, KIND_FILE, errhandler));
}

int PMPI_File_get_errhandler(MPI_File file, MPI_Errhandler *errhandler)
{
	struct comm *owner;
	CHECK(&no_file, owner_of(file, &owner));
	CHECK(owner, NOT_NULL(errhandler));
	*errhandler = errhandler_hold(&owner->errhandler)->object.handle;
	return MPI_SUCCESS;
}

int PMPI_File_call_errhandler(MPI_File fh, int errorcode)
{
	struct comm *owner;
	CHECK(&no_file, owner_of(fh, &owner));
	note_code(errorcode);
	raise_error(owner, "MPI_File_call_errhandler", errorcode);
	return MPI_SUCCESS;
}

int PMPIX_File_revoke(MPI_File fh)
{
	FILE_OF(f, fh);
	core_file_revoke(f->id);
	return MPI_SUCCESS;
}
