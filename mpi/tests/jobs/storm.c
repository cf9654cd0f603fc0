/* One kill storm. Its argument is the seed, from which follow the calls, who dies and roughly when.
 *
 * A process that is not to die prints "healthy", and after MPI_Finalize "done" with a digest of the job's history. */
#include "../check.h"

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

enum { ROUNDS = 24, CALLS_PER_ROUND = 3, MOST_RANKS = 8, MOST_WORDS = 40000, MOST_SPAWNS = 4 };

static uint64_t seed;
static MPI_Comm comm;
/* What all the ranks of comm have in common. */
static struct {
	uint64_t digest;
	int round, attempt, spawns, full_size;
} shared;

static uint64_t mix(uint64_t a, uint64_t b)
{
	uint64_t x = (a ^ a >> 31) * 0x9e3779b97f4a7c15 + b + 1;
	x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
	x = (x ^ x >> 27) * 0x94d049bb133111eb;
	return x ^ x >> 31;
}

/* This process's fate, if it is doomed: a timer begins at a round, or at a recovery before that. */
static bool doomed, dies_in_recovery;
static int last_round;
static long delay;

static void start_dying(void)
{
	static timer_t timer;
	EQUAL(timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL}, &timer), 0);
	EQUAL(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1 + delay}, NULL), 0);
}

static void choose_fate(uint64_t fate, bool immune, bool child)
{
	doomed = !immune && fate % 5 < 2;
	dies_in_recovery = mix(fate, 1) % 2;
	last_round = mix(fate, 2) % ROUNDS;
	delay = mix(fate, 3) % (10000 << mix(fate, 4) % 13); /* up to 40 ms, which is a spawn */
	if (!doomed)
		puts("healthy");
	else if (mix(fate, 5) % (child ? 2 : 10) == 0)
		start_dying();
}

/* Reports success. Only the errors of ULFM are allowed. */
static bool fine(int code)
{
	if (code != MPIX_ERR_PROC_FAILED && code != MPIX_ERR_REVOKED)
		OK(code);
	return code == MPI_SUCCESS;
}

static void discard(MPI_Comm *c)
{
	if (*c != MPI_COMM_NULL)
		OK(MPI_Comm_free(c));
}

/* The buffers of a call, which moves so many words from each rank. */
static uint64_t salt, out[MOST_RANKS * MOST_WORDS], in[MOST_RANKS * MOST_WORDS];
static int words;

static uint64_t word(int from, int to, int i) { return salt * (2 * (from * MOST_RANKS + to) + 1) + i; }

static uint64_t *fill(int to)
{
	for (int i = 0; i < words; i++)
		out[to * words + i] = word(rank, to, i);
	return out + to * words;
}

static bool verify(const uint64_t *got, int from, int to)
{
	for (int i = 0; i < words; i++)
		EQUAL(got[i], word(from, to, i));
	return true;
}

static bool verify_from_all(int to)
{
	for (int from = 0; from < size; from++)
		verify(in + from * words, from, to);
	return true;
}

/* The sum is over the ranks first, first + step and so on. */
static bool verify_sum(int first, int step)
{
	for (int i = 0; i < words; i++) {
		uint64_t sum = 0;
		for (int from = first; from < size; from += step)
			sum += word(from, 0, i);
		EQUAL(in[i], sum);
	}
	return true;
}

static bool sum_over(MPI_Comm c, int first, int step)
{
	return fine(MPI_Allreduce(fill(0), in, words, MPI_UINT64_T, MPI_SUM, c)) && verify_sum(first, step);
}

static bool ring(void)
{
	int before = (rank + size - 1) % size, after = (rank + 1) % size;
	return fine(MPI_Sendrecv(fill(after), words, MPI_UINT64_T, after, 0, in, words, MPI_UINT64_T, before, 0, comm, MPI_STATUS_IGNORE)) &&
	       verify(in, before, rank);
}

static bool exchange(void)
{
	MPI_Request requests[2 * MOST_RANKS];
	for (int peer = 0; peer < size; peer++) {
		OK(MPI_Irecv(in + peer * words, words, MPI_UINT64_T, peer, 1, comm, &requests[2 * peer]));
		OK((salt % 2 ? MPI_Issend : MPI_Isend)(fill(peer), words, MPI_UINT64_T, peer, 1, comm, &requests[2 * peer + 1]));
	}
	int code = MPI_Waitall(2 * size, requests, (MPI_Status[2 * MOST_RANKS]){0});
	if (code == MPI_SUCCESS)
		return verify_from_all(rank);
	EQUAL(code, MPI_ERR_IN_STATUS);
	OK(MPIX_Comm_revoke(comm));
	for (int i = 0; i < 2 * size; i++)
		fine(MPI_Wait(&requests[i], MPI_STATUS_IGNORE));
	return false;
}

static bool wildcards(void)
{
	int root = salt % size, tag = 2 + (salt >> 40) % 30000;
	if (rank != root)
		return fine(MPI_Send(fill(root), words, MPI_UINT64_T, root, tag, comm)) && fine(MPI_Barrier(comm));
	for (int i = 1; i < size; i++) {
		MPI_Status status;
		if (!fine(MPI_Recv(in, words, MPI_UINT64_T, MPI_ANY_SOURCE, tag, comm, &status)))
			return false;
		verify(in, status.MPI_SOURCE, root);
	}
	return fine(MPI_Barrier(comm));
}

static bool allreduce(void) { return sum_over(comm, 0, 1); }

static bool iallreduce(void)
{
	MPI_Request request;
	OK(MPI_Iallreduce(fill(0), in, words, MPI_UINT64_T, MPI_SUM, comm, &request));
	return fine(MPI_Wait(&request, MPI_STATUS_IGNORE)) && verify_sum(0, 1);
}

