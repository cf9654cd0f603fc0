/* Files: modes, sizes, pointers, every form of access, representations and errors. */
#include "files.h"

#include <stdbool.h>
#include <sys/stat.h>

static MPI_Status status;
static MPI_Request request;
static MPI_File handled_file;
static int handled;

static void handle(MPI_File *fh, int *code, ...)
{
	handled_file = *fh;
	handled = *code;
}

static void opening(void)
{
	MPI_File fh;
	MPI_Info none = MPI_INFO_NULL;
	FAILS(MPI_File_open(MPI_COMM_WORLD, "absent", MPI_MODE_RDONLY, none, &fh), MPI_ERR_NO_SUCH_FILE);
	TRUE(fh == MPI_FILE_NULL);
	char text[MPI_MAX_ERROR_STRING];
	OK(MPI_Error_string(MPI_ERR_NO_SUCH_FILE, text, &(int){0}));
	TRUE(strstr(text, "absent: No such file"));
	FAILS(MPI_File_open(MPI_COMM_WORLD, ".", MPI_MODE_RDONLY, none, &fh), MPI_ERR_BAD_FILE);
	TRUE(rank != 0 || mkfifo("pipe", 0600) == 0);
	FAILS(MPI_File_open(MPI_COMM_WORLD, "pipe", MPI_MODE_RDONLY, none, &fh), MPI_ERR_BAD_FILE);
	if (rank == 0)
		OK(MPI_File_delete("pipe", none));
	FAILS(MPI_File_open(MPI_COMM_NULL, "a", SCRATCH, none, &fh), MPI_ERR_COMM);
	FAILS(MPI_File_open(MPI_COMM_WORLD, "a", MPI_MODE_RDONLY | MPI_MODE_CREATE, none, &fh), MPI_ERR_AMODE);
	FAILS(MPI_File_open(MPI_COMM_WORLD, "a", rank == 2 ? 0 : SCRATCH, none, &fh), MPI_ERR_AMODE);
	FAILS(MPI_File_open(MPI_COMM_WORLD, "a", rank == 2 ? MPI_MODE_RDWR : SCRATCH, none, &fh), MPI_ERR_NOT_SAME);
	FAILS(MPI_File_open(MPI_COMM_WORLD, rank == 3 ? "absent/a" : "a", MPI_MODE_CREATE | MPI_MODE_RDWR, none, &fh), MPI_ERR_NO_SUCH_FILE);
	FAILS(MPI_File_delete("a", none), MPI_ERR_NO_SUCH_FILE);

	fh = open_file("ufs:a:b", MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_WRONLY);
	TRUE(MPI_File_f2c(MPI_File_c2f(fh)) == fh && MPI_File_c2f(fh) != MPI_File_c2f(MPI_FILE_NULL));
	FAILS(MPI_File_read(fh, &handled, 1, MPI_INT, &status), MPI_ERR_ACCESS);
	OK(MPI_File_preallocate(fh, 100));
	OK(MPI_File_preallocate(fh, 50));
	EQUAL(ask(MPI_File_get_size, fh), 100);
	FAILS(MPI_File_set_size(fh, rank), MPI_ERR_NOT_SAME);
	OK(MPI_File_set_size(fh, 12));
	OK(MPI_File_sync(fh));
	MPI_File stale = fh;
	OK(MPI_File_close(&fh));
	TRUE(fh == MPI_FILE_NULL);
	FAILS(MPI_File_sync(stale), MPI_ERR_FILE);
	FAILS(MPI_File_open(MPI_COMM_WORLD, "a:b", SCRATCH | MPI_MODE_EXCL, none, &fh), MPI_ERR_FILE_EXISTS);

	fh = open_file("a:b", MPI_MODE_RDONLY | MPI_MODE_APPEND);
	EQUAL(ask(MPI_File_get_position, fh), 12);
	EQUAL(ask(MPI_File_get_position_shared, fh), 12);
	FAILS(MPI_File_write_all(fh, &rank, 1, MPI_INT, &status), MPI_ERR_READ_ONLY);
	OK(MPI_File_close(&fh));
	if (rank == 0)
		OK(MPI_File_delete("nfs:a:b", none));
}

