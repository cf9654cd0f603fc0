/* The Go runtime leaves the program's process as it was. Each scenario is a child of a rank, and so runs alone. ranks: 2 */
#include "check.h"

#include <errno.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* What signal is in strict ISO C. */
extern sighandler_t __sysv_signal(int, sighandler_t);

static volatile sig_atomic_t caught[NSIG], strayed;

static void count(int number)
{
	caught[number]++;
	strayed |= gettid() != getpid();
}

static void exchange(void)
{
	int sent = 7, got = 0;
	OK(MPI_Sendrecv(&sent, 1, MPI_INT, 0, 0, &got, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE));
	EQUAL(got, 7);
}

static int await(pid_t child)
{
	int status;
	EQUAL(waitpid(child, &status, 0), child);
	return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
}

static void alone(void)
{
	begin();
	EQUAL(size, 1);
	exchange();
}

static void greedy(int number)
{
	volatile char frame[256 << 10];
	for (size_t i = 0; i < sizeof frame; i += 64)
		frame[i] = 1;
	count(number);
}

/* Timers interrupt the core, with handlers that were installed before MPI_Init and after. */
static void large_frames(void)
{
	signal(SIGALRM, greedy);
	begin();
	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = greedy}, NULL);
	signal(SIGUSR2, greedy);
	const int numbers[] = {SIGALRM, SIGUSR1, SIGUSR2};
	for (int i = 0; i < 3; i++) {
		timer_t timer;
		EQUAL(timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = numbers[i]}, &timer), 0);
		timer_settime(timer, 0, &(struct itimerspec){{0, 500000}, {0, 500000}}, NULL);
		while (caught[numbers[i]] < 30)
			exchange();
		timer_delete(timer);
	}
	TRUE(!strayed);
}

/* As Python's faulthandler does. */
static void own_stack_withdrawn(void)
{
	static char memory[32 << 10];
	stack_t before, now;
	sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = sizeof memory}, &before);
	begin();
	sigaltstack(NULL, &now);
	if (now.ss_sp == memory)
		sigaltstack(&before, NULL);
	sigaltstack(NULL, &now);
	EQUAL(now.ss_flags, 0);
}

static void handlers(void)
{
	signal(SIGINT, count);
	signal(SIGPIPE, count);
	begin();
	signal(SIGTERM, count);
	signal(SIGPROF, count);
	TRUE(signal(SIGURG, count) == SIG_DFL);
	TRUE(__sysv_signal(SIGBUS, count) == SIG_DFL);
	const int numbers[] = {SIGINT, SIGTERM, SIGPIPE, SIGURG, SIGBUS};
	for (int i = 0; i < 5; i++) {
		kill(getpid(), numbers[i]);
		while (!caught[numbers[i]])
			exchange();
	}
	TRUE(signal(SIGPIPE, SIG_DFL) == count);
	TRUE(signal(SIGBUS, SIG_DFL) == SIG_DFL); /* it was for one signal only */
	TRUE(signal(SIGKILL, count) == SIG_ERR && errno == EINVAL);
	setitimer(ITIMER_PROF, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
	while (caught[SIGPROF] < 3)
		exchange();
	setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
}

/* A thread of the runtime that took one of these would end the process. */
static void blocked(void)
{
	sigset_t before, after, mask;
	sigemptyset(&before);
	sigaddset(&before, SIGUSR1);
	sigaddset(&before, SIGCHLD);
	sigprocmask(SIG_SETMASK, &before, NULL);
	begin();
	exchange();
	sigemptyset(&after);
	sigaddset(&after, SIGTERM);
	sigprocmask(SIG_BLOCK, &after, &mask);
	for (int number = 1; number < SIGRTMIN; number++)
		EQUAL(sigismember(&mask, number), sigismember(&before, number));
	kill(getpid(), SIGUSR1);
	kill(getpid(), SIGTERM);
	exchange();
	EQUAL(sigwaitinfo(&before, NULL), SIGUSR1);
	EQUAL(sigwaitinfo(&after, NULL), SIGTERM);
}

static char *page;
static sigjmp_buf escape;

static void unprotect(int number, siginfo_t *info, void *context)
{
	(void)context;
	caught[number] += info->si_addr == page;
	mprotect(page, 1, PROT_READ | PROT_WRITE);
}

static void jump(int number) { siglongjmp(escape, number); }

static void touch_protected(void)
{
	page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	*(volatile char *)page = 1;
}

static void faults(void)
{
	sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = unprotect, .sa_flags = SA_SIGINFO}, NULL);
	begin();
	touch_protected();
	EQUAL(caught[SIGSEGV], 1);
	struct sigaction old;
	sigaction(SIGSEGV, &(struct sigaction){.sa_handler = jump}, &old);
	TRUE(old.sa_sigaction == unprotect);
	for (volatile int i = 0; i < 3; i++) {
		if (sigsetjmp(escape, 1) == 0) {
			touch_protected();
			exit(1);
		}
		exchange();
	}
}

static void write_to_nobody(void)
{
	int ends[2];
	EQUAL(pipe(ends), 0);
	close(ends[0]);
	TRUE(write(ends[1], "", 1) < 0 && errno == EPIPE);
}

