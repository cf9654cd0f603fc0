/* Joining and ending the job. */
#include "front.h"
#include "request.h"

#include <stdio.h>
#include <unistd.h>

_Atomic enum stage stage;
int thread_level;
pthread_t main_thread;

static int init(int required)
{
	if (stage != STAGE_NEW)
		return REFUSE(MPI_ERR_OTHER, "MPI has been initialized already");
	if (required < MPI_THREAD_SINGLE || required > MPI_THREAD_MULTIPLE)
		return REFUSE(MPI_ERR_ARG, "%d is no level of thread support", required);
	TRY(load_core());
	struct core_job job = {.threaded = required == MPI_THREAD_MULTIPLE};
	int error = core_init(&job);
	if (error == CORE_JOB_DONE)
		exit(0);
	TRY(from_core(error));
	thread_level = required;
	threaded = job.threaded;
	main_thread = pthread_self();
	comm_open_predefined(&job);
	spawn_adopt_parent(&job.parent);
	info_describe_job();
	stage = STAGE_RUNNING;
	return MPI_SUCCESS;
}

int PMPI_Init(int *argc, char ***argv)
{
	(void)argc, (void)argv;
	return RAISE(NULL, init(MPI_THREAD_SINGLE));
}

int PMPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
	(void)argc, (void)argv;
	CHECK(NULL, NOT_NULL(provided));
	CHECK(NULL, init(required));
	*provided = thread_level;
	return MPI_SUCCESS;
}

int PMPI_Initialized(int *flag)
{
	CHECK(NULL, NOT_NULL(flag));
	*flag = stage != STAGE_NEW;
	return MPI_SUCCESS;
}

int PMPI_Finalized(int *flag)
{
	CHECK(NULL, NOT_NULL(flag));
	*flag = stage == STAGE_FINALIZED;
	return MPI_SUCCESS;
}

int PMPI_Finalize(void)
{
	CHECK(NULL, comm_check(comm_of(MPI_COMM_WORLD)));
	CHECK(&self, comm_delete_attributes(&self));
	CHECK(&world, comm_delete_attributes(&world));
	int error = core_finalize();
	stage = STAGE_FINALIZED;
	return RAISE(NULL, from_core(error));
}

void abort_job(int code, const char *reason)
{
	fflush(NULL);
	fprintf(stderr, "muster: rank %d: %s (code %d)\n", world.rank, reason, code);
	if (stage == STAGE_RUNNING)
		core_abort(code, (char *)reason);
	_exit(code);
}

int PMPI_Abort(MPI_Comm comm, int errorcode)
{
	(void)comm;
	abort_job(errorcode, "MPI_Abort was called");
}
