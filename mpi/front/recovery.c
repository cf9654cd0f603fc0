/* The loop of muster.h. */
#include "front.h"
#include "rest.h"
#include "../recovery/muster.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum {
	EXIT_RETIRED = 128 + SIGTERM,
	MOST_REFUSALS = 10,    /* of the checkpoint's calls in one epoch */
	PATIENCE_SECONDS = 10, /* with a program that goes on communicating in an interrupted epoch */
};

static struct {
	const void *variable; /* the program's, which tells this loop from one inside it */
	struct comm *base;    /* held */
	struct comm *epoch;   /* held, besides the program's reference */
	int refusals;
} loop;

/* Other threads raise errors, and signal handlers retire. */
static atomic_bool in_epoch, has_looped, retiring;
static _Atomic int64_t first_excuse;

void recovery_require(const char *call, int code)
{
	if (code != MPI_SUCCESS) {
		in_epoch = false; /* so that nothing excuses it */
		raise_on(&(struct errhandler *){&errors_are_fatal}, MPI_COMM_NULL, call, EXIT_FAILURE);
	}
}

/* Only the program knows whether it is spinning, or has a long way to its next check. */
static void warn_of_spinning(const char *call)
{
	int64_t now = nanoseconds(), first = 0;
	if (atomic_compare_exchange_strong(&first_excuse, &first, now) || now - first < PATIENCE_SECONDS * 1000000000ll)
		return;
	first_excuse = INT64_MAX;
	fprintf(stderr, "muster: process %d still calls %s, %d s after its epoch was interrupted: check muster_interrupted more often\n",
		getpid(), call, PATIENCE_SECONDS);
}

bool recovery_excuses(const char *call, const char *reason, int code)
{
	if (code == MPI_ERR_REVOKED && !has_looped && stage == STAGE_RUNNING && core_loop_replacement()) {
		/* The job can do without this process. */
		fflush(NULL);
		fprintf(stderr, "muster: process %d exits: it is a spare, and called %s before muster_run: skip that if muster_replacement()\n",
			getpid(), call);
		_exit(1);
	}
	if (!in_epoch)
		return false;
	char fault[640];
	snprintf(fault, sizeof fault, "%s: %s", call, reason);
	if (!core_loop_interrupted(is_recoverable(code) ? fault : NULL))
		return false;
	warn_of_spinning(call);
	return true;
}

void recovery_check_finalize(void)
{
	if (loop.base)
		recovery_require("MPI_Finalize", REFUSE(MPI_ERR_OTHER, "the program has left its loop before muster_run returned 0"));
}

static void retire_on_signal(int number)
{
	(void)number;
	retiring = true;
}

/* Gives SIGTERM another handler, if it still has the one that is expected. */
static void swap_term_handler(sighandler_t expected, sighandler_t next)
{
	struct sigaction old;
	if (sigaction(SIGTERM, NULL, &old) == 0 && old.sa_handler == expected)
		sigaction(SIGTERM, &(struct sigaction){.sa_handler = next, .sa_flags = SA_RESTART | SA_ONSTACK}, NULL);
}

static int begin_loop(MPI_Comm handle, const void *variable)
{
	struct comm *c = comm_of(handle);
	TRY(comm_check(c));
	TRY(comm_check_intra(c));
	loop.variable = variable;
	loop.base = hold(c);
	has_looped = true;
	return MPI_SUCCESS;
}

/* Returns the epoch's communicator, which the caller drops once the core has ended the epoch. */
static struct comm *end_epoch(void)
{
	struct comm *c = loop.epoch;
	if (c && !c->freed) {
		recovery_require("muster_run", comm_begin_free(c));
		drop(c);
	}
	fflush(NULL); /* what an epoch has written counts as done, even if this process dies after the loop */
	in_epoch = false;
	return c;
}

int recovery_run(MPI_Comm *comm, const void *variable)
{
	const char *call = "muster_run";
	recovery_require(call, NOT_NULL(comm));
	if (!loop.base)
		recovery_require(call, begin_loop(*comm, variable));
	if (variable != loop.variable)
		recovery_require(call, REFUSE(MPI_ERR_ARG, "a loop on another variable has not ended, and loops cannot be nested"));
	struct comm *ended = end_epoch();
	enum core_turn turn;
	struct core_comm made;
	recovery_require(call, from_core(core_loop_next(loop.base->id, &turn, &made)));
	if (turn == CORE_RETIRED) {
		job_note_left();
		exit(EXIT_RETIRED);
	}
	struct comm *next = comm_give(&made, loop.base, comm);
	drop(ended);
	if (turn == CORE_FINISHED) {
		swap_term_handler(retire_on_signal, SIG_DFL);
		drop(loop.base);
		loop.base = loop.epoch = NULL;
		return false;
	}
	loop.epoch = hold(next);
	loop.refusals = 0;
	first_excuse = 0;
	in_epoch = true;
	return true;
}

int muster_run(MPI_Comm *comm) { return recovery_run(comm, comm); }

int muster_interrupted(void) { return in_epoch && core_loop_interrupted(NULL); }

bool recovery_enter(const char *call)
{
	if (!in_epoch)
		recovery_require(call, REFUSE(MPI_ERR_OTHER, "it must be called inside the loop of muster_run"));
	/* A program that has no checkpoints could never retire, so until now SIGTERM has kept its meaning. */
	swap_term_handler(SIG_DFL, retire_on_signal);
	if (!muster_interrupted())
		return true;
	if (++loop.refusals == MOST_REFUSALS)
		recovery_require(call, REFUSE(MPI_ERR_OTHER, "the epoch was interrupted %d calls ago, and the program has not gone back to "
			"muster_run: check the result, or muster_interrupted", MOST_REFUSALS));
	return false;
}

bool recovery_retiring(void) { return retiring; }

void muster_retire(void) { retiring = true; }

static int set(const char *option, const char *value)
{
	TRY(comm_check(comm_of(MPI_COMM_WORLD)));
	TRY(NOT_NULL(option));
	TRY(NOT_NULL(value));
	if (loop.base)
		return REFUSE(MPI_ERR_OTHER, "it must come before the loop");
	return from_core(core_loop_set((char *)option, (char *)value));
}

void muster_set(const char *option, const char *value) { recovery_require(__func__, set(option, value)); }

int muster_replacement(void)
{
	recovery_require(__func__, comm_check(comm_of(MPI_COMM_WORLD)));
	return core_loop_replacement();
}
