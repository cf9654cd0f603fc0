/* Views against a model, two-phase writes and atomicity, on a file system that is short, interrupted or full. */
#include "files.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

static MPI_Status status;
static atomic_long writes, reads, written;
static atomic_bool grudging, full;

/* These take the place of libc's. A grudging file system interrupts every other call, and moves about half. */
static ssize_t transfer(long call, long turn, int descriptor, const void *data, size_t bytes, off_t offset)
{
	if (grudging && turn % 2)
		return errno = EINTR, -1;
	return syscall(call, descriptor, data, grudging ? bytes / 2 + 1 : bytes, offset);
}

ssize_t pread(int descriptor, void *data, size_t bytes, off_t offset) { return transfer(SYS_pread64, ++reads, descriptor, data, bytes, offset); }

ssize_t pwrite(int descriptor, const void *data, size_t bytes, off_t offset)
{
	if (full)
		return errno = ENOSPC, -1;
	ssize_t n = transfer(SYS_pwrite64, ++writes, descriptor, data, bytes, offset);
	written += n > 0 ? n : 0;
	return n;
}

int fsync(int descriptor) { return full ? (errno = EDQUOT, -1) : syscall(SYS_fsync, descriptor); }

static unsigned seed;

static int below(int n) { return rand_r(&seed) % n; }

/* A datatype of ints that ascend, with gaps. All ranks draw the same. */
static MPI_Datatype draw(int depth)
{
	if (depth == 0)
		return every(1 + below(2));
	MPI_Datatype inner = draw(depth - 1), type;
	int count = 1 + below(4), length = 1 + below(3), lengths[] = {below(3), 1 + below(3), below(2)};
	switch (below(4)) {
	case 0: OK(MPI_Type_contiguous(count, inner, &type)); break;
	case 1: OK(MPI_Type_vector(count, length, length + below(3), inner, &type)); break;
	case 2: OK(MPI_Type_indexed(3, lengths, (int[]){0, 2, 5}, inner, &type)); break;
	default: OK(MPI_Type_create_subarray(2, (int[]){5, 4}, (int[]){count, length}, (int[]){1, 4 - length}, MPI_ORDER_C, inner, &type));
	}
	OK(MPI_Type_free(&inner));
	return type;
}

/* The ranks take turns with tiles of a random datatype. Unpacking the same data in memory says what the file must hold. */
static void model(MPI_File fh, int trial)
{
	MPI_Datatype tile = draw(below(4)), filetype, memory = every(1 + below(2));
	MPI_Aint lb, extent, stride;
	int bytes, tiles = 1 + below(40);
	OK(MPI_Type_get_true_extent(tile, &lb, &extent));
	OK(MPI_Type_get_extent(memory, &(MPI_Aint){0}, &stride));
	OK(MPI_Type_size(tile, &bytes));
	OK(MPI_Type_create_resized(tile, 0, size * extent, &filetype));
	OK(MPI_Type_commit(&filetype));
	OK(MPI_Type_commit(&memory));
	int count = tiles * bytes / 4, step = stride / 4, total = (lb + tiles * size * extent) / 4, skipped = below(count);
	int *data = calloc(count * step, 4), *back = calloc(count * step, 4), *flat = calloc(count, 4), *want = malloc(total * 4), *got = malloc(total * 4);
	memset(want, 0x55, total * 4);
	view_ints(fh);
	OK(MPI_File_write_at_all(fh, 0, want, rank == 0 ? total : 0, MPI_INT, &status));
	for (int r = 0; r < size; r++) {
		for (int i = 0; i < count; i++)
			flat[i] = i < skipped ? 0x55555555 : r << 24 | i;
		OK(MPI_Unpack(flat, count * 4, &(int){0}, (char *)want + r * extent, tiles, filetype, MPI_COMM_SELF));
	}
	for (int i = skipped; i < count; i++)
		data[(i - skipped) * step] = rank << 24 | i;

	MPI_Info info;
	MPI_Request request;
	OK(MPI_Info_create(&info));
	OK(MPI_Info_set(info, "cb_buffer_size", below(2) ? "4099" : "1000000"));
	OK(MPI_Info_set(info, "cb_nodes", below(2) ? "3" : "4"));
	OK(MPI_File_set_view(fh, rank * extent, MPI_INT, filetype, "native", info));
	if (trial % 3 == 0)
		OK(MPI_File_write_at(fh, skipped, data, count - skipped, memory, &status));
	else if (trial % 3 == 1)
		OK(MPI_File_write_at_all(fh, skipped, data, count - skipped, memory, &status));
	else
		OK(MPI_File_iwrite_at_all(fh, skipped, data, count - skipped, memory, &request) || MPI_Wait(&request, &status));
	EQUAL(count_of(&status, memory), count - skipped);
	OK(MPI_File_read_at(fh, skipped, back, count - skipped, memory, &status));
	EQUAL(memcmp(back, data, count * step * 4), 0);
	view_ints(fh);
	OK(MPI_File_read_at_all(fh, 0, got, total, MPI_INT, &status));
	EQUAL(memcmp(got, want, total * 4), 0);

	OK(MPI_Info_free(&info) || MPI_Type_free(&tile) || MPI_Type_free(&filetype) || MPI_Type_free(&memory));
	free(data), free(back), free(flat), free(want), free(got);
}

