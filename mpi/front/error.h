/* Errors, and their handlers. */

struct comm;

struct errhandler {
	struct object object;
	/* What it serves, and so which function it has. A predefined one serves all, and only C++'s has a function. */
	enum kind kind;
	union errhandler_function {
		MPI_Comm_errhandler_function *comm;
		MPI_Session_errhandler_function *session;
		MPI_Win_errhandler_function *win;
		MPI_File_errhandler_function *file;
	} function;
	bool fortran; /* the function takes Fortran's handle */
};

extern struct errhandler errors_are_fatal, errors_abort, errors_return;

/* Checks that a handler can serve an object of a kind. */
int errhandler_for(enum kind kind, MPI_Errhandler handle, struct errhandler **handler);
/* These replace an object's handler, and take a reference to it, while other threads may do the same. */
int errhandler_set(struct errhandler **place, enum kind kind, MPI_Errhandler handle);
struct errhandler *errhandler_hold(struct errhandler *const *place);

/* ULFM's classes: a failure or a revoke. */
static inline bool is_recoverable(int code) { return code == MPI_ERR_PROC_FAILED || code == MPI_ERR_PROC_FAILED_PENDING || code == MPI_ERR_REVOKED; }

/* The value of MPI_LASTUSEDCODE. */
extern int last_used_code;
/* Adds a file's name and errno to the text of a class, if they are known. */
void file_explain(int code, char text[MPI_MAX_ERROR_STRING]);
/* Notes the text of an error code as the reason. */
void note_code(int code);

/* Notes why this thread's call fails. */
__attribute__((cold, format(printf, 1, 2))) void note_reason(const char *format, ...);
/* Notes the reason, and has the value code. */
#define REFUSE(code, ...) (note_reason(__VA_ARGS__), (code))

/* Gives an error to the handler of comm, or to that of MPI_COMM_WORLD if comm is NULL. */
__attribute__((cold)) void raise_error(struct comm *comm, const char *call, int code);

/* The same for the handler that an object has in place, which is fatal if it is NULL. */
__attribute__((cold)) void raise_on(struct errhandler *const *place, handle_t object, const char *call, int code);

/* Raises code if it is an error, and gives up a reference to the communicator even if the handler does not return. */
void raise_and_drop(struct comm *held, const char *call, int code);

static inline int raise_any(struct comm *comm, const char *call, int code)
{
	if (UNLIKELY(code != MPI_SUCCESS))
		raise_error(comm, call, code);
	return code;
}

/* In a PMPI_ function: RAISE has the value code, after raising it if it is an error, and CHECK returns such an error. */
#define RAISE(comm, code) raise_any(comm, __func__ + 1, code)
#define CHECK(comm, code) \
	do { \
		int checked_ = (code); \
		if (UNLIKELY(checked_ != MPI_SUCCESS)) \
			return RAISE(comm, checked_); \
	} while (0)

/* In an inner function: returns an error. */
#define TRY(code) \
	do { \
		int tried_ = (code); \
		if (UNLIKELY(tried_ != MPI_SUCCESS)) \
			return tried_; \
	} while (0)

/* MPI_ERR_ARG for an argument that is NULL. */
#define NOT_NULL(pointer) ((pointer) ? MPI_SUCCESS : REFUSE(MPI_ERR_ARG, "%s is NULL", #pointer))

/* MPI_ERR_ARG for an array whose length is negative, or which is NULL and should have elements. */
#define ARRAY(array, length) \
	((length) < 0 ? REFUSE(MPI_ERR_ARG, "the length of %s is %d", #array, (int)(length)) : (length) == 0 ? MPI_SUCCESS : NOT_NULL(array))

__attribute__((cold)) int translate_error(int error);

/* Returns the code for an enum core_error, and notes its reason. */
static inline int from_core(int error) { return UNLIKELY(error != CORE_OK) ? translate_error(error) : MPI_SUCCESS; }

/* Is all that a function does which is not built. */
int not_built(const char *call, struct comm *comm);
/* The same for one whose errors go to a file's handler. */
int file_not_built(const char *call, MPI_File handle);
