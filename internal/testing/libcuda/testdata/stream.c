// Streams, each with a thread that does its work, and events.
#include "standin.h"
#include <signal.h>

// One is never freed, since its events may outlive it.
struct stream {
	struct work *first, *last;
	u64 queued, ended;
	bool destroyed;
	pthread_cond_t wake;
};

static pthread_cond_t progress = PTHREAD_COND_INITIALIZER;
static u64 unfinished;

static void *serve(void *stream) {
	struct stream *s = stream;
	pthread_mutex_lock(&lock);
	while (s->first || !s->destroyed) {
		struct work *w = s->first;
		if (!w) {
			pthread_cond_wait(&s->wake, &lock);
			continue;
		}
		if (!fault) {
			pthread_mutex_unlock(&lock);
			int result = w->run(w);
			pthread_mutex_lock(&lock);
			fault = fault ?: result;
		}
		for (struct object **range = w->held; *range; range++) (*range)->uses--;
		s->first = w->next, s->ended++, unfinished--;
		free(w);
		pthread_cond_broadcast(&progress);
	}
	pthread_mutex_unlock(&lock);
	return NULL;
}

static struct stream *start(void) {
	struct stream *s = calloc(1, sizeof *s);
	pthread_cond_init(&s->wake, NULL);
	pthread_t thread;
	sigset_t all, before; // signals are for the program's own threads
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	RULE(pthread_create(&thread, NULL, serve, s) == 0, "there is no thread for a stream");
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_detach(thread);
	return s;
}

// Both 0 and 1 name the legacy default stream.
static struct stream *stream_of(const char *call, u64 id) {
	static struct stream *legacy;
	return id > 1 ? find(call, STREAM, id)->body : (legacy = legacy ?: start());
}

static int await(struct stream *s) {
	for (u64 queued = s->queued; s->ended < queued;) pthread_cond_wait(&progress, &lock);
	return fault;
}

void drain(void) {
	while (unfinished) pthread_cond_wait(&progress, &lock);
}

void hold(struct work *w, struct object *range) {
	size_t n = 0;
	while (w->held[n]) n++;
	RULE(n + 1 < sizeof w->held / sizeof *w->held, "work on so many ranges is not modelled");
	w->held[n] = range, range->uses++;
}

int submit(const char *call, u64 stream, struct work w, bool wait) {
	struct stream *s = stream_of(call, stream);
	struct work *queued = memcpy(malloc(sizeof w), &w, sizeof w);
	*(s->first ? &s->last->next : &s->first) = queued;
	s->last = queued, s->queued++, unfinished++;
	pthread_cond_signal(&s->wake);
	return wait ? await(s) : 0;
}

API cuStreamCreate(u64 *stream, unsigned flags) {
	IN_CONTEXT;
	RULE(flags == 1, "only a non-blocking stream is modelled");
	struct object *o = create(STREAM, 0, 0);
	o->body = start(), *stream = o->id;
	return 0;
}

API cuStreamDestroy_v2(u64 stream) {
	IN_CONTEXT;
	struct object *o = FIND(STREAM, stream);
	struct stream *s = o->body;
	s->destroyed = true;
	pthread_cond_signal(&s->wake);
	destroy(__func__, o);
	return 0;
}

API cuStreamQuery(u64 stream) { IN_CONTEXT; return stream_of(__func__, stream)->first ? NOT_READY : 0; }
API cuStreamSynchronize(u64 stream) { IN_CONTEXT; return await(stream_of(__func__, stream)); }

API cuEventCreate(u64 *event, unsigned flags) {
	IN_CONTEXT;
	RULE(flags <= 3, "flags %#x are not modelled", flags);
	*event = create(EVENT, 0, 0)->id;
	return 0;
}

API cuEventRecord(u64 event, u64 stream) {
	IN_CONTEXT;
	struct object *e = FIND(EVENT, event);
	struct stream *s = e->body = stream_of(__func__, stream);
	e->of = s->queued;
	return 0;
}

API cuEventQuery(u64 event) {
	ENTER(false);
	struct object *e = FIND(EVENT, event);
	struct stream *s = e->body;
	return fault ?: s && s->ended < e->of ? NOT_READY : 0;
}

API cuEventDestroy_v2(u64 event) { IN_CONTEXT; destroy(__func__, FIND(EVENT, event)); return 0; }
