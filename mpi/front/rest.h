/* Programs test a request between every two steps of a loop, and a crossing into Go would be most of such a step. So after
 * a test that finds nothing, the request rests: tests answer from C for an eighth of the time that it has been tested in
 * vain, and for a few microseconds at most. */
#ifndef REST_H
#define REST_H

#include <time.h>

static inline int64_t nanoseconds(void)
{
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1000000000ll + t.tv_nsec;
}

struct rest {
	uint64_t since, until; /* zero until the first test */
};

/* Half a nanosecond, roughly. */
static inline uint64_t ticks(void)
{
#ifdef __x86_64__
	return __builtin_ia32_rdtsc();
#else
	return 2 * nanoseconds();
#endif
}

enum { LONGEST_REST = 8192 };

/* A clock that has jumped back, as between cores, ends the rest. */
static inline bool is_resting(const struct rest *r, uint64_t now) { return r->until - now < LONGEST_REST; }

static inline void begin_rest(struct rest *r, uint64_t now)
{
	if (r->since == 0)
		r->since = now;
	uint64_t share = (now - r->since) / 8;
	r->until = now + (share < LONGEST_REST ? share : LONGEST_REST - 1);
}

#endif
