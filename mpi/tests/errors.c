/* Error handlers, classes and codes. ranks: 1 */
#include "check.h"

#include <setjmp.h>
#include <sys/wait.h>
#include <unistd.h>

static MPI_Comm seen_comm;
static int seen_code, calls;
static jmp_buf escape;

static void note(MPI_Comm *comm, int *code, ...) { seen_comm = *comm, seen_code = *code, calls++; }

static void jump(MPI_Comm *comm, int *code, ...)
{
	OK(MPI_Comm_set_errhandler(*comm, MPI_ERRORS_RETURN)); /* which frees this very handler */
	longjmp(escape, *code);
}

static void handlers(void)
{
	MPI_Errhandler handler, got;
	MPI_Comm comm, child;
	OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
	OK(MPI_Comm_create_errhandler(note, &handler));
	OK(MPI_Comm_set_errhandler(comm, handler));
	OK(MPI_Comm_get_errhandler(comm, &got));
	TRUE(got == handler);
	OK(MPI_Errhandler_free(&got));
	OK(MPI_Errhandler_free(&handler));
	TRUE(handler == MPI_ERRHANDLER_NULL);
	OK(MPI_Comm_dup(comm, &child));
	OK(MPI_Comm_free(&comm));
	FAILS(MPI_Send(NULL, 0, MPI_INT, size, 0, child), MPI_ERR_RANK);
	TRUE(calls == 1 && seen_comm == child && seen_code == MPI_ERR_RANK);
	OK(MPI_Comm_call_errhandler(child, MPI_ERR_OTHER));
	TRUE(calls == 2 && seen_code == MPI_ERR_OTHER);
	OK(MPI_Comm_free(&child));

	OK(MPI_Errhandler_create(jump, &handler));
	OK(MPI_Errhandler_set(MPI_COMM_WORLD, handler));
	OK(MPI_Errhandler_free(&handler));
	if (setjmp(escape) == 0) {
		MPI_Comm_rank(MPI_COMM_NULL, &rank);
		TRUE(!"the handler has returned");
	}
	OK(MPI_Errhandler_get(MPI_COMM_WORLD, &got));
	TRUE(got == MPI_ERRORS_RETURN);
	OK(MPI_Errhandler_free(&got));

	FAILS(MPI_Errhandler_free(&got), MPI_ERR_ARG);
	FAILS(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRHANDLER_NULL), MPI_ERR_ARG);
	FAILS(MPI_Comm_create_errhandler(NULL, &handler), MPI_ERR_ARG);
}

static int class_of(int code)
{
	int class;
	OK(MPI_Error_class(code, &class));
	return class;
}

static const char *text_of(int code)
{
	static char text[MPI_MAX_ERROR_STRING];
	int length;
	OK(MPI_Error_string(code, text, &length));
	EQUAL(length, strlen(text));
	return text;
}

static void codes(void)
{
	for (int code = MPI_SUCCESS; code <= MPI_ERR_REVOKED; code++)
		TRUE(class_of(code) == code && *text_of(code));
	TRUE(strstr(text_of(MPI_ERR_TRUNCATE), "MPI_ERR_TRUNCATE"));
	int class, code, other, *last, flag;
	OK(MPI_Add_error_class(&class));
	OK(MPI_Add_error_code(class, &code));
	OK(MPI_Add_error_code(MPI_ERR_ARG, &other));
	TRUE(class > MPI_ERR_LASTCODE && code != class && other != code);
	TRUE(class_of(class) == class && class_of(code) == class && class_of(other) == MPI_ERR_ARG);
	OK(MPI_Add_error_string(code, "first"));
	OK(MPI_Add_error_string(code, "second"));
	EQUAL(strcmp(text_of(code), "second"), 0);
	EQUAL(*text_of(class), 0);
	OK(MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_LASTUSEDCODE, &last, &flag));
	TRUE(flag && *last == other);

	FAILS(MPI_Error_class(-1, &class), MPI_ERR_ARG);
	FAILS(MPI_Error_class(other + 1, &class), MPI_ERR_ARG);
	FAILS(MPI_Add_error_code(code, &other), MPI_ERR_ARG);
	FAILS(MPI_Add_error_string(MPI_ERR_TAG, "mine"), MPI_ERR_ARG);
}

/* This is a child, which runs alone. */
static void die_by(MPI_Errhandler handler)
{
	int code;
	begin();
	OK(MPI_Add_error_code(MPI_ERR_OTHER, &code));
	OK(MPI_Add_error_string(code, "the mesh is torn"));
	OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, handler));
	MPI_Comm_call_errhandler(MPI_COMM_SELF, code);
	exit(0);
}

static void check_death(const char *handler)
{
	char command[64], output[1024] = "";
	sprintf(command, "/proc/%d/exe %s 2>&1", getpid(), handler);
	FILE *child = popen(command, "r");
	TRUE(fread(output, 1, sizeof output - 1, child) > 0 && strstr(output, "the mesh is torn"));
	int status = pclose(child);
	TRUE(WIFEXITED(status) && WEXITSTATUS(status) != 0);
}

int main(int argc, char **argv)
{
	if (argc > 1)
		die_by(strcmp(argv[1], "abort") == 0 ? MPI_ERRORS_ABORT : MPI_ERRORS_ARE_FATAL);
	EQUAL(class_of(MPI_ERR_TAG), MPI_ERR_TAG);
	begin();
	handlers();
	codes();
	check_death("abort");
	check_death("fatal");
	return end();
}
