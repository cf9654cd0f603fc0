/* A handler that jumps out of a wait leaves no reference to the communicator behind.
 * ranks: 1 */
#include "check.h"
#include <setjmp.h>

static jmp_buf recovery;

static void jump(MPI_Comm *comm, int *code, ...)
{
	(void)comm, (void)code;
	longjmp(recovery, 1);
}

static void truncate_in_wait(MPI_Comm c)
{
	MPI_Request request;
	MPI_Irecv(NULL, 0, MPI_INT, 0, 0, c, &request);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void truncate_in_mrecv(MPI_Comm c)
{
	MPI_Message message;
	MPI_Mprobe(0, 0, c, &message, MPI_STATUS_IGNORE);
	MPI_Mrecv(NULL, 0, MPI_INT, &message, MPI_STATUS_IGNORE);
}

static void jump_out_of(void (*fail)(MPI_Comm))
{
	static MPI_Comm c;
	MPI_Errhandler handler;
	OK(MPI_Comm_dup(MPI_COMM_WORLD, &c));
	OK(MPI_Comm_create_errhandler(jump, &handler));
	OK(MPI_Comm_set_errhandler(c, handler));
	OK(MPI_Errhandler_free(&handler));
	OK(MPI_Send(&rank, 1, MPI_INT, 0, 0, c));
	if (setjmp(recovery) == 0) {
		fail(c);
		TRUE(!"the handler ran");
	}
	MPI_Comm stale = c;
	OK(MPI_Comm_free(&c));
	FAILS(MPI_Comm_size(stale, &size), MPI_ERR_COMM);
}

int main(void)
{
	begin();
	jump_out_of(truncate_in_wait);
	jump_out_of(truncate_in_mrecv);
	return end();
}
