/* Ways in which a job of 3 ranks ends. The argument names one. */
#include "../check.h"

#include <signal.h>
#include <unistd.h>

static void compute(void)
{
	for (;;)
		pause();
}

static void die_if(int victim)
{
	if (rank == victim)
		raise(SIGKILL);
}

static void abort_computing(void)
{
	MPI_Barrier(MPI_COMM_WORLD);
	if (rank == 1)
		MPI_Abort(MPI_COMM_SELF, 42);
	compute();
}

/* No call returns the abort as an error. */
static void abort_waiting(void)
{
	MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
	if (rank == 2)
		MPI_Abort(MPI_COMM_WORLD, 7);
	MPI_Barrier(MPI_COMM_WORLD);
	puts("returned");
}

static void abort_256(void) { MPI_Abort(MPI_COMM_WORLD, 256); }

static void bad_argument(void)
{
	if (rank == 0)
		MPI_Send(&rank, 1, MPI_INT, size, 0, MPI_COMM_WORLD);
	compute();
}

static void death_met(void)
{
	die_if(1);
	MPI_Barrier(MPI_COMM_WORLD);
	puts("returned");
}

static void death_in_finalize(void) { die_if(1); }

static void death_unmet(void)
{
	die_if(0);
	compute();
}

/* The victim leaves as soon as its own calls are over. Only one rank ever gives up the fatal handler. */
static void death_handled(void)
{
	MPI_Comm work;
	int value = rank == 1 ? 99 : 0;
	MPI_Comm_dup(MPI_COMM_WORLD, &work);
	MPI_Bcast(&value, 1, MPI_INT, 1, work);
	die_if(1);
	EQUAL(value, 99);
	if (rank == 2) {
		MPI_Comm_set_errhandler(work, MPI_ERRORS_RETURN);
		FAILS(MPI_Recv(&value, 1, MPI_INT, 1, 0, work, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
	}
}

/* A rank that is given up for dead exits when it wakes, though it makes no call. */
static void fenced(void)
{
	int pid = getpid();
	MPI_Bcast(&pid, 1, MPI_INT, 1, MPI_COMM_WORLD);
	MPI_Barrier(MPI_COMM_WORLD);
	if (rank == 1) {
		raise(SIGSTOP);
		compute();
	}
	MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
	FAILS(MPI_Recv(&size, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
	while (kill(pid, SIGCONT) == 0)
		usleep(1000);
}

static char **arguments;

/* One child dies at once, and the other meets that under the fatal handler. */
static void spawn_mortals(MPI_Errhandler handler)
{
	MPI_Comm inter;
	MPI_Comm_get_parent(&inter);
	if (inter != MPI_COMM_NULL) {
		death_met();
		return;
	}
	MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
	OK(MPI_Comm_spawn(arguments[0], arguments + 1, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter, MPI_ERRCODES_IGNORE));
	FAILS(MPI_Recv(&size, 1, MPI_INT, 0, 0, inter, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
}

static void children_die_handled(void) { spawn_mortals(MPI_ERRORS_RETURN); }
static void children_die_fatally(void) { spawn_mortals(MPI_ERRORS_ARE_FATAL); }

/* Children of separate calls finish the job after every rank has died. */
static void all_replaced(void)
{
	MPI_Comm parent, inter;
	MPI_Comm_get_parent(&parent);
	if (parent == MPI_COMM_NULL) {
		MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
		for (int i = 0; i < 2; i++) {
			MPI_Comm_spawn(arguments[0], arguments + 1, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter, MPI_ERRCODES_IGNORE);
			MPIX_Comm_agree(inter, &size);
		}
		raise(SIGKILL);
	}
	int parents;
	MPI_Comm_set_errhandler(parent, MPI_ERRORS_RETURN);
	MPI_Comm_remote_size(parent, &parents);
	MPIX_Comm_agree(parent, &size);
	while (parents-- > 0)
		FAILS(MPI_Recv(NULL, 0, MPI_INT, parents, 0, parent, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
	MPI_Comm_disconnect(&parent);
}

static void wait_for_finalized(void)
{
	if (rank == 0)
		MPI_Recv(&size, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* The root has given up, and the blocks are too large to be sent without it. */
static void gather_to_finalized(void)
{
	enum { N = 100000 };
	static int block[N];
	if (rank != 0) {
		MPI_Gather(block, N, MPI_INT, NULL, 0, MPI_INT, 0, MPI_COMM_WORLD);
		puts("returned");
	}
}

/* The others deal with that, which does not make up for its status. */
static void finalized_and_failed(void)
{
	MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
	if (rank != 0)
		FAILS(MPI_Barrier(MPI_COMM_WORLD), MPIX_ERR_PROC_FAILED);
	MPI_Finalize();
	exit(rank == 0 ? 3 : 0);
}

/* The status is the program's, though it has the number of a fault. */
static void own_status(void)
{
	death_handled();
	MPI_Finalize();
	exit(MPIX_ERR_REVOKED);
}

/* One child exits 0 without MPI_Finalize, and is to blame for what follows. */
static void child_deserts(void)
{
	MPI_Comm parent;
	MPI_Comm_get_parent(&parent);
	if (parent != MPI_COMM_NULL && rank == 1)
		exit(0);
	children_die_fatally();
}

static void nothing(void) {}

int main(int argc, char **argv)
{
#define WAY(function) {#function, function}
	static const struct {
		const char *name;
		void (*run)(void);
	} ways[] = {
		WAY(abort_computing), WAY(abort_waiting), WAY(bad_argument), WAY(death_met), WAY(death_in_finalize), WAY(death_unmet),
		WAY(death_handled), WAY(fenced), WAY(children_die_handled), WAY(children_die_fatally), WAY(wait_for_finalized), WAY(nothing),
		WAY(abort_256), WAY(all_replaced), WAY(gather_to_finalized), WAY(finalized_and_failed), WAY(own_status), WAY(child_deserts),
	};
	MPI_Init(&argc, &argv);
	arguments = argv;
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	for (size_t i = 0; i < sizeof ways / sizeof *ways; i++) {
		if (strcmp(argv[1], ways[i].name) == 0) {
			ways[i].run();
			return end();
		}
	}
	return 2;
}