static void properties(void)
{
	MPI_Errhandler handler, got;
	OK(MPI_File_create_errhandler(handle, &handler));
	OK(MPI_File_set_errhandler(MPI_FILE_NULL, handler));
	FAILS(MPI_File_delete("absent", MPI_INFO_NULL), MPI_ERR_NO_SUCH_FILE);
	TRUE(handled == MPI_ERR_NO_SUCH_FILE && handled_file == MPI_FILE_NULL);

	MPI_Info info;
	MPI_File fh;
	OK(MPI_Info_create(&info));
	OK(MPI_Info_set(info, "file_perm", "0400"));
	OK(MPI_Info_set(info, "cb_nodes", "2"));
	char name[16];
	sprintf(name, "own%d", rank);
	OK(MPI_File_open(MPI_COMM_SELF, name, SCRATCH, info, &fh));
	struct stat s;
	TRUE(stat(name, &s) == 0 && (s.st_mode & 0777) == 0400);
	OK(MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_RETURN));
	OK(MPI_File_get_errhandler(fh, &got));
	TRUE(got == handler);
	OK(MPI_Errhandler_free(&got));
	OK(MPI_Errhandler_free(&handler));
	FAILS(MPI_File_seek(fh, -1, MPI_SEEK_SET), MPI_ERR_ARG);
	TRUE(handled == MPI_ERR_ARG && handled_file == fh);
	OK(MPI_File_call_errhandler(fh, MPI_ERR_QUOTA));
	EQUAL(handled, MPI_ERR_QUOTA);

	int value;
	OK(MPI_Info_set(info, "cb_buffer_size", "8192"));
	OK(MPI_File_set_info(fh, info));
	OK(MPI_Info_free(&info));
	OK(MPI_File_get_info(fh, &info));
	OK(MPI_Info_get(info, "cb_buffer_size", sizeof name - 1, name, &value));
	TRUE(value && strcmp(name, "8192") == 0);
	OK(MPI_Info_free(&info));
	OK(MPI_File_get_amode(fh, &value));
	EQUAL(value, SCRATCH);
	MPI_Group group;
	OK(MPI_File_get_group(fh, &group));
	OK(MPI_Group_size(group, &value));
	EQUAL(value, 1);
	OK(MPI_Group_free(&group));
	EQUAL(chdir("/"), 0);
	OK(MPI_File_close(&fh));
	EQUAL(chdir(directory), 0);
}

/* Each form moves one int, and the next value is the file's next int of this rank. */
#define MOVED(call) (OK(call), EQUAL(count_of(&status, MPI_INT), 1), v++)
#define WAITED(call) (OK(call), MOVED(MPI_Wait(&request, &status)))
#define ONE v, 1, MPI_INT