static bool bcast(void)
{
	int root = salt % size;
	return fine(MPI_Bcast(fill(0), words, MPI_UINT64_T, root, comm)) && verify(out, root, 0);
}

static bool allgather(void) { return fine(MPI_Allgather(fill(0), words, MPI_UINT64_T, in, words, MPI_UINT64_T, comm)) && verify_from_all(0); }

static bool alltoall(void)
{
	for (int to = 0; to < size; to++)
		fill(to);
	return fine(MPI_Alltoall(out, words, MPI_UINT64_T, in, words, MPI_UINT64_T, comm)) && verify_from_all(rank);
}

static bool duplicate(void)
{
	MPI_Comm made = MPI_COMM_NULL;
	bool ok = fine(MPI_Comm_dup(comm, &made)) && sum_over(made, 0, 1);
	discard(&made);
	return ok;
}

/* Splits into the even and the odd, and joins them again. */
static bool halves(void)
{
	MPI_Comm half = MPI_COMM_NULL, inter = MPI_COMM_NULL, merged = MPI_COMM_NULL;
	bool ok = fine(MPI_Comm_split(comm, rank % 2, rank, &half)) && sum_over(half, rank % 2, 2) &&
	          (size == 1 || (fine(MPI_Intercomm_create(half, 0, comm, 1 - rank % 2, 1 << 15, &inter)) &&
	                         fine(MPI_Intercomm_merge(inter, rank % 2, &merged)) && sum_over(merged, 0, 1)));
	if (!ok && half != MPI_COMM_NULL)
		OK(MPIX_Comm_revoke(half));
	discard(&merged), discard(&inter), discard(&half);
	return ok;
}

static bool run_round(void)
{
	static bool (*const calls[])(void) = {ring, exchange, wildcards, allreduce, iallreduce, bcast, allgather, alltoall, duplicate, halves};
	OK(MPI_Comm_rank(comm, &rank));
	OK(MPI_Comm_size(comm, &size));
	for (int i = 0; i < CALLS_PER_ROUND; i++) {
		salt = mix(mix(seed, shared.attempt), i);
		words = 1 + mix(salt, 1) % (MOST_WORDS >> mix(salt, 2) % 16);
		if (!calls[mix(salt, 3) % (sizeof calls / sizeof *calls)]())
			return false;
	}
	return true;
}

static bool agreed(MPI_Comm c, int ok) { return fine(MPIX_Comm_agree(c, &ok)) && ok; }

/* An agreement gives the other group's flags, so it takes two. */
static bool both_agreed(MPI_Comm inter, bool ok) { return agreed(inter, agreed(inter, ok) && ok); }

/* Returns the parents and children together, or MPI_COMM_NULL at all of them. */
static MPI_Comm unite(MPI_Comm inter, bool child)
{
	MPI_Comm merged = MPI_COMM_NULL;
	bool ok = both_agreed(inter, fine(MPI_Intercomm_merge(inter, child, &merged)));
	if (!ok || !both_agreed(inter, fine(MPI_Bcast(&shared, sizeof shared, MPI_BYTE, 0, merged))))
		discard(&merged);
	OK(MPI_Comm_disconnect(&inter));
	return merged;
}

/* Shrinks, and in half of the storms tries to replace the dead. */
static void recover(char *program)
{
	MPI_Comm made;
	if (doomed && dies_in_recovery)
		start_dying();
	OK(MPIX_Comm_shrink(comm, &made));
	discard(&comm);
	comm = made;
	OK(MPI_Comm_size(comm, &size));
	if (seed % 2 || size == shared.full_size || shared.spawns == MOST_SPAWNS)
		return;
	char seed_text[32], brood[32];
	snprintf(seed_text, sizeof seed_text, "%llu", (unsigned long long)seed);
	snprintf(brood, sizeof brood, "%d", ++shared.spawns);
	int root = mix(seed, shared.attempt) % size;
	if (fine(MPI_Comm_spawn(program, (char *[]){seed_text, brood, NULL}, shared.full_size - size, MPI_INFO_NULL, root, comm, &made, NULL)) &&
	    (made = unite(made, false)) != MPI_COMM_NULL) {
		discard(&comm);
		comm = made;
	}
}

int main(int argc, char **argv)
{
	begin();
	seed = strtoull(argv[1], NULL, 10);
	int brood = argc > 2 ? atoi(argv[2]) : 0;
	TRUE(size <= MOST_RANKS);
	choose_fate(mix(mix(seed, brood), rank), !brood && rank == (int)(mix(seed, 0) % size), brood);
	OK(MPI_Comm_get_parent(&comm));
	if (brood) {
		OK(MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN));
		comm = unite(comm, true);
	} else {
		shared.full_size = size;
		OK(MPIX_Comm_shrink(MPI_COMM_WORLD, &comm));
	}
	while (comm != MPI_COMM_NULL && shared.round < ROUNDS) {
		if (doomed && shared.round == last_round)
			start_dying();
		bool ok = run_round();
		if (!ok)
			OK(MPIX_Comm_revoke(comm));
		ok = agreed(comm, ok);
		shared.digest = mix(shared.digest, 2 * size + ok);
		shared.attempt++;
		if (ok)
			shared.round++;
		else
			recover(argv[0]);
	}
	if (doomed)
		raise(SIGKILL); /* while the others finalize */
	bool needed = comm != MPI_COMM_NULL;
	OK(end());
	printf(needed ? "done %llx\n" : "done\n", (unsigned long long)shared.digest);
	return 0;
}
