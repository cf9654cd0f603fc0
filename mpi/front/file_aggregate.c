/* Collective writes in two phases. Where the ranks' short runs interleave, each aggregator takes a window of the file in each
 * round, gets all that belongs there, and writes it in long runs. It leaves the holes alone, and never reads. */
#include "front.h"
#include "file.h"

enum {
	SHORT_RUN = 16 << 10, /* bytes, on average */
	RUNS_A_ROUND = 64,    /* fewer cost less than a round's messages */
	PAGE = 4096
};

struct plan {
	int64_t start, end, window;
	int aggregators;
};

/* Leaves plan without aggregators if each rank should write for itself. */
static int make_plan(const struct access *a, struct plan *plan)
{
	struct file *f = a->file;
	const struct tiling *t = &f->view.tiling;
	int64_t bytes = a->code ? 0 : a->data.bytes;
	int64_t start = bytes ? tiling_offset(t, a->position) : FILE_LIMIT, end = bytes ? tiling_offset(t, a->position + bytes - 1) + 1 : 0;
	int64_t runs = bytes ? (__int128)t->runs * bytes / t->size + 1 : 0;

	enum { START, END, REFUSES, WANTS, WINDOW, AGGREGATORS, FACTS };
	int64_t most[FACTS] = {-start, end, f->atomic || !f->aggregates || (bytes && !tiling_ascends(t, a->position, bytes)),
			       runs > 1 && bytes / runs < SHORT_RUN, f->window, f->aggregators};
	TRY(file_vote(f, a->code, most, FACTS));
	if (most[REFUSES] || !most[WANTS])
		return MPI_SUCCESS;

	enum { BYTES, RUNS, SPANS, SUMS };
	int64_t sum[SUMS] = {bytes, runs, bytes ? least(end - start, FILE_LIMIT / f->comm.size) : 0};
	TRY(file_allreduce(f, CORE_SUM, sum, SUMS));
	int64_t span = most[END] + most[START], window = least(most[WINDOW], (span / most[AGGREGATORS] / PAGE + 1) * PAGE);
	int64_t rounds = span / (window * most[AGGREGATORS]) + 1;
	/* An aggregator would need much memory for ranks that all write the same bytes. */
	bool interleaved = sum[SPANS] > span, piled = sum[BYTES] / 2 > span;
	if (interleaved && !piled && sum[RUNS] / rounds >= RUNS_A_ROUND)
		*plan = (struct plan){-most[START], most[END], window, most[AGGREGATORS]};
	return MPI_SUCCESS;
}

/* What one rank has for an aggregator in a round. */
struct share {
	int64_t stripe_bytes, data_bytes;
};

static int exchange_shares(struct file *f, const struct share *out, struct share *in)
{
	struct core_collective call = {.kind = CORE_ALLTOALL};
	call.send.whole = buffer_of_bytes(out, f->comm.size * sizeof *out);
	call.recv.whole = buffer_of_bytes(in, f->comm.size * sizeof *in);
	return from_core(core_file_collective(f->id, &call));
}

/* Describes the ranks' stripes or their data, as blocks that follow each other at address. */
static struct core_side side_of(const struct share shares[], int n, bool data, const void *address)
{
	struct core_side side = {.blocks = allocate(n, sizeof *side.blocks), .n = n};
	int64_t total = 0;
	for (int i = 0; i < n; i++)
		total += side.blocks[i].bytes = data ? shares[i].data_bytes : shares[i].stripe_bytes;
	side.whole = buffer_of_bytes(address, total);
	return side;
}

/* The caller frees what it receives, even after an error. */
static int exchange(struct file *f, const struct share out[], const struct share in[], bool data, const void *sent, struct core_buffer *received)
{
	struct core_collective call = {.kind = CORE_ALLTOALLV, .send = side_of(out, f->comm.size, data, sent), .recv = side_of(in, f->comm.size, data, NULL)};
	call.recv.whole.address = (uintptr_t)allocate(call.recv.whole.bytes, 1);
	*received = call.recv.whole;
	int error = core_file_collective(f->id, &call);
	free(call.send.blocks);
	free(call.recv.blocks);
	return from_core(error);
}