static void forms(void)
{
	enum { FORMS = 10 };
	int out[FORMS], in[FORMS + 2] = {0}, *v = out;
	for (int i = 0; i < FORMS; i++)
		out[i] = i * size + rank;
	MPI_File fh = open_file("forms", SCRATCH);
	set_view(fh, rank * sizeof(int), MPI_INT, every(size), "internal");
	MOVED(MPI_File_write(fh, ONE, &status));
	MOVED(MPI_File_write_all(fh, ONE, &status));
	WAITED(MPI_File_iwrite(fh, ONE, &request));
	WAITED(MPI_File_iwrite_all(fh, ONE, &request));
	OK(MPI_File_write_all_begin(fh, ONE));
	FAILS(MPI_File_write_all_begin(fh, ONE), MPI_ERR_IO);
	FAILS(MPI_File_write_at_all_end(fh, v, &status), MPI_ERR_IO);
	MOVED(MPI_File_write_all_end(fh, v, &status));
	MOVED(MPI_File_write_at(fh, 5, ONE, &status));
	MOVED(MPI_File_write_at_all(fh, 6, ONE, &status));
	WAITED(MPI_File_iwrite_at(fh, 7, ONE, &request));
	WAITED(MPI_File_iwrite_at_all(fh, 8, ONE, &request));
	OK(MPI_File_write_at_all_begin(fh, 9, ONE));
	MOVED(MPI_File_write_at_all_end(fh, v, &status));

	/* One rank's bad argument fails the call at all, and moves no pointer. */
	FAILS(MPI_File_write_all(fh, out, rank == 1 ? -1 : 1, MPI_INT, &status), MPI_ERR_COUNT);
	int code = MPI_File_iread_at_all(fh, rank == 1 ? -1 : 0, in, 1, MPI_INT, &request);
	FAILS(code ? code : MPI_Wait(&request, &status), MPI_ERR_ARG);
	FAILS(MPI_File_write(fh, out, 3, MPI_BYTE, &status), MPI_ERR_TYPE);
	FAILS(MPI_File_write_at(fh, 1ll << 59, out, 1, MPI_INT, &status), MPI_ERR_ARG);
	EQUAL(ask(MPI_File_get_position, fh), 5);

	v = in;
	OK(MPI_File_seek(fh, -5, MPI_SEEK_CUR));
	MOVED(MPI_File_read(fh, ONE, &status));
	MOVED(MPI_File_read_all(fh, ONE, &status));
	WAITED(MPI_File_iread(fh, ONE, &request));
	WAITED(MPI_File_iread_all(fh, ONE, &request));
	OK(MPI_File_read_all_begin(fh, ONE));
	MOVED(MPI_File_read_all_end(fh, v, &status));
	MOVED(MPI_File_read_at(fh, 5, ONE, &status));
	MOVED(MPI_File_read_at_all(fh, 6, ONE, &status));
	WAITED(MPI_File_iread_at(fh, 7, ONE, &request));
	WAITED(MPI_File_iread_at_all(fh, 8, ONE, &request));
	OK(MPI_File_read_at_all_begin(fh, 9, ONE));
	MOVED(MPI_File_read_at_all_end(fh, v, &status));
	EQUAL(memcmp(in, out, sizeof out), 0);

	OK(MPI_File_seek(fh, -3, MPI_SEEK_END));
	EQUAL(ask(MPI_File_get_position, fh), FORMS - 3);
	OK(MPI_File_read_all(fh, in, FORMS, MPI_INT, &status));
	TRUE(count_of(&status, MPI_INT) == 3 && in[2] == out[FORMS - 1] && in[3] == out[3]);
	MPI_Offset offset;
	OK(MPI_File_get_byte_offset(fh, 3, &offset));
	EQUAL(offset, out[3] * sizeof(int));

	/* A non-blocking collective waits for nobody as it begins, and holds up no independent access. */
	MPI_Request collective;
	if (rank > 0)
		OK(MPI_Recv(NULL, 0, MPI_INT, rank - 1, 0, MPI_COMM_WORLD, &status));
	OK(MPI_File_iwrite_at_all(fh, FORMS, out, FORMS, MPI_INT, &collective));
	v = in;
	WAITED(MPI_File_iread_at(fh, 0, ONE, &request));
	OK(MPI_Send(NULL, 0, MPI_INT, rank + 1 < size ? rank + 1 : MPI_PROC_NULL, 0, MPI_COMM_WORLD));
	OK(MPI_Wait(&collective, &status));

	OK(MPI_Barrier(MPI_COMM_WORLD)); /* a revoke would end a slower rank's collective */
	OK(MPIX_File_revoke(fh));
	FAILS(MPI_File_sync(fh), MPI_ERR_REVOKED);
	FAILS(MPI_File_close(&fh), MPI_ERR_REVOKED);
	TRUE(fh == MPI_FILE_NULL);
	OK(MPI_Barrier(MPI_COMM_WORLD));
}