/* There is more than is packed at a time. */
static void interleaved(MPI_File fh)
{
	enum { COUNT = 1100000 };
	static int data[2 * (COUNT + 1)];
	MPI_Datatype memory = every(2);
	OK(MPI_Type_commit(&memory));
	for (int i = 0; i < COUNT; i++)
		data[2 * i] = i * size + rank;
	set_view(fh, rank * sizeof(int), MPI_INT, every(size), "native");
	writes = reads = 0;
	OK(MPI_File_write_all(fh, data, COUNT, memory, &status));
	TRUE(writes < 10 && reads == 0);
	memset(data, 0, sizeof data);
	MPI_Request request;
	OK(MPI_File_iread_at(fh, 0, data, COUNT + 1, memory, &request));
	OK(MPI_Type_free(&memory));
	OK(MPI_Wait(&request, &status));
	TRUE(reads < 20 && count_of(&status, MPI_INT) == COUNT);
	for (int i = 0; i < COUNT; i++)
		TRUE(data[2 * i] == i * size + rank && data[2 * i + 1] == 0);

	full = rank == 2;
	FAILS(MPI_File_write_at_all(fh, 0, data, 10000, MPI_INT, &status), MPI_ERR_NO_SPACE);
	OK(MPI_File_iwrite_at(fh, 0, data, 5000, MPI_INT, &request));
	FAILS(MPI_Wait(&request, &status), full ? MPI_ERR_NO_SPACE : MPI_SUCCESS);
	full = false;
	OK(MPI_File_set_size(fh, 0));
}

static void lost_in_sync(void)
{
	MPI_File fh = open_file("lost", SCRATCH);
	OK(MPI_File_write_ordered(fh, &rank, 1, MPI_INT, &status));
	full = rank == 1;
	FAILS(MPI_File_sync(fh), MPI_ERR_QUOTA);
	full = false;
	FAILS(MPI_File_close(&fh), MPI_ERR_QUOTA);
}

static void atomicity(MPI_File fh)
{
	enum { COUNT = 100 };
	int data[COUNT], flag;
	set_view(fh, 0, MPI_INT, every(2), "native");
	OK(MPI_File_set_atomicity(fh, 1));
	OK(MPI_File_get_atomicity(fh, &flag));
	TRUE(flag);
	for (int turn = 0; turn < 20; turn++) {
		for (int i = 0; i < COUNT; i++)
			data[i] = turn * size + rank;
		OK(MPI_File_write_at(fh, 0, data, COUNT, MPI_INT, &status));
		OK(MPI_File_read_at(fh, 0, data, COUNT, MPI_INT, &status));
		for (int i = 0; i < COUNT; i++)
			EQUAL(data[i], data[0]);
	}
	OK(MPI_File_set_atomicity(fh, 0));
}

