// The handles and ranges that exist. No handle is used twice, so a stale one is always noticed.
#include "standin.h"

static const char *const names[] = {
	"allocation", "pinned allocation", "mapping", "reservation", "memory handle", "stream", "event", "module", "function",
};

struct object *objects;

struct object *create(enum kind kind, u64 address, u64 size) {
	static u64 last = 1ull << 60; // a handle cut to 32 bits is not found
	struct object *o = malloc(sizeof *o);
	*o = (struct object){.next = objects, .kind = kind, .id = address ? address : ++last, .size = size};
	return objects = o;
}

struct object *find(const char *call, enum kind kind, u64 id) {
	for (struct object *o = objects; o; o = o->next)
		if (o->kind == kind && o->id == id) return o;
	broken(call, "%#lx is no live %s", id, names[kind]);
}

struct object *around(enum kind kind, u64 address) {
	struct object *o = objects;
	while (o && (o->kind != kind || address - o->id >= o->size)) o = o->next;
	return o;
}

struct object *range_at(u64 address) {
	return around(MAPPING, address) ?: around(ALLOCATION, address) ?: around(PINNED, address);
}

void destroy(const char *call, struct object *o) {
	if (o->uses) broken(call, "unfinished work uses the %s", names[o->kind]);
	struct object **link = &objects;
	while (*link != o) link = &(*link)->next;
	*link = o->next;
	free(o);
}

// A program may leave its modules to the context. After a fault nothing can be freed.
void check_leaks(const char *call) {
	for (struct object *o = objects; o && !fault; o = o->next)
		if (o->kind < MODULE) broken(call, "leaked %s %#lx", names[o->kind], o->id);
}
