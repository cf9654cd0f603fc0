//go:build cgo && linux

/* Quietens the Go runtime's monitor thread.
 *
 * To the runtime, a thread that has returned to C is in a long system call. The monitor takes its P every 10 ms, and then
 * looks again every 20 us for a while. That is 3,000 wake-ups a second, which cost a rank that computes a tenth of its
 * core. With timer slack the kernel lets the monitor sleep longer. Only a thread itself may set its slack, so this
 * stands between the runtime and pthread_create. */
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/prctl.h>

enum {
	MONITOR = 2,            /* the runtime's first thread starts it before any other */
	MONITOR_SLACK = 5000000 /* nanoseconds */
};

struct start {
	void *(*run)(void *);
	void *argument;
	long slack;
};

static void *begin(void *given)
{
	struct start start = *(struct start *)given;
	free(given);
	prctl(PR_SET_TIMERSLACK, start.slack, 0, 0, 0);
	return start.run(start.argument);
}

int __real_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument);

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument)
{
	static atomic_int started;
	static long usual; /* the monitor starts threads too, which must not inherit its slack */
	int number = ++started;
	if (number == 1)
		usual = prctl(PR_GET_TIMERSLACK, 0, 0, 0, 0);
	struct start *start = malloc(sizeof *start);
	if (!start)
		return EAGAIN;
	*start = (struct start){run, argument, number == MONITOR ? MONITOR_SLACK : usual};
	int error = __real_pthread_create(thread, attributes, begin, start);
	if (error)
		free(start);
	return error;
}
