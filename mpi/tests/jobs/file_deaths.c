/* Ranks die in the middle of calls on files, one in each round, and the survivors shrink and go on. It needs 9 ranks, and
 * takes a seed for the deaths that are timed. With a second argument the holder of the lock freezes instead. */
#include "../files.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <sys/time.h>

enum { COUNT = 4000, PATIENCE_SECONDS = 60 };

static MPI_Comm comm;
static int data[COUNT];
static unsigned seed;
static bool freezes;

/* The signal that this rank gives itself in its next write or sync. */
static atomic_int fate;

ssize_t pwrite(int descriptor, const void *bytes, size_t count, off_t offset)
{
	raise(fate);
	return syscall(SYS_pwrite64, descriptor, bytes, count, offset);
}

int fsync(int descriptor)
{
	raise(fate);
	return syscall(SYS_fsync, descriptor);
}

static MPI_File open_interleaved(void)
{
	MPI_File fh;
	OK(MPI_File_open(comm, "data", SCRATCH, MPI_INFO_NULL, &fh));
	set_view(fh, rank * sizeof(int), MPI_INT, every(size), "native");
	return fh;
}

/* A collective that a death overtakes may fail at a slow rank. So the victim waits until all are out of the earlier ones. */
static void doom(int victim, int signal)
{
	if (rank != victim) {
		OK(MPI_Send(NULL, 0, MPI_INT, victim, 0, comm));
		return;
	}
	for (int other = 0; other < size; other++)
		OK(MPI_Recv(NULL, 0, MPI_INT, other == rank ? MPI_PROC_NULL : other, 0, comm, MPI_STATUS_IGNORE));
	fate = signal;
}

static void close_after_death(MPI_File fh)
{
	FAILS(MPI_File_close(&fh), MPIX_ERR_PROC_FAILED);
	TRUE(fh == MPI_FILE_NULL);
}

static void aggregator(void)
{
	MPI_File fh = open_interleaved();
	doom(1, SIGKILL);
	FAILS(MPI_File_write_all(fh, data, COUNT, MPI_INT, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
	FAILS(MPI_File_set_size(fh, 0), MPIX_ERR_PROC_FAILED);
	OK(MPI_File_write_at(fh, 0, data, 2, MPI_INT, MPI_STATUS_IGNORE));
	close_after_death(fh);
	FAILS(MPI_File_open(comm, "more", SCRATCH, MPI_INFO_NULL, &fh), MPIX_ERR_PROC_FAILED);
}

static void in_the_background(void)
{
	MPI_File fh = open_interleaved();
	MPI_Request request;
	doom(0, SIGKILL);
	OK(MPI_File_iwrite_all(fh, data, COUNT, MPI_INT, &request));
	FAILS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
	close_after_death(fh);
}

static void append_until_death(MPI_File fh)
{
	int code = MPI_SUCCESS;
	for (double start = MPI_Wtime(); code == MPI_SUCCESS && MPI_Wtime() < start + PATIENCE_SECONDS;)
		code = MPI_File_write_shared(fh, data, 1, MPI_INT, MPI_STATUS_IGNORE);
	FAILS(code, MPIX_ERR_PROC_FAILED);
	close_after_death(fh);
}

static void holder_of_the_lock(void)
{
	MPI_File fh = open_interleaved();
	OK(MPI_File_set_atomicity(fh, true));
	doom(2, freezes ? SIGSTOP : SIGKILL);
	append_until_death(fh);
}

static void keeper_of_the_pointer(void)
{
	MPI_File fh = open_interleaved();
	doom(0, SIGKILL);
	append_until_death(fh);
}

static void in_close(void)
{
	MPI_File fh = open_interleaved();
	OK(MPI_File_write(fh, data, 1, MPI_INT, MPI_STATUS_IGNORE));
	doom(0, SIGKILL);
	close_after_death(fh);
}

/* Returns the first error. A write that succeeds must have put every rank's data in the file. */
static int use(MPI_File fh, int turn)
{
	MPI_Datatype mine = every(size);
	OK(MPI_Type_commit(&mine));
	int code = MPI_File_set_view(fh, rank * sizeof(int), MPI_INT, mine, "native", MPI_INFO_NULL), got[COUNT];
	OK(MPI_Type_free(&mine));
	for (int i = 0; i < COUNT / size; i++)
		data[i] = turn + i * size + rank;
	if (code || (code = MPI_File_write_all(fh, data, COUNT / size, MPI_INT, MPI_STATUS_IGNORE)))
		return code;
	FILE *plain = fopen("kept", "r");
	TRUE(plain && fread(got, sizeof *got, COUNT / size * size, plain) == (size_t)(COUNT / size * size));
	fclose(plain);
	for (int i = 0; i < COUNT / size * size; i++)
		EQUAL(got[i], turn + i);
	code = MPI_File_seek_shared(fh, COUNT, MPI_SEEK_SET);
	code = code ? code : MPI_File_write_ordered(fh, data, 1, MPI_INT, MPI_STATUS_IGNORE);
	return code ? code : MPI_File_write_shared(fh, data, 1, MPI_INT, MPI_STATUS_IGNORE);
}

static void die(int signal) { (void)signal, raise(SIGKILL); }

static void at_any_point(void)
{
	int victim = rand_r(&seed) % size, delay = 1 + rand_r(&seed) % 30000, code = MPI_SUCCESS;
	doom(victim, 0);
	signal(SIGALRM, die);
	if (rank == victim)
		setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = delay}, NULL);
	double start = MPI_Wtime();
	for (int turn = 0; code == MPI_SUCCESS && MPI_Wtime() < start + PATIENCE_SECONDS; turn++) {
		MPI_File fh;
		if ((code = MPI_File_open(comm, "kept", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &fh)))
			break;
		code = use(fh, turn);
		int closed = MPI_File_close(&fh);
		TRUE(fh == MPI_FILE_NULL);
		code = code ? code : closed;
	}
	FAILS(code, MPIX_ERR_PROC_FAILED);
}

int main(int argc, char **argv)
{
	begin();
	enter_directory();
	seed = atoi(argv[1]);
	freezes = argc > 2;
	OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
	void (*rounds[])(void) = {aggregator, in_the_background, holder_of_the_lock, keeper_of_the_pointer, in_close, at_any_point, at_any_point};
	for (size_t i = 0; i < sizeof rounds / sizeof *rounds; i++) {
		rounds[i]();
		MPI_Comm old = comm;
		OK(MPIX_Comm_shrink(old, &comm));
		OK(MPI_Comm_free(&old));
		OK(MPI_Comm_rank(comm, &rank));
		OK(MPI_Comm_size(comm, &size));
		TRUE(access("data", F_OK) != 0);
		OK(MPI_Barrier(comm));
	}
	if (rank == 0) {
		unlink("kept"); /* if an open got so far */
		EQUAL(rmdir(directory), 0);
		printf("%d ranks are left, and no file\n", size);
	}
	return end();
}
