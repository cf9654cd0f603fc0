/* A crossing into Go costs as much as a small message. So small receives, and the later sends of a burst, wait in a batch
 * for the next crossing, which is usually the wait for them. The core begins what is left there before long.
 *
 * A receive loses nothing by that. A send keeps its receiver waiting, so sends are batched only while the program goes
 * straight from such a burst to its wait. */
#include "front.h"
#include "message.h"

enum {
	SMALL = 1024,        /* bytes */
	PROMPT_SENDS = 2,    /* of a burst, which go at once */
	SENDS_TOGETHER = 16, /* at most, so that the receiver can work on them meanwhile */
	BRIEF = 20000,       /* nanoseconds from the first batched send to the wait */
	MOST_SUSPENSION = 1 << 16
};

static struct core_batch batch;

static struct {
	uint32_t visits; /* the core's count, if nothing but this burst has called it */
	int sends;
	int waiting;   /* sends in the batch */
	int64_t since; /* when the first of them was added, or 0 once that has been judged */
} burst;

/* After a burst has been left waiting, so many sends are not batched. That doubles each time, and shrinks slowly. */
static int suspended, suspension;

static void judge(bool brief)
{
	if (brief)
		suspension -= (suspension + 15) / 16;
	else
		suspended = suspension = suspension < MOST_SUSPENSION ? 2 * suspension + SENDS_TOGETHER : suspension;
	burst.since = 0;
}

static void before_crossing(void)
{
	if (burst.since != 0)
		judge(nanoseconds() - burst.since < BRIEF);
	burst.waiting = 0;
}

void batch_awaited(void)
{
	if (!threaded) {
		before_crossing();
		burst.sends = 0;
	}
}

static bool may_wait(void)
{
	if (burst.visits != batch.visits) {
		/* A burst that no wait has followed may have lain for any time. */
		if (burst.since != 0)
			judge(false);
		burst.sends = burst.waiting = 0;
	}
	if (suspended > 0)
		suspended--;
	return ++burst.sends > PROMPT_SENDS && suspended == 0;
}

void post(struct request *r)
{
	if (threaded || r->core.buffer.bytes > SMALL || r->core.buffer.type) {
		core_post(&r->core);
		return;
	}
	bool cross = false;
	if (r->core.verb != CORE_RECV) {
		cross = !may_wait() || ++burst.waiting == SENDS_TOGETHER;
		if (!cross && burst.waiting == 1)
			burst.since = nanoseconds();
		burst.visits = batch.visits;
	}
	uint32_t added = batch.added + 1;
	batch.requests[batch.added % CORE_BATCH] = &r->core;
	__atomic_store_n(&batch.added, added, __ATOMIC_RELEASE);
	atomic_signal_fence(memory_order_seq_cst);
	if (cross || !__atomic_load_n(&batch.watched, __ATOMIC_RELAXED) || added - __atomic_load_n(&batch.begun, __ATOMIC_ACQUIRE) == CORE_BATCH) {
		before_crossing();
		core_batch_begin(&batch);
	}
}
