/* Error classes and codes, and their texts. A predefined code is its own class. */
#include "front.h"

#include <stdio.h>

/* Returns NULL for what is no predefined class. */
static const char *predefined_text(int code)
{
#define CLASS(name, text) \
	case name: return #name ": " text;
	switch (code) {
		CLASS(MPI_SUCCESS, "no error")
		CLASS(MPI_ERR_BUFFER, "the buffer is not valid")
		CLASS(MPI_ERR_COUNT, "the count is not valid")
		CLASS(MPI_ERR_TYPE, "the datatype is not valid")
		CLASS(MPI_ERR_TAG, "the tag is not valid")
		CLASS(MPI_ERR_COMM, "the communicator is not valid")
		CLASS(MPI_ERR_RANK, "the rank is not valid")
		CLASS(MPI_ERR_REQUEST, "the request is not valid")
		CLASS(MPI_ERR_ROOT, "the root is not valid")
		CLASS(MPI_ERR_GROUP, "the group is not valid")
		CLASS(MPI_ERR_OP, "the operator is not valid")
		CLASS(MPI_ERR_TOPOLOGY, "the topology is not valid")
		CLASS(MPI_ERR_DIMS, "the dimensions are not valid")
		CLASS(MPI_ERR_ARG, "an argument is not valid")
		CLASS(MPI_ERR_UNKNOWN, "the cause is not known")
		CLASS(MPI_ERR_TRUNCATE, "the message was truncated")
		CLASS(MPI_ERR_OTHER, "an error of no other class")
		CLASS(MPI_ERR_INTERN, "a fault inside the library")
		CLASS(MPI_ERR_IN_STATUS, "the statuses have the errors")
		CLASS(MPI_ERR_PENDING, "the request has neither completed nor failed")
		CLASS(MPI_ERR_ACCESS, "permission was denied")
		CLASS(MPI_ERR_AMODE, "the access mode is not valid")
		CLASS(MPI_ERR_ASSERT, "the assertion is not valid")
		CLASS(MPI_ERR_BAD_FILE, "the file's name is not valid")
		CLASS(MPI_ERR_BASE, "the address does not start an allocation")
		CLASS(MPI_ERR_CONVERSION, "a conversion function failed")
		CLASS(MPI_ERR_DISP, "the displacement is not valid")
		CLASS(MPI_ERR_DUP_DATAREP, "the data representation is defined already")
		CLASS(MPI_ERR_FILE_EXISTS, "the file exists")
		CLASS(MPI_ERR_FILE_IN_USE, "the file is in use")
		CLASS(MPI_ERR_FILE, "the file handle is not valid")
		CLASS(MPI_ERR_INFO_KEY, "the info key is not valid")
		CLASS(MPI_ERR_INFO_NOKEY, "the info key is not set")
		CLASS(MPI_ERR_INFO_VALUE, "the info value is not valid")
		CLASS(MPI_ERR_INFO, "the info object is not valid")
		CLASS(MPI_ERR_IO, "input or output failed")
		CLASS(MPI_ERR_KEYVAL, "the keyval is not valid")
		CLASS(MPI_ERR_LOCKTYPE, "the lock type is not valid")
		CLASS(MPI_ERR_NAME, "no service has that name")
		CLASS(MPI_ERR_NO_MEM, "there is not enough memory")
		CLASS(MPI_ERR_NOT_SAME, "the ranks gave different arguments")
		CLASS(MPI_ERR_NO_SPACE, "there is not enough space")
		CLASS(MPI_ERR_NO_SUCH_FILE, "the file does not exist")
		CLASS(MPI_ERR_PORT, "the port is not valid")
		CLASS(MPI_ERR_QUOTA, "the quota is used up")
		CLASS(MPI_ERR_READ_ONLY, "the file is read-only")
		CLASS(MPI_ERR_RMA_CONFLICT, "accesses to a window conflict")
		CLASS(MPI_ERR_RMA_SYNC, "a window was wrongly synchronized")
		CLASS(MPI_ERR_SERVICE, "the service is not published, or is published already")
		CLASS(MPI_ERR_SIZE, "the size is not valid")
		CLASS(MPI_ERR_SPAWN, "the processes could not be started: spawning needs mpiexec, and programs that reach MPI_Init")
		CLASS(MPI_ERR_UNSUPPORTED_DATAREP, "the data representation is not supported")
		CLASS(MPI_ERR_UNSUPPORTED_OPERATION, "the operation is not supported")
		CLASS(MPI_ERR_WIN, "the window is not valid")
		CLASS(MPI_ERR_RMA_RANGE, "the access lies outside the window")
		CLASS(MPI_ERR_RMA_ATTACH, "the memory cannot be attached")
		CLASS(MPI_ERR_RMA_FLAVOR, "the window is of the wrong flavor")
		CLASS(MPI_ERR_RMA_SHARED, "the memory cannot be shared")
		CLASS(MPI_ERR_PROC_ABORTED, "a process has aborted")
		CLASS(MPI_ERR_PROC_FAILED, "a process has failed")
		CLASS(MPI_ERR_PROC_FAILED_PENDING, "a process that might have been the sender has failed")
		CLASS(MPI_ERR_REVOKED, "the communicator has been revoked")
		CLASS(MPI_ERR_SESSION, "the session is not valid")
		CLASS(MPI_ERR_VALUE_TOO_LARGE, "the value is too large for its type")
		CLASS(MPI_T_ERR_NOT_INITIALIZED, "the tools interface is not initialized")
		CLASS(MPI_T_ERR_INVALID_INDEX, "no variable or category has that index")
		CLASS(MPI_T_ERR_INVALID_NAME, "no variable or category has that name")
		CLASS(MPI_T_ERR_INVALID_HANDLE, "the tool's handle is not valid")
		CLASS(MPI_T_ERR_INVALID_SESSION, "the tool's session is not valid")
		CLASS(MPI_T_ERR_INVALID, "an argument of the tools interface is not valid")
		CLASS(MPI_ERR_LASTCODE, "the last predefined code")
	}
	/* Numbers that only the face's own library uses. Programs that list the classes count through them. */
	return code > 0 && code < (FACE_OPENMPI ? MPI_ERR_LASTCODE : MPI_ERR_REVOKED) ? "a class that Muster does not use" : NULL;
}