/* Lays the data out as the stripes say, and writes what they cover. Their offsets are from the window's start. */
static int write_window(struct file *f, int64_t start, int64_t size, const struct stripe *stripes, int64_t count, const char *data)
{
	char *window = allocate(size, 2), *covered = window + size, *end = covered + size;
	for (const struct stripe *s = stripes; s < stripes + count; s++)
		for (int64_t i = 0, at = s->offset; i < s->count; i++, at += s->stride, data += s->length) {
			memcpy(window + at, data, s->length);
			memset(covered + at, true, s->length);
		}
	int code = MPI_SUCCESS;
	for (char *from = covered, *to; code == MPI_SUCCESS && (from = memchr(from, true, end - from)); from = to) {
		to = memchr(from, false, end - from);
		to = to ? to : end;
		code = file_write_fully(f, window + (from - covered), to - from, start + (from - covered));
	}
	free(window);
	return code;
}

/* They are spread over the ranks, and so over the hosts. */
static int rank_of(const struct file *f, const struct plan *plan, int aggregator) { return (int64_t)aggregator * f->comm.size / plan->aggregators; }

/* Shares out this rank's data for the round at offset, which begins sent bytes in. Returns where the next round's begins. */
static int64_t divide(const struct access *a, const struct plan *plan, int64_t offset, int64_t sent, struct share out[], struct stripes *stripes)
{
	const struct tiling *t = &a->file->view.tiling;
	int64_t from = a->position + sent;
	for (int i = 0; i < plan->aggregators; i++, offset += plan->window) {
		int64_t to = tiling_search(t, from, a->position + a->data.bytes, offset + plan->window), first = stripes->count;
		for (struct cursor c = cursor_at(t, from, to - from); cursor_next(&c);)
			stripes_add(stripes, first, (struct stripe){.offset = c.offset - offset, .length = c.length, .count = 1});
		out[rank_of(a->file, plan, i)] = (struct share){(stripes->count - first) * sizeof(struct stripe), to - from};
		from = to;
	}
	return from - a->position;
}

/* An aggregator whose write has failed goes on taking part, and keeps the error in written. */
static int run_round(struct access *a, const struct plan *plan, int64_t offset, int64_t *sent, int *written)
{
	struct file *f = a->file;
	struct share *out = allocate(2 * f->comm.size, sizeof *out), *in = out + f->comm.size;
	struct stripes stripes = {0};
	struct core_buffer places = {0}, data = {0};
	int64_t from = *sent;
	*sent = divide(a, plan, offset, from, out, &stripes);
	char *stage = a->data.type ? allocate(*sent - from, 1) : NULL;
	int code = exchange_shares(f, out, in);
	code = code ? code : exchange(f, out, in, false, stripes.all, &places);
	code = code ? code : exchange(f, out, in, true, *sent > from ? access_pack(a, from, *sent - from, stage) : NULL, &data);
	for (int i = 0; i < plan->aggregators && code == MPI_SUCCESS && *written == MPI_SUCCESS && data.bytes > 0; i++)
		if (rank_of(f, plan, i) == f->comm.rank)
			*written = write_window(f, offset + i * plan->window, plan->window, (struct stripe *)places.address,
						places.bytes / sizeof(struct stripe), (char *)data.address);
	free((void *)data.address);
	free((void *)places.address);
	free(stage);
	free(stripes.all);
	free(out);
	return code;
}

int access_aggregate(struct access *a, bool *aggregated)
{
	struct plan plan = {0};
	TRY(make_plan(a, &plan));
	*aggregated = plan.aggregators > 0;
	int written = MPI_SUCCESS;
	for (int64_t offset = plan.start, sent = 0; offset < plan.end; offset += plan.window * plan.aggregators)
		TRY(run_round(a, &plan, offset, &sent, &written));
	return written;
}
