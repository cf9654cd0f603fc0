/* The loop of muster.h, used well and badly. The argument names a way, and the test judges how the job ends. */
#include "../check.h"

#include <muster.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <unistd.h>

static const char *way;
static MPI_Comm comm = MPI_COMM_WORLD;
static int first_rank, epochs;

static bool is(const char *name) { return strcmp(way, name) == 0; }

static void die_if(bool condition)
{
	if (condition)
		raise(SIGKILL);
}

/* Returns once a failure has interrupted the epoch. */
static void lose(int victim)
{
	die_if(first_rank == victim && !muster_replacement());
	TRUE(MPI_Recv(NULL, 0, MPI_BYTE, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE) != MPI_SUCCESS);
	TRUE(muster_interrupted());
}

/* Columns with a halo are saved, and the whole array is loaded upside down on fewer ranks. */
static void pieces(void)
{
	enum { ROWS = 5, COLUMNS = 6 };
	struct pair {
		char letter;
		double number;
	} pair = {0};
	MPI_Datatype pair_type;
	OK(MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, offsetof(struct pair, number)}, (MPI_Datatype[]){MPI_CHAR, MPI_DOUBLE}, &pair_type));
	OK(MPI_Type_commit(&pair_type));
	int own[ROWS + 2][4], whole[ROWS][COLUMNS], step;
	short mesh = 0;
	int64_t length;
	muster_piece all[] = {
		{"grid", &own[1][1], MPI_INT, 2, .shape = {ROWS, COLUMNS}, .start = {0, 2 * rank}, .size = {ROWS, 2}, .stride = {sizeof *own}},
		{.name = "pair", .data = &pair, .type = pair_type},
		{"empty", NULL, MPI_DOUBLE, 1, .shape = {0}},
		{"mesh", &mesh, MPI_SHORT, .constant = true},
	};
	OK(muster_length("grid", &length));
	if (epochs == 0) {
		EQUAL(length, -1);
		OK(muster_load(&step, 4, all));
		EQUAL(step, 0);
		for (int i = 0; i < 2 * ROWS; i++)
			own[1 + i / 2][1 + i % 2] = i / 2 * COLUMNS + 2 * rank + i % 2;
		pair = (struct pair){'p', 2.5};
		mesh = 7;
		OK(muster_save(1, 4, all));
		OK(muster_save(2, 3, all));
		muster_flush(); /* which the death may overtake */
		lose(1);
		FAILS(muster_save(3, 3, all), MPIX_ERR_REVOKED);
	} else {
		EQUAL(length, ROWS * COLUMNS);
		all[0] = (muster_piece){"grid", whole[ROWS - 1], MPI_INT, 2, .shape = {ROWS, COLUMNS}, .size = {ROWS, COLUMNS}, .stride = {-(int)sizeof *whole}};
		OK(muster_load(&step, 4, all));
		TRUE(step == 2 && size == 2 && pair.letter == 'p' && pair.number == 2.5 && mesh == 7);
		for (int i = 0; i < ROWS * COLUMNS; i++)
			EQUAL(whole[ROWS - 1 - i / COLUMNS][i % COLUMNS], i);
	}
	OK(MPI_Type_free(&pair_type));
}

/* Everything that was made from the epoch's communicator ends with it, under the fatal handler. */
static void derived(void)
{
	enum { BYTES = 8 << 20 };
	static MPI_Comm stale;
	static MPI_Win stale_window, forgotten_window;
	static MPI_File stale_file;
	if (epochs > 0) {
		MPI_File_close(&stale_file);
		TRUE(stale_file == MPI_FILE_NULL);
		OK(MPI_Win_free(&stale_window));
		OK(MPI_Comm_free(&stale));
		OK(MPI_Barrier(comm));
		OK(MPI_Comm_free(&comm));
		return;
	}
	MPI_Comm pair;
	MPI_Request requests[3];
	MPI_Status statuses[3];
	char *out = calloc(1, BYTES), *in = calloc(1, BYTES);
	OK(MPI_File_open(comm, "/dev/null", MPI_MODE_RDONLY, MPI_INFO_NULL, &stale_file));
	int *cell;
	MPI_Win window;
	OK(MPI_Win_allocate(sizeof *cell, 1, MPI_INFO_NULL, comm, &cell, &stale_window));
	OK(MPI_Win_allocate(sizeof *cell, 1, MPI_INFO_NULL, comm, &cell, &forgotten_window));
	OK(MPI_Win_allocate(sizeof *cell, 1, MPI_INFO_NULL, comm, &cell, &window));
	OK(MPI_Win_lock_all(0, forgotten_window));
	OK(MPI_Comm_dup(comm, &stale));
	OK(MPI_Comm_split(comm, rank == 2, 0, &pair));
	OK(MPI_Irecv(NULL, 0, MPI_BYTE, 0, 1, pair, &requests[0])); /* which nobody sends */
	OK(MPI_Irecv(in, BYTES, MPI_BYTE, rank == 0, 0, comm, &requests[1]));
	OK(MPI_Isend(out, BYTES, MPI_BYTE, rank == 0, 0, comm, &requests[2]));
	MPI_Barrier(comm);
	die_if(rank == 2);
	FAILS(MPI_Waitall(3, requests, statuses), MPI_ERR_IN_STATUS);
	free(out);
	free(in);
	TRUE(muster_interrupted());
	FAILS(MPI_Barrier(pair), MPIX_ERR_REVOKED);
	FAILS(MPI_Barrier(MPI_COMM_NULL), MPI_ERR_COMM);
	FAILS(MPI_Win_fence(0, window), MPIX_ERR_REVOKED);
	MPI_Win_free(&window);
	TRUE(window == MPI_WIN_NULL);
	OK(MPI_Comm_free(&pair));
}