/* What the program has added, numbered from MPI_ERR_LASTCODE + 1 on. The lock guards it. */
static struct added {
	int class;
	char *text;
} *added;

int last_used_code = MPI_ERR_LASTCODE;

/* The caller holds the lock. */
static struct added *find(int code) { return code > MPI_ERR_LASTCODE && code <= last_used_code ? &added[code - MPI_ERR_LASTCODE - 1] : NULL; }

static int look_up(int code, int *class, char text[MPI_MAX_ERROR_STRING])
{
	lock();
	struct added *a = find(code);
	const char *found = !a ? predefined_text(code) : a->text ? a->text : "";
	if (found) {
		*class = a ? a->class : code;
		strcpy(text, found);
	}
	unlock();
	return found ? MPI_SUCCESS : REFUSE(MPI_ERR_ARG, "%d is no error code", code);
}

void note_code(int code)
{
	int class;
	char text[MPI_MAX_ERROR_STRING];
	if (look_up(code, &class, text) == MPI_SUCCESS && *text)
		note_reason("%s", text);
	else
		note_reason("error code %d", code);
}

int PMPI_Error_class(int errorcode, int *errorclass)
{
	char text[MPI_MAX_ERROR_STRING];
	CHECK(NULL, NOT_NULL(errorclass));
	return RAISE(NULL, look_up(errorcode, errorclass, text));
}

int PMPI_Error_string(int errorcode, char *string, int *resultlen)
{
	int class;
	CHECK(NULL, NOT_NULL(string));
	CHECK(NULL, NOT_NULL(resultlen));
	CHECK(NULL, look_up(errorcode, &class, string));
	file_explain(errorcode, string);
	*resultlen = strlen(string);
	return MPI_SUCCESS;
}

/* With MPI_SUCCESS for its class, the code is a class. */
static int add(int class)
{
	lock();
	added = lengthen(added, last_used_code - MPI_ERR_LASTCODE, sizeof *added);
	int code = ++last_used_code;
	*find(code) = (struct added){.class = class == MPI_SUCCESS ? code : class};
	unlock();
	return code;
}

int PMPI_Add_error_class(int *errorclass)
{
	CHECK(NULL, NOT_NULL(errorclass));
	*errorclass = add(MPI_SUCCESS);
	return MPI_SUCCESS;
}

int PMPI_Add_error_code(int errorclass, int *errorcode)
{
	int class;
	char text[MPI_MAX_ERROR_STRING];
	CHECK(NULL, NOT_NULL(errorcode));
	if (errorclass == MPI_SUCCESS || look_up(errorclass, &class, text) != MPI_SUCCESS || class != errorclass)
		return RAISE(NULL, REFUSE(MPI_ERR_ARG, "%d is no error class", errorclass));
	*errorcode = add(class);
	return MPI_SUCCESS;
}

int PMPI_Add_error_string(int errorcode, const char *string)
{
	CHECK(NULL, NOT_NULL(string));
	if (strlen(string) >= MPI_MAX_ERROR_STRING)
		return RAISE(NULL, REFUSE(MPI_ERR_ARG, "the text has more than %d characters", MPI_MAX_ERROR_STRING - 1));
	lock();
	struct added *a = find(errorcode);
	if (a) {
		free(a->text);
		a->text = copy_text(string, MPI_MAX_ERROR_STRING);
	}
	unlock();
	return RAISE(NULL, a ? MPI_SUCCESS : REFUSE(MPI_ERR_ARG, "%d is no code that the program has added", errorcode));
}
