/* Joining and ending the job. */
#include "front.h"
#include "request.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

_Atomic enum stage stage;
int thread_level;
pthread_t main_thread;

/* How far MPI_Init and MPI_Finalize have got. With sessions, the process may be in the job before and after. */
static _Atomic enum stage world_stage;
static atomic_int sessions;
static bool spawned;

static int join(int required)
{
	TRY(load_core());
	struct core_job job = {.threaded = required == MPI_THREAD_MULTIPLE};
	int error = core_init(&job);
	if (error == CORE_JOB_DONE)
		exit(0);
	TRY(from_core(error));
	threaded = job.threaded;
	comm_open_predefined(&job);
	spawned = job.parent.id != 0;
	spawn_adopt_parent(&job.parent);
	stage = STAGE_RUNNING;
	return MPI_SUCCESS;
}

static int leave(void)
{
	windows_linger();
	int error = core_finalize();
	stage = STAGE_FINALIZED;
	return from_core(error);
}

static int join_once(int required)
{
	static pthread_mutex_t joining = PTHREAD_MUTEX_INITIALIZER;
	pthread_mutex_lock(&joining);
	int code = stage == STAGE_NEW ? join(required) : comm_check(&world);
	pthread_mutex_unlock(&joining);
	return code;
}

/* A process joins its job only once, and another session may always follow. So with sessions it leaves as it exits. */
static void leave_at_exit(void)
{
	if (stage == STAGE_RUNNING && world_stage != STAGE_RUNNING && sessions == 0)
		raise_any(NULL, "MPI_Session_finalize", leave());
}

int job_open_session(void)
{
	static atomic_flag registered = ATOMIC_FLAG_INIT;
	TRY(join_once(MPI_THREAD_MULTIPLE));
	if (!atomic_flag_test_and_set(&registered))
		atexit(leave_at_exit);
	sessions++;
	return MPI_SUCCESS;
}

void job_close_session(void) { sessions--; }

static int init(int required)
{
	if (world_stage != STAGE_NEW)
		return REFUSE(MPI_ERR_OTHER, "MPI has been initialized already");
	if (required < MPI_THREAD_SINGLE || required > MPI_THREAD_MULTIPLE)
		return REFUSE(MPI_ERR_ARG, "%d is no level of thread support", required);
	TRY(join_once(required));
	thread_level = required;
	main_thread = pthread_self();
	info_describe_job();
	world_stage = STAGE_RUNNING;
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
	*flag = world_stage != STAGE_NEW;
	return MPI_SUCCESS;
}

int PMPI_Finalized(int *flag)
{
	CHECK(NULL, NOT_NULL(flag));
	*flag = world_stage == STAGE_FINALIZED;
	return MPI_SUCCESS;
}

int PMPI_Finalize(void)
{
	CHECK(NULL, comm_check(comm_of(MPI_COMM_WORLD)));
	if (world_stage != STAGE_RUNNING)
		return RAISE(NULL, REFUSE(MPI_ERR_OTHER, "it must follow MPI_Init, once"));
	recovery_check_finalize();
	CHECK(&self, comm_delete_attributes(&self));
	CHECK(&world, comm_delete_attributes(&world));
	int code = sessions == 0 ? leave() : MPI_SUCCESS;
	world_stage = STAGE_FINALIZED;
	return RAISE(NULL, code);
}

void job_note_left(void) { stage = world_stage = STAGE_FINALIZED; }

struct farewell {
	int code;
	const char *reason;
};

static void *tell_job(void *farewell)
{
	const struct farewell *f = farewell;
	core_abort(f->code, (char *)f->reason);
	return NULL;
}

/* The caller may be a signal handler that has interrupted the core. Then its thread cannot enter the core again, and may
 * hold the engine's lock for good. If the others are not told, they see a death. */
static void tell_job_aside(struct farewell *farewell)
{
	enum { PATIENCE_SECONDS = 3 };
	struct timespec deadline;
	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec += PATIENCE_SECONDS;
	pthread_t thread;
	if (pthread_create(&thread, NULL, tell_job, farewell) == 0)
		pthread_timedjoin_np(thread, NULL, &deadline);
}

static void say_why(int code, const char *reason)
{
	fflush(NULL);
	if (stage == STAGE_NEW)
		fprintf(stderr, "muster: process %d: %s (code %d)\n", getpid(), reason, code);
	else
		fprintf(stderr, "muster: %srank %d: %s (code %d)\n", spawned ? "spawned " : "", world.rank, reason, code);
}

void abort_job(int code, const char *reason)
{
	if (code != 0 && (code & 0xff) == 0)
		code = 1; /* an exit status has 8 bits */
	say_why(code, reason);
	if (stage == STAGE_RUNNING)
		tell_job_aside(&(struct farewell){code, reason});
	_exit(code);
}

/* The usual respawn leaves the children's handler fatal, and has the parents try again if the children die. So another's
 * failure ends only the child that meets it. Parents that do not deal with that end the job themselves. */
void end_for_error(int code, const char *reason)
{
	/* Where no abort says why this process goes, the launcher must be told. */
	if (is_recoverable(code) && (spawned || stage == STAGE_FINALIZED))
		core_follow();
	if (is_recoverable(code) && spawned) {
		say_why(code, reason);
		_exit(code);
	}
	abort_job(code ? code : 1, reason);
}

int PMPI_Abort(MPI_Comm comm, int errorcode)
{
	(void)comm;
	abort_job(errorcode, "MPI_Abort was called");
}
