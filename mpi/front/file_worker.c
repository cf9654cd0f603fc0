/* The threads of non-blocking accesses. They must touch no handle and call nothing of the program's, because a program
 * with one thread has turned the front's lock off. */
#include "front.h"
#include "file.h"

#include <signal.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t stopped = PTHREAD_COND_INITIALIZER;

/* Returns NULL once it has stopped the worker. */
static struct access *next_of(struct worker *w)
{
	pthread_mutex_lock(&mutex);
	struct access *a = w->first;
	if ((w->running = a))
		w->first = a->next;
	else
		pthread_cond_broadcast(&stopped);
	pthread_mutex_unlock(&mutex);
	return a;
}

static void *work(void *worker)
{
	for (struct access *a; (a = next_of(worker));) {
		access_perform(a);
		core_file_end(&a->request->core);
	}
	return NULL;
}

/* The program's signals are for its own threads. */
static void start(struct worker *w)
{
	sigset_t all, before;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	pthread_t thread;
	bool started = pthread_create(&thread, NULL, work, w) == 0;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (started)
		pthread_detach(thread);
	else
		work(w);
}

void worker_add(struct worker *w, struct access *a)
{
	pthread_mutex_lock(&mutex);
	*(w->first ? &w->last->next : &w->first) = a;
	w->last = a;
	bool idle = !w->running;
	w->running = true;
	pthread_mutex_unlock(&mutex);
	if (idle)
		start(w);
}

void worker_drain(struct worker *w)
{
	pthread_mutex_lock(&mutex);
	while (w->running)
		pthread_cond_wait(&stopped, &mutex);
	pthread_mutex_unlock(&mutex);
}
