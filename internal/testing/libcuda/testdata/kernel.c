// Modules, and an interpreter that runs a kernel's threads one after the other.
#include "ptx.h"
#include <math.h>

static int64_t extend(u64 v, int bits) { return (int64_t)(v << (64 - bits)) >> (64 - bits); }

union single { uint32_t bits; float value; };
union twice { u64 bits; double value; };

static double real(u64 v, int bits) { return bits == 32 ? (union single){v}.value : (union twice){v}.value; }

// A double has room enough that rounding a sum or product of singles twice does no harm.
static u64 on_floats(enum operation op, u64 a, u64 b, int bits) {
	double x = real(a, bits), y = real(b, bits), r;
	if (op == ADD || op == MUL) r = op == ADD ? x + y : x * y;
	else if (isnan(x) || isnan(y)) r = isnan(x) ? y : x;
	else r = (x < y || (x == y && signbit(x))) == (op == MIN) ? x : y;
	if (isnan(r)) return ~0ull >> (65 - bits); // the canonical one
	return bits == 32 ? (union single){.value = r}.bits : (union twice){.value = r}.bits;
}

static u64 compute(const struct instruction *in, u64 a, u64 b, u64 c) {
	enum operation op = in->operation;
	int bits = in->type.bits;
	if (in->type.letter == 'f' && op != MOV) return op == IS_NAN ? isnan(real(a, bits)) != 0 : on_floats(op, a, b, bits);
	switch (op) {
		case ADD: return a + b;
		case SUB: return a - b;
		case MUL: return a * b;
		case MAD: return a * b + c;
		case MIN: case MAX: return (in->type.letter == 's' ? extend(a, bits) < extend(b, bits) : a < b) == (op == MIN) ? a : b;
		case AND: return a & b;
		case OR: return a | b;
		case XOR: return a ^ b;
		case SHR: return b < 64 ? a >> b : 0;
		case AT_LEAST: return a >= b;
		default: return a;
	}
}

// reach returns the bytes at an address, or NULL if the device may not touch them so.
static char *reach(struct work *w, u64 address, u64 size, int access) {
	struct object **held = w->held;
	while (*held && address - (*held)->id >= (*held)->size) held++;
	if (!*held) {
		ENTER(false);
		if (!range_at(address)) return NULL;
		hold(w, range_at(address));
	}
	u64 offset = address - (*held)->id;
	return size > (*held)->size - offset || access & ~(*held)->access ? NULL : (*held)->bytes + offset;
}

static int run_thread(struct work *w, u64 *r) {
	for (int next = 0; next < w->kernel->length;) {
		const struct instruction *in = &w->kernel->code[next++];
		const int *o = in->operands;
		if (!r[in->guard]) continue;
		if (in->operation == RET) break;
		if (in->operation == BRA) {
			next = r[o[0]];
		} else if (in->operation == LD || in->operation == ST) {
			bool load = in->operation == LD;
			u64 address = r[o[load]] + in->offset, size = in->type.bits / 8, value = 0;
			char *bytes = reach(w, address, size, load ? READ : READ_WRITE);
			if (!bytes) return ILLEGAL_ADDRESS;
			if (address & (size - 1)) return MISALIGNED;
			load ? memcpy(&value, bytes, size) : memcpy(bytes, &r[o[1]], size);
			if (load) r[o[0]] = (in->type.letter == 's' ? (u64)extend(value, in->type.bits) : value) & in->mask;
		} else {
			r[o[0]] = compute(in, r[o[1]], r[o[2]], r[o[3]]) & in->mask;
		}
	}
	return 0;
}

static int run_kernel(struct work *w) {
	u64 first[MOST], r[MOST];
	int result = 0;
	for (int i = 0; i < MOST; i++) first[i] = w->kernel->slots[i].value;
	memcpy(first + PARAMETERS, w->arguments, w->kernel->parameter_count * sizeof(u64));
	first[NTID] = w->threads, first[NCTAID] = w->blocks;
	for (first[CTAID] = 0; first[CTAID] < w->blocks && !result; first[CTAID]++)
		for (first[TID] = 0; first[TID] < w->threads && !result; first[TID]++)
			result = run_thread(w, memcpy(r, first, w->kernel->slot_count * sizeof(u64)));
	return result;
}

API cuLaunchKernel(u64 function, unsigned blocks, unsigned blocks_y, unsigned blocks_z, unsigned threads,
	unsigned threads_y, unsigned threads_z, unsigned shared, u64 stream, void **arguments, void **extra) {
	IN_CONTEXT;
	struct object *f = FIND(FUNCTION, function);
	FIND(MODULE, f->of);
	RULE(blocks > 0 && blocks <= INT32_MAX && threads > 0 && threads <= 1024, "%u blocks of %u threads", blocks, threads);
	RULE(blocks_y == 1 && blocks_z == 1 && threads_y == 1 && threads_z == 1 && !shared && !extra,
		"only one dimension and plain arguments are modelled");
	struct work w = {.run = run_kernel, .kernel = f->body, .blocks = blocks, .threads = threads};
	for (int i = 0; i < w.kernel->parameter_count; i++)
		memcpy(&w.arguments[i], arguments[i], w.kernel->slots[PARAMETERS + i].type.bits / 8);
	return submit(__func__, stream, w, false);
}

// Loading and unloading may wait for the whole context, so here they do.
API cuModuleLoadData(u64 *module, const char *text) { IN_CONTEXT; drain(); parse(text, *module = create(MODULE, 0, 0)->id); return 0; }
API cuModuleUnload(u64 module) { IN_CONTEXT; drain(); destroy(__func__, FIND(MODULE, module)); return 0; }

API cuModuleGetFunction(u64 *function, u64 module, const char *name) {
	IN_CONTEXT;
	FIND(MODULE, module);
	for (struct object *o = objects; o; o = o->next)
		if (o->kind == FUNCTION && o->of == module && strcmp(((struct kernel *)o->body)->name, name) == 0)
			return *function = o->id, 0;
	return NOT_FOUND;
}
