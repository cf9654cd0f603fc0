/* Handles as Fortran has them, and functions that are not built.
 * ranks: 1 */
#include "check.h"

#define ROUND_TRIP(c2f, f2c, handle) TRUE(f2c(c2f(handle)) == (handle))

#ifndef OPEN_MPI
static int heard;

static void hear(MPI_File *file, int *code, ...)
{
	(void)file;
	heard = *code;
}

/* A program that has made a file's errors fatal looks at no code. */
static void unbuilt_write(void)
{
	int MPI_File_write_c(MPI_File, const void *, MPI_Count, MPI_Datatype, MPI_Status *);
	MPI_File file;
	MPI_Errhandler handler;
	OK(MPI_File_open(MPI_COMM_SELF, "/dev/null", MPI_MODE_RDONLY, MPI_INFO_NULL, &file));
	OK(MPI_File_create_errhandler(hear, &handler));
	OK(MPI_File_set_errhandler(file, handler));
	FAILS(MPI_File_write_c(file, NULL, 0, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_UNSUPPORTED_OPERATION);
	EQUAL(heard, MPI_ERR_UNSUPPORTED_OPERATION);
	OK(MPI_File_close(&file));
	OK(MPI_Errhandler_free(&handler));
}
#endif

int main(void)
{
	begin();
	MPI_Comm made;
	OK(MPI_Comm_dup(MPI_COMM_WORLD, &made));
	ROUND_TRIP(MPI_Comm_c2f, MPI_Comm_f2c, made);
	ROUND_TRIP(MPI_Comm_c2f, MPI_Comm_f2c, MPI_COMM_WORLD);
	ROUND_TRIP(MPI_Comm_c2f, MPI_Comm_f2c, MPI_COMM_NULL);
	ROUND_TRIP(MPI_Group_c2f, MPI_Group_f2c, MPI_GROUP_EMPTY);
	ROUND_TRIP(MPI_Type_c2f, MPI_Type_f2c, MPI_DOUBLE_INT);
	ROUND_TRIP(MPI_Op_c2f, MPI_Op_f2c, MPI_MAXLOC);
	ROUND_TRIP(MPI_Errhandler_c2f, MPI_Errhandler_f2c, MPI_ERRORS_RETURN);
	ROUND_TRIP(MPI_Info_c2f, MPI_Info_f2c, MPI_INFO_ENV);
	ROUND_TRIP(MPI_Session_c2f, MPI_Session_f2c, MPI_SESSION_NULL);
	ROUND_TRIP(MPI_Win_c2f, MPI_Win_f2c, MPI_WIN_NULL);
	ROUND_TRIP(MPI_File_c2f, MPI_File_f2c, MPI_FILE_NULL);
	TRUE(MPI_Comm_c2f(made) != MPI_Comm_c2f(MPI_COMM_WORLD));
#ifdef OPEN_MPI
	TRUE(MPI_Comm_c2f(MPI_COMM_SELF) == 1 && MPI_Type_c2f(MPI_DOUBLE_PRECISION) == 17);
#endif
	MPI_Comm stale = made;
	OK(MPI_Comm_free(&made));
	FAILS(MPI_Comm_rank(stale, &rank), MPI_ERR_COMM);

	/* Our headers do not declare these, but another MPI's do. */
#ifdef OPEN_MPI
	int MPIX_Query_rocm_support(void);
	TRUE(MPIX_Query_rocm_support() == 0);
#else
	int MPI_Send_c(const void *, MPI_Count, MPI_Datatype, int, int, MPI_Comm);
	FAILS(MPI_Send_c(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF), MPI_ERR_UNSUPPORTED_OPERATION);
	unbuilt_write();
#endif
	return end();
}