static void unhandled_fault(void) { begin(), touch_protected(); }
static void unhandled_pipe(void) { signal(SIGPIPE, SIG_DFL), begin(), write_to_nobody(); }
static void unhandled_term(void) { begin(), kill(getpid(), SIGTERM), pause(); }

static void ignored_pipe(void)
{
	signal(SIGPIPE, SIG_IGN);
	begin();
	write_to_nobody();
	EQUAL(system("kill -PIPE $$"), 0);
}

static void give_up(int number) { MPI_Abort(MPI_COMM_WORLD, number); }

static void abort_in_handler(void)
{
	begin();
	signal(SIGALRM, give_up);
	setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 50000}}, NULL);
	MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
}

static void fork_before(void)
{
	pid_t child = fork();
	alone();
	if (child != 0)
		EQUAL(await(child), 0);
}

static void fork_after(void)
{
	begin();
	MPI_Datatype evens; /* which the core knows once it has been used */
	OK(MPI_Type_vector(2, 1, 2, MPI_INT, &evens));
	OK(MPI_Type_commit(&evens));
	OK(MPI_Send((int[3]){0}, 1, evens, MPI_PROC_NULL, 0, MPI_COMM_SELF));
	pid_t child = fork();
	if (child == 0)
		exit(MPI_Comm_size(MPI_COMM_WORLD, &size) || MPI_Type_free(&evens) || MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL) ||
		     MPI_Finalize());
	EQUAL(await(child), 0);
	if ((child = fork()) == 0)
		exchange(), _exit(0);
	EQUAL(await(child), 1);
	exchange();
}

static void set_variable(void) { setenv("MUSTER_LEASE_TTL", "soon", 1), begin(); }
static void unset_variable(void) { unsetenv("MUSTER_LEASE_TTL"), alone(); }

static void killed(void)
{
	puts("first");
	fflush(stdout);
	begin();
	puts("last words");
	raise(SIGKILL);
}

static void file_limit(void)
{
	struct rlimit limit;
	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = 64;
	setrlimit(RLIMIT_NOFILE, &limit);
	begin();
	getrlimit(RLIMIT_NOFILE, &limit);
	TRUE(limit.rlim_cur >= limit.rlim_max - 1);
}

/* It must have spare Ps even so. The runtime reports their number until the parent has seen enough. */
static void one_core(void)
{
	cpu_set_t cores;
	CPU_ZERO(&cores);
	CPU_SET(sched_getcpu(), &cores);
	EQUAL(sched_setaffinity(0, sizeof cores, &cores), 0);
	begin();
	pause();
}

static const struct scenario {
	char *name;
	void (*run)(void);
	int status; /* or the signal, negated */
	char *variable, *prints;
} scenarios[] = {
#define NAMED(function) .name = #function, .run = function
	{NAMED(alone)},
	{NAMED(large_frames)},
	{NAMED(own_stack_withdrawn)},
	{NAMED(handlers)},
	{NAMED(blocked)},
	{NAMED(faults)},
	{NAMED(unhandled_fault), .status = -SIGSEGV},
	{NAMED(unhandled_pipe), .status = -SIGPIPE},
	{NAMED(unhandled_term), .status = -SIGTERM},
	{NAMED(ignored_pipe)},
	{NAMED(abort_in_handler), .status = SIGALRM},
	{NAMED(fork_before)},
	{NAMED(fork_after), .prints = "cannot communicate"},
	{NAMED(set_variable), .status = MPI_ERR_ARG, .prints = "MUSTER_LEASE_TTL"},
	{NAMED(unset_variable), .variable = "MUSTER_LEASE_TTL=soon"},
	{NAMED(killed), .status = -SIGKILL, .prints = "last words"},
	{NAMED(file_limit)},
	{NAMED(one_core), .status = -SIGKILL, .variable = "GODEBUG=schedtrace=5", .prints = "gomaxprocs=5"},
};

enum { SCENARIOS = sizeof scenarios / sizeof *scenarios };

static void check(const struct scenario *s)
{
	int ends[2];
	EQUAL(pipe(ends), 0);
	pid_t child = fork();
	if (child == 0) {
		dup2(ends[1], STDOUT_FILENO);
		dup2(ends[1], STDERR_FILENO);
		setrlimit(RLIMIT_CORE, &(struct rlimit){0});
		if (s->variable)
			putenv(s->variable);
		execl("/proc/self/exe", "process", s->name, NULL);
		_exit(127);
	}
	close(ends[1]);
	char output[4096] = "";
	for (ssize_t used = 0, n; (n = read(ends[0], output + used, sizeof output - 1 - used)) > 0; used += n)
		if (s->run == one_core && strstr(output, s->prints))
			kill(child, SIGKILL);
	close(ends[0]);
	int status = await(child);
	if (status != s->status || (s->prints && !strstr(output, s->prints))) {
		fprintf(stderr, "%s ended with %d, not %d, or did not print what it should:\n%s", s->name, status, s->status, output);
		MPI_Abort(MPI_COMM_WORLD, 1);
	}
}

int main(int argc, char **argv)
{
	for (int i = 0; argc > 1 && i < SCENARIOS; i++) {
		if (strcmp(argv[1], scenarios[i].name) == 0) {
			scenarios[i].run();
			return end();
		}
	}
	begin();
	for (int i = rank; i < SCENARIOS; i += size)
		check(&scenarios[i]);
	return end();
}