static void shared_pointer(void)
{
	enum { EACH = 52 };
	int values[EACH], *v = values, sum = 0;
	for (int i = 0; i < EACH; i++)
		values[i] = rank * EACH + i;
	MPI_File fh = open_file("shared", SCRATCH);
	view_ints(fh);
	MOVED(MPI_File_write_ordered(fh, ONE, &status));
	OK(MPI_File_write_ordered_begin(fh, ONE));
	MOVED(MPI_File_write_ordered_end(fh, v, &status));
	while (v < values + EACH) {
		MOVED(MPI_File_write_shared(fh, ONE, &status));
		WAITED(MPI_File_iwrite_shared(fh, ONE, &request));
	}
	OK(MPI_File_seek_shared(fh, -EACH * size, MPI_SEEK_END));
	v = memset(values, 0, sizeof values);
	MOVED(MPI_File_read_ordered(fh, ONE, &status));
	OK(MPI_File_read_ordered_begin(fh, ONE));
	MOVED(MPI_File_read_ordered_end(fh, v, &status));
	TRUE(values[0] == rank * EACH && values[1] == rank * EACH + 1);
	while (v < values + EACH) {
		MOVED(MPI_File_read_shared(fh, ONE, &status));
		WAITED(MPI_File_iread_shared(fh, ONE, &request));
	}
	for (int i = 0; i < EACH; i++)
		sum += values[i];
	OK(MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
	EQUAL(sum, EACH * size * (EACH * size - 1) / 2);
	OK(MPI_File_seek_shared(fh, -1, MPI_SEEK_CUR));
	EQUAL(ask(MPI_File_get_position_shared, fh), EACH * size - 1);
	OK(MPI_File_close(&fh));

	fh = open_file("tape", MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_SEQUENTIAL | MPI_MODE_DELETE_ON_CLOSE);
	FAILS(MPI_File_write(fh, values, 1, MPI_INT, &status), MPI_ERR_UNSUPPORTED_OPERATION);
	OK(MPI_File_write_ordered(fh, values, rank, MPI_INT, &status));
	set_view(fh, MPI_DISPLACEMENT_CURRENT, MPI_INT, every(2), "external32");
	MPI_Offset disp;
	MPI_Datatype etype, filetype;
	char datarep[MPI_MAX_DATAREP_STRING];
	OK(MPI_File_get_view(fh, &disp, &etype, &filetype, datarep));
	TRUE(disp == 2 * size * (size - 1) && etype == MPI_INT && strcmp(datarep, "external32") == 0);
	OK(MPI_Type_free(&filetype));
	OK(MPI_File_close(&fh));
}

/* In this representation an int is a short. */
static int short_extent(MPI_Datatype type, MPI_Aint *extent, void *state) { return (void)state, *extent = sizeof(short), type != MPI_INT; }

static int from_shorts(void *user, MPI_Datatype type, int count, void *file, MPI_Offset position, void *state)
{
	for (int i = 0; i < count; i++)
		((int *)user)[position + i] = ((short *)file)[i];
	return type != MPI_INT || state != &status;
}

static int to_shorts(void *user, MPI_Datatype type, int count, void *file, MPI_Offset position, void *state)
{
	for (int i = 0; i < count; i++)
		((short *)file)[i] = ((int *)user)[position + i];
	return type != MPI_INT || state != &status;
}

static void representations(void)
{
	MPI_File fh = open_file("converted", SCRATCH);
	MPI_Datatype vector;
	MPI_Aint extent;
	long out[] = {-2, 0x01020304}, in[3] = {0, 0, 7};
	OK(MPI_Type_vector(2, 1, 2, MPI_LONG, &vector));
	OK(MPI_Type_commit(&vector));
	OK(MPI_File_set_view(fh, 12 * rank, MPI_LONG, vector, "external32", MPI_INFO_NULL));
	OK(MPI_File_get_type_extent(fh, vector, &extent));
	EQUAL(extent, 12);
	OK(MPI_Type_free(&vector));
	OK(MPI_File_write_all(fh, out, 2, MPI_LONG, &status));
	EQUAL(count_of(&status, MPI_LONG), 2);
	OK(MPI_File_iread_at(fh, 0, in, 3, MPI_LONG, &request));
	OK(MPI_Wait(&request, &status));
	bool last = rank == size - 1;
	TRUE(count_of(&status, MPI_LONG) == (last ? 2 : 3) && in[0] == -2 && in[1] == out[1] && in[2] == (last ? 7 : -2));

	char bytes[12];
	OK(MPI_File_set_view(fh, 0, MPI_BYTE, MPI_BYTE, "native", MPI_INFO_NULL));
	OK(MPI_File_read(fh, bytes, sizeof bytes, MPI_BYTE, &status));
	EQUAL(memcmp(bytes, "\xff\xff\xff\xfe\0\0\0\0\1\2\3\4", sizeof bytes), 0);

	FAILS(MPI_File_set_view(fh, 0, MPI_INT, MPI_INT, "shorts", MPI_INFO_NULL), MPI_ERR_UNSUPPORTED_DATAREP);
	OK(MPI_Register_datarep("shorts", from_shorts, to_shorts, short_extent, &status));
	FAILS(MPI_Register_datarep("shorts", NULL, NULL, short_extent, NULL), MPI_ERR_DUP_DATAREP);
	FAILS(MPI_File_set_view(fh, 0, MPI_FLOAT, MPI_FLOAT, "shorts", MPI_INFO_NULL), MPI_ERR_CONVERSION);
	OK(MPI_File_set_view(fh, 0, MPI_INT, MPI_INT, "shorts", MPI_INFO_NULL));
	OK(MPI_File_set_size(fh, 0));
	OK(MPI_File_write_ordered(fh, &(int){-rank}, 1, MPI_INT, &status));
	EQUAL(ask(MPI_File_get_size, fh), size * sizeof(short));
	int ints[9];
	OK(MPI_File_read(fh, ints, 9, MPI_INT, &status));
	TRUE(count_of(&status, MPI_INT) == size && ints[size - 1] == 1 - size);
	OK(MPI_File_close(&fh));
}

/* In external32 a long has half its size, so a datatype of longs lies in the file as one of ints does in memory. */
static MPI_Datatype construct(int way, MPI_Datatype old)
{
	MPI_Datatype t, inner;
	int lengths[] = {2, 1}, places[] = {1, 4}, sizes[] = {4, 6};
	MPI_Aint bytes[] = {4, 32};
	OK(MPI_Type_contiguous(2, old, &inner));
	switch (way) {
	case 0: OK(MPI_Type_dup(inner, &t)); break;
	case 1: OK(MPI_Type_create_hvector(2, 1, 20, inner, &t)); break;
	case 2: OK(MPI_Type_indexed(2, lengths, places, inner, &t)); break;
	case 3: OK(MPI_Type_create_hindexed(2, lengths, bytes, inner, &t)); break;
	case 4: OK(MPI_Type_create_indexed_block(2, 2, places, inner, &t)); break;
	case 5: OK(MPI_Type_create_hindexed_block(2, 2, bytes, inner, &t)); break;
	case 6: OK(MPI_Type_create_struct(2, lengths, bytes, (MPI_Datatype[]){inner, old}, &t)); break;
	case 7: OK(MPI_Type_create_subarray(2, sizes, lengths, places, MPI_ORDER_FORTRAN, inner, &t)); break;
	case 8: OK(MPI_Type_create_resized(inner, 0, 28, &t)); break;
	default:
		OK(MPI_Type_create_darray(2, 1, 2, sizes, (int[]){MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_BLOCK}, (int[]){1, 6}, lengths, MPI_ORDER_C, inner, &t));
	}
	OK(MPI_Type_free(&inner));
	return t;
}

static void converted_layouts(void)
{
	enum { WAYS = 10, ELEMENTS = 30 };
	MPI_File longs = open_file("longs", SCRATCH), ints = open_file("ints", SCRATCH);
	for (int way = 0; way < WAYS; way++) {
		set_view(longs, 0, MPI_LONG, construct(way, MPI_LONG), "external32");
		set_view(ints, 0, MPI_INT, construct(way, MPI_INT), "native");
		for (MPI_Offset i = 0, got, want; i < ELEMENTS; i++) {
			OK(MPI_File_get_byte_offset(longs, i, &got) || MPI_File_get_byte_offset(ints, i, &want));
			EQUAL(got, want);
		}
	}
	OK(MPI_File_close(&longs) || MPI_File_close(&ints));
}

/* A copy of this program, which is a job of its own, meets a full disk. */
static void fatal_error(void)
{
	char command[64], output[1024] = "";
	sprintf(command, "/proc/%d/exe /dev/full 2>&1", getpid());
	FILE *child = popen(command, "r");
	TRUE(fread(output, 1, sizeof output - 1, child) > 0 && strstr(output, "MPI_Wait: /dev/full: No space left on device"));
	TRUE(pclose(child) != 0);
}

int main(int argc, char **argv)
{
	begin();
	if (argc > 1) {
		MPI_File fh = open_file(argv[1], MPI_MODE_WRONLY);
		OK(MPI_File_set_errhandler(fh, MPI_ERRORS_ARE_FATAL));
		OK(MPI_File_iwrite_all(fh, &rank, 1, MPI_INT, &request));
		return MPI_Wait(&request, &status);
	}
	if (rank == 0)
		fatal_error();
	enter_directory();
	opening();
	properties();
	forms();
	shared_pointer();
	representations();
	converted_layouts();
	leave_directory();
	return end();
}
