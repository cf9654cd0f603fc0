/* Errors, and their handlers. */

struct comm;

struct errhandler {
	struct object object;
	/* NULL in a predefined one. */
	MPI_Comm_errhandler_function *function;
};

extern struct errhandler errors_are_fatal, errors_abort, errors_return;

/* Notes why this thread's call fails. */
__attribute__((cold, format(printf, 1, 2))) void note_reason(const char *format, ...);
/* Notes the reason, and has the value code. */
#define REFUSE(code, ...) (note_reason(__VA_ARGS__), (code))

/* Gives an error to the handler of comm, or to that of MPI_COMM_WORLD if comm is NULL. */
__attribute__((cold)) void raise_error(struct comm *comm, const char *call, int code);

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

__attribute__((cold)) int translate_error(int error);

/* Returns the code for an enum core_error, and notes its reason. */
static inline int from_core(int error) { return UNLIKELY(error != CORE_OK) ? translate_error(error) : MPI_SUCCESS; }

/* Is all that a function does which is not built. */
int not_built(const char *call, struct comm *comm);