/* It checks nothing, and its sum is right all the same. */
static void careless(void)
{
	int step, sum = 0, one = 1, ranks = 0;
	muster_piece state = {.name = "sum", .data = &sum, .type = MPI_INT};
	for (muster_load(&step, 1, &state); step < (is("spinning") ? 100 : 5); muster_save(++step, 1, &state)) {
		die_if(step == 2 && first_rank == 0 && !muster_replacement());
		ranks = 0;
		MPI_Allreduce(&one, &ranks, 1, MPI_INT, MPI_SUM, comm);
		sum += ranks == size;
	}
	TRUE(muster_interrupted() || sum == 5);
}

static void misuse(void)
{
	int step, number = 0;
	muster_piece p = {.name = "number", .data = &number, .type = MPI_INT};
	MPI_Comm inner = comm;
	if (is("nested"))
		muster_run(&inner);
	if (is("bad_argument"))
		MPI_Send(NULL, 0, MPI_BYTE, size, 0, comm);
	if (is("revoked") && rank == 1)
		MPIX_Comm_revoke(comm);
	if (is("uses_world")) {
		die_if(first_rank == 2);
		MPI_Recv(NULL, 0, MPI_BYTE, !first_rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	}
	if (is("no_ndims"))
		p.size[0] = 1;
	if (is("negative_size"))
		p = (muster_piece){"list", &number, MPI_INT, 1, .shape = {1}, .size = {-1}};
	if (is("outside_shape") && rank == 1)
		p = (muster_piece){"list", &number, MPI_INT, 1, .shape = {1}, .start = {1}, .size = {1}};
	if (epochs == 0)
		muster_save(1, 1, &p);
	if (is("other_type"))
		p.type = MPI_FLOAT;
	if ((is("data_lost") || is("too_few") || is("eager_spare")) && epochs == 0) {
		MPI_Barrier(comm);
		lose(1);
	}
	muster_load(&step, 1, &p);
}

static void retire(void)
{
	int step;
	muster_load(&step, 0, NULL);
	if (first_rank == 0)
		muster_retire();
	if (step == 0)
		FAILS(muster_save(1, 0, NULL), MPIX_ERR_REVOKED);
	else
		EQUAL(size, 2);
}

static void finalize_at_exit(void)
{
	int finalized;
	OK(MPI_Finalized(&finalized));
	printf("finalized at exit: %d\n", finalized);
}

int main(int argc, char **argv)
{
	MPI_Init(&argc, &argv);
	way = argv[1];
	MPI_Comm_rank(comm, &first_rank);
	if (is("eager_spare"))
		MPI_Barrier(comm);
	if (is("retire") && first_rank == 0)
		atexit(finalize_at_exit);
	if (is("errors_return") || is("data_lost"))
		MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
	if (is("before_loop"))
		muster_save(0, 0, NULL);
	muster_set(is("bad_option") ? "copy" : "copies", is("data_lost") ? "1" : "2");
	muster_set("min_ranks", is("too_few") ? "3" : "1");
	muster_set("replace_wait", "1m");
	die_if(is("death_before") && first_rank == 0);

	for (; muster_run(&comm) && !is("breaks"); epochs++) {
		MPI_Comm_rank(comm, &rank);
		MPI_Comm_size(comm, &size);
		if (is("pieces"))
			pieces();
		else if (is("derived"))
			derived();
		else if (is("careless") || is("spinning") || is("errors_return") || is("two_loops") || is("lingers"))
			careless();
		else if (is("retire"))
			retire();
		else
			misuse();
	}
	for (bool again = is("two_loops"); again && muster_run(&comm);)
		OK(MPI_Barrier(comm));

	TRUE(!muster_interrupted());
	if (is("lingers"))
		sleep(6); /* a death that the loop had not dealt with would end the job in 5 s */
	die_if(is("death_after") && first_rank == 0);
	MPI_Comm_rank(comm, &rank);
	MPI_Comm_size(comm, &size);
	if (rank == 0 && !is("breaks"))
		printf("finished on %d ranks\n", size);
	return MPI_Finalize();
}
