/* Keeps the meaning of the program's signal handlers while the Go runtime is in the process.
 *
 * A thread that is inside the core runs on a small Go stack, so every handler needs SA_ONSTACK. And the runtime must
 * see a few signals first. For those, the kernel calls dispatch, which calls the runtime's handler, which passes what
 * is not its own to deliver, which does what the program has asked for.
 *
 * sigaction and signal are defined here to keep that so. They take effect where this library comes before libc. */
#include "front.h"
#include "signals.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

/* glibc's own sigaction. */
extern int __sigaction(int number, const struct sigaction *action, struct sigaction *old);

static struct shared {
	int number;
	struct sigaction program;
	void (*runtime)(int, siginfo_t *, void *);
} shared[] = {{.number = SIGSEGV}, {.number = SIGBUS}, {.number = SIGFPE}, {.number = SIGPIPE}, {.number = SIGURG}};

enum { SHARED = sizeof shared / sizeof *shared };

/* The process that has loaded the core. Its children are left alone: after vfork they have the same memory. */
static _Atomic pid_t owner;

static struct shared *shared_of(int number)
{
	for (int i = 0; i < SHARED; i++)
		if (shared[i].number == number)
			return &shared[i];
	return NULL;
}

/* Stores the program's action, if there is a new one, and returns the one before. The caller has every signal blocked. */
static struct sigaction exchange(struct shared *s, const struct sigaction *action)
{
	static atomic_flag busy = ATOMIC_FLAG_INIT;
	bool alone = getpid() != owner; /* a child of fork may have been left the flag set */
	while (!alone && atomic_flag_test_and_set(&busy))
		;
	struct sigaction old = s->program;
	if (action)
		s->program = *action;
	if (!alone)
		atomic_flag_clear(&busy);
	return old;
}

static bool is_function(const struct sigaction *action) { return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN; }
static bool is_fault(int number, const siginfo_t *info) { return number != SIGPIPE && number != SIGURG && info->si_code > 0; }

static void deliver(int number, siginfo_t *info, void *context)
{
	const struct sigaction by_default = {.sa_handler = SIG_DFL};
	struct sigaction action = exchange(shared_of(number), NULL);
	if (is_function(&action)) {
		if (action.sa_flags & SA_RESETHAND)
			exchange(shared_of(number), &by_default);
		sigset_t mask = action.sa_mask;
		for (int other = 1; other < NSIG; other++)
			if (sigismember(&((ucontext_t *)context)->uc_sigmask, other) == 1 || (other == number && !(action.sa_flags & SA_NODEFER)))
				sigaddset(&mask, other);
		pthread_sigmask(SIG_SETMASK, &mask, NULL);
		if (action.sa_flags & SA_SIGINFO)
			action.sa_sigaction(number, info, context);
		else
			action.sa_handler(number);
	} else if (is_fault(number, info)) {
		__sigaction(number, &by_default, NULL); /* the instruction faults again */
	} else if (action.sa_handler == SIG_DFL && number != SIGURG) {
		__sigaction(number, &by_default, NULL);
		raise(number);
	}
}

static void dispatch(int number, siginfo_t *info, void *context)
{
	int error = errno;
	/* The runtime preempts a thread with SIGURG, and passes none on. Nor does it pass on a fault that someone has sent. */
	bool preemption = number == SIGURG && info->si_code == SI_TKILL && info->si_pid == getpid();
	if (preemption || number == SIGPIPE || is_fault(number, info))
		shared_of(number)->runtime(number, info, context);
	else
		deliver(number, info, context);
	errno = error;
}

static void install(int number, void (*handler)(int, siginfo_t *, void *))
{
	struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
	sigfillset(&action.sa_mask);
	__sigaction(number, &action, NULL);
}

/* An ignored SIGPIPE is left to the kernel, so that the programs which this one starts inherit it. */
static void route(int number, const struct sigaction *program)
{
	if (number == SIGPIPE && program->sa_handler == SIG_IGN)
		__sigaction(number, program, NULL);
	else
		install(number, dispatch);
}

/* Handlers were written for the thread's own stack, and the runtime would give them 32 KiB. This also replaces a stack
 * that the program has set, or its owner would take it away: Python's faulthandler does, just before MPI_Finalize. */
static void provide_stack(void)
{
	enum { SIZE = 8 << 20, GUARD = 64 << 10 };
	char *memory = mmap(NULL, GUARD + SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
	if (memory == MAP_FAILED)
		return;
	mprotect(memory, GUARD, PROT_NONE);
	sigaltstack(&(stack_t){.ss_sp = memory + GUARD, .ss_size = SIZE}, NULL);
}

void signals_prepare(void)
{
	provide_stack();
	for (int number = 1; number < NSIG; number++) {
		struct sigaction action;
		if (__sigaction(number, NULL, &action) != 0)
			continue;
		if (shared_of(number)) {
			shared_of(number)->program = action;
			install(number, deliver);
		} else if (is_function(&action)) {
			action.sa_flags |= SA_ONSTACK;
			__sigaction(number, &action, NULL);
		}
	}
}

void signals_take_over(void)
{
	for (struct shared *s = shared; s < shared + SHARED; s++) {
		struct sigaction runtime;
		__sigaction(s->number, NULL, &runtime);
		s->runtime = runtime.sa_sigaction;
		route(s->number, &s->program);
	}
	owner = getpid();
}

EXPORT int sigaction(int number, const struct sigaction *restrict action, struct sigaction *restrict old)
{
	if (getpid() != owner)
		return __sigaction(number, action, old);
	struct sigaction wanted = action ? *action : (struct sigaction){0};
	if (!shared_of(number)) {
		if (is_function(&wanted))
			wanted.sa_flags |= SA_ONSTACK;
		return __sigaction(number, action ? &wanted : NULL, old);
	}
	sigset_t all, mask;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &mask);
	struct sigaction before = exchange(shared_of(number), action ? &wanted : NULL);
	if (action)
		route(number, &wanted);
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
	if (old)
		*old = before;
	return 0;
}

static sighandler_t set_handler(int number, sighandler_t handler, int flags)
{
	struct sigaction action = {.sa_handler = handler, .sa_flags = flags}, old;
	if (handler == SIG_ERR) {
		errno = EINVAL;
		return SIG_ERR;
	}
	return sigaction(number, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
}

EXPORT sighandler_t signal(int number, sighandler_t handler) { return set_handler(number, handler, SA_RESTART); }

/* What signal is in a program that is compiled as strict ISO C. */
EXPORT sighandler_t __sysv_signal(int number, sighandler_t handler) { return set_handler(number, handler, SA_RESETHAND | SA_NODEFER); }
