// The work of a stream other than kernels: copies, fills and waits.
#include "standin.h"
#include <unistd.h>

enum { INFERRED, HOST, DEVICE };

struct end {
	size_t x, y;
	int type;
	u64 host, device, array;
	size_t pitch;
};
struct copy_2d { struct end from, to; size_t width, rows; };

// resolve checks one end of some work, and returns its bytes. They are the address itself if it is the host's.
static char *resolve(const char *call, struct work *w, int type, u64 address, u64 size, int access) {
	struct object *o = range_at(address);
	bool on_device = o && o->kind != PINNED;
	if (!o && around(RESERVATION, address)) broken(call, "%#lx is not mapped", address);
	if (type == (on_device ? HOST : DEVICE)) broken(call, "%#lx is not of the stated type of memory", address);
	if (!o) return (char *)address;
	if (size > o->id + o->size - address) broken(call, "%lu bytes at %#lx are out of bounds", size, address);
	if (access & ~o->access) broken(call, "%#lx is %s", address, o->access ? "read-only" : "not accessible");
	hold(w, o);
	return o->bytes + (address - o->id);
}

static int run_copy(struct work *w) {
	for (u64 row = 0; row < w->rows; row++) memcpy(w->to + row * w->to_pitch, w->from + row * w->from_pitch, w->width);
	return 0;
}

static bool overlaps(const struct work *w) {
	for (u64 i = 0, j = 0; i < w->rows && j < w->rows;) {
		char *to = w->to + i * w->to_pitch, *from = w->from + j * w->from_pitch;
		if (to + w->width <= from) i++;
		else if (from + w->width <= to) j++;
		else return true;
	}
	return false;
}

static u64 start_of(struct end e) { return (e.type == HOST ? e.host : e.device) + e.y * e.pitch + e.x; }

static int copy(const char *call, struct copy_2d c, u64 stream) {
	struct work w = {.run = run_copy, .width = c.width, .rows = c.rows, .to_pitch = c.to.pitch, .from_pitch = c.from.pitch};
	w.to = resolve(call, &w, c.to.type, start_of(c.to), (c.rows - 1) * c.to.pitch + c.width, READ_WRITE);
	w.from = resolve(call, &w, c.from.type, start_of(c.from), (c.rows - 1) * c.from.pitch + c.width, READ);
	if (overlaps(&w)) broken(call, "the ends overlap");
	bool pageable = !w.held[1]; // such a copy may block, so here it does
	return submit(call, stream, w, pageable);
}

API cuMemcpyAsync(u64 to, u64 from, size_t size, u64 stream) {
	IN_CONTEXT;
	return copy(__func__, (struct copy_2d){{.device = from}, {.device = to}, size, 1}, stream);
}

API cuMemcpy2DAsync_v2(const struct copy_2d *c, u64 stream) {
	IN_CONTEXT;
	for (int i = 0; i < 2; i++) {
		struct end e = i ? c->to : c->from;
		RULE(e.type == HOST || e.type == DEVICE, "type %d of memory is not modelled", e.type);
		RULE(c->rows > 0 && e.pitch >= e.x + c->width, "there are no rows, or the pitch is less than the width");
		if (e.pitch > INT32_MAX) return INVALID_VALUE;
	}
	// Within device memory, a pitch that cuMemAllocPitch would not give may be refused. Here every second one is.
	static unsigned odd;
	if (c->to.type == DEVICE && c->from.type == DEVICE && (c->to.pitch | c->from.pitch) % 512 && odd++ % 2 == 0)
		return INVALID_VALUE;
	return copy(__func__, *c, stream);
}

static int run_fill(struct work *w) {
	memset(w->to, w->value, w->width);
	return 0;
}

API cuMemsetD8Async(u64 address, unsigned char value, size_t size, u64 stream) {
	IN_CONTEXT;
	struct work w = {.run = run_fill, .width = size, .value = value};
	w.to = resolve(__func__, &w, DEVICE, address, size, READ_WRITE);
	return submit(__func__, stream, w, false);
}

static int run_wait(struct work *w) {
	while ((int32_t)(__atomic_load_n((uint32_t *)w->from, __ATOMIC_ACQUIRE) - w->value) < 0) usleep(200);
	return 0;
}

API cuStreamWaitValue32_v2(u64 stream, u64 address, uint32_t value, unsigned flags) {
	IN_CONTEXT;
	RULE(flags == 0, "only a wait for at least the value is modelled");
	RULE(range_at(address) && address % 4 == 0, "the device cannot read a word at %#lx", address);
	struct work w = {.run = run_wait, .value = value};
	w.from = resolve(__func__, &w, INFERRED, address, 4, READ);
	return submit(__func__, stream, w, false);
}
