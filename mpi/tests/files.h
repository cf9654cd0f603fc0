/* What the tests of files share. They work in a new directory, which must be empty again at the end. */
#include "check.h"

#include <unistd.h>

static char directory[4096];

static inline void enter_directory(void)
{
	snprintf(directory, sizeof directory, "%s/muster-files-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
	TRUE(rank != 0 || mkdtemp(directory));
	OK(MPI_Bcast(directory, sizeof directory, MPI_CHAR, 0, MPI_COMM_WORLD));
	EQUAL(chdir(directory), 0);
}

static inline void leave_directory(void)
{
	OK(MPI_Barrier(MPI_COMM_WORLD));
	TRUE(rank != 0 || rmdir(directory) == 0);
}

enum { SCRATCH = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE };

static inline MPI_File open_file(const char *name, int amode)
{
	MPI_File fh;
	OK(MPI_File_open(MPI_COMM_WORLD, name, amode, MPI_INFO_NULL, &fh));
	return fh;
}

/* Commits a filetype, sets it, and frees it. */
static inline void set_view(MPI_File fh, MPI_Offset disp, MPI_Datatype etype, MPI_Datatype filetype, const char *datarep)
{
	OK(MPI_Type_commit(&filetype));
	OK(MPI_File_set_view(fh, disp, etype, filetype, datarep, MPI_INFO_NULL));
	OK(MPI_Type_free(&filetype));
}

/* One int in every so many. */
static inline MPI_Datatype every(int ints)
{
	MPI_Datatype type;
	OK(MPI_Type_create_resized(MPI_INT, 0, ints * sizeof(int), &type));
	return type;
}

static inline void view_ints(MPI_File fh) { OK(MPI_File_set_view(fh, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL)); }

static inline int count_of(const MPI_Status *status, MPI_Datatype type)
{
	int count;
	OK(MPI_Get_count(status, type, &count));
	return count;
}

static inline MPI_Offset ask(int (*query)(MPI_File, MPI_Offset *), MPI_File fh)
{
	MPI_Offset answer;
	OK(query(fh, &answer));
	return answer;
}