static void odd_views(MPI_File fh)
{
	MPI_Datatype type;
	for (int i = 0; i < 3; i++) {
		OK(MPI_Type_indexed(2, (int[]){2, 1}, (int[][2]){{-1, 4}, {4, 0}, {0, 1}}[i], MPI_INT, &type));
		FAILS(MPI_File_set_view(fh, 0, MPI_INT, type, "native", MPI_INFO_NULL), MPI_ERR_TYPE);
		OK(MPI_Type_commit(&type));
		FAILS(MPI_File_set_view(fh, 0, MPI_INT, rank == 1 ? type : MPI_INT, "native", MPI_INFO_NULL), MPI_ERR_IO);
		OK(MPI_Type_free(&type));
	}
	MPI_File reader = open_file("views", MPI_MODE_RDONLY);
	int got[4];
	view_ints(fh);
	OK(MPI_File_write_at_all(fh, 0, (int[]){5, 6, 7}, 3, MPI_INT, &status));
	OK(MPI_Type_indexed(2, (int[]){3, 1}, (int[]){0, 1}, MPI_INT, &type));
	set_view(reader, 0, MPI_INT, type, "native");
	OK(MPI_File_read(reader, got, 4, MPI_INT, &status));
	EQUAL(memcmp(got, (int[]){5, 6, 7, 6}, sizeof got), 0);
	OK(MPI_File_close(&reader));

	FAILS(MPI_File_set_view(fh, 0, MPI_INT, MPI_SHORT, "native", MPI_INFO_NULL), MPI_ERR_ARG);
	FAILS(MPI_File_set_view(fh, 0, MPI_INT, MPI_INT, rank == 1 ? "external32" : "native", MPI_INFO_NULL), MPI_ERR_NOT_SAME);
	OK(MPI_Type_contiguous(0, MPI_INT, &type));
	set_view(fh, 0, MPI_INT, type, "native");
	OK(MPI_File_write_all(fh, NULL, 0, MPI_INT, &status));
	FAILS(MPI_File_write(fh, &rank, 1, MPI_INT, &status), MPI_ERR_IO);
}

/* Linux moves less than 2 GiB in one call. Neither the holes nor the zeros take any room. */
static void large(MPI_File fh)
{
	enum { COUNT = 700 << 20 };
	int got;
	set_view(fh, rank * sizeof(int), MPI_INT, every(1 << 28), "native");
	OK(MPI_File_write_at_all(fh, 5, &rank, 1, MPI_INT, &status));
	EQUAL(ask(MPI_File_get_size, fh), (5ll << 30) + size * sizeof(int));
	OK(MPI_File_read_at(fh, 5, &got, 1, MPI_INT, &status));
	EQUAL(got, rank);

	MPI_File sink = open_file("/dev/null", MPI_MODE_WRONLY);
	void *zeros = mmap(NULL, 4ll * COUNT, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	written = 0;
	OK(MPI_File_write(sink, zeros, COUNT, MPI_INT, &status));
	TRUE(written == 4ll * COUNT && count_of(&status, MPI_INT) == COUNT);
	OK(MPI_File_close(&sink));
}

int main(int argc, char **argv)
{
	begin();
	enter_directory();
	seed = argc > 1 ? atoi(argv[1]) : time(NULL);
	OK(MPI_Bcast(&seed, 1, MPI_UNSIGNED, 0, MPI_COMM_WORLD));
	if (rank == 0)
		printf("to replay, give the argument %u\n", seed);
	MPI_File fh = open_file("views", SCRATCH);
	interleaved(fh);
	for (int trial = 0; trial < 48; trial++) {
		grudging = trial % 4 == 0;
		model(fh, trial);
	}
	lost_in_sync();
	atomicity(fh);
	odd_views(fh);
	large(fh);
	OK(MPI_File_close(&fh));
	leave_directory();
	return end();
}
