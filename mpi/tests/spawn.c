/* Spawning, and disconnecting. ranks: 2 */
#include "check.h"

#include <signal.h>
#include <unistd.h>

static int remote_size(MPI_Comm inter)
{
	int n;
	OK(MPI_Comm_remote_size(inter, &n));
	return n;
}

static void check_merged(MPI_Comm inter, int high)
{
	MPI_Comm merged;
	int place, sum = 1;
	OK(MPI_Intercomm_merge(inter, high, &merged));
	OK(MPI_Comm_rank(merged, &place));
	EQUAL(place, rank + high * remote_size(inter));
	OK(MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, merged));
	EQUAL(sum, size + remote_size(inter));
	OK(MPI_Comm_free(&merged));
}

/* Rank 0 has the first command, and the others the second. */
static void be_child(MPI_Comm parent, int argc, char **argv)
{
	char text[MPI_MAX_OBJECT_NAME];
	int length, *appnum, flag, pid = getpid();
	OK(MPI_Comm_get_name(parent, text, &length));
	EQUAL(strcmp(text, "MPI_COMM_PARENT"), 0);
	OK(MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &appnum, &flag));
	EQUAL(*appnum, rank > 0);
	EQUAL(argc, rank > 0 ? 3 : 1);
	if (rank > 0) {
		EQUAL(strcmp(argv[1], "two words") || strcmp(argv[2], "") || strcmp(getenv("COLOUR"), "red"), 0);
		EQUAL(strcmp(getcwd(text, sizeof text), "/"), 0);
	}
	check_merged(parent, 1);
	if (rank == 0)
		OK(MPI_Send(&pid, 1, MPI_INT, 0, 0, parent));
	OK(MPI_Comm_disconnect(&parent));
	OK(MPI_Comm_get_parent(&parent));
	TRUE(parent == MPI_COMM_NULL);
}

static void be_parent(MPI_Comm inter)
{
	int pid = 0;
	MPI_Request request;
	check_merged(inter, 0);
	if (rank == 0) {
		OK(MPI_Irecv(&pid, 1, MPI_INT, 0, 0, inter, &request));
		OK(MPI_Request_free(&request));
	}
	OK(MPI_Comm_disconnect(&inter));
	TRUE(inter == MPI_COMM_NULL);
	EQUAL(pid != 0, rank == 0);
	/* Children that are disconnected do not wait in MPI_Finalize for their parents. */
	while (pid && kill(pid, 0) == 0)
		usleep(1000);
}

static void refusals(char *program)
{
	MPI_Comm inter, whole = MPI_COMM_WORLD;
	int codes[2] = {0, 0};
	FAILS(MPI_Comm_spawn(program, MPI_ARGV_NULL, 1, MPI_INFO_NULL, size, whole, &inter, codes), MPI_ERR_ROOT);
	FAILS(MPI_Comm_spawn(program, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_NULL, &inter, codes), MPI_ERR_COMM);
	FAILS(MPI_Comm_spawn(program, MPI_ARGV_NULL, -1, MPI_INFO_NULL, 0, whole, &inter, codes), rank ? MPI_ERR_SPAWN : MPI_ERR_ARG);
	FAILS(MPI_Comm_spawn_multiple(0, NULL, NULL, NULL, NULL, 0, whole, &inter, codes), rank ? MPI_ERR_SPAWN : MPI_ERR_ARG);
	FAILS(MPI_Comm_spawn("./no-such-program", MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, whole, &inter, codes), MPI_ERR_SPAWN);
	TRUE(inter == MPI_COMM_NULL);
	EQUAL(codes[1], rank ? 0 : MPI_ERR_SPAWN);
	FAILS(MPI_Comm_get_parent(NULL), MPI_ERR_ARG);
	FAILS(MPI_Comm_disconnect(&whole), MPI_ERR_COMM);
}

int main(int argc, char **argv)
{
	MPI_Comm inter;
	MPI_Info info;
	begin();
	OK(MPI_Comm_get_parent(&inter));
	if (inter != MPI_COMM_NULL) {
		be_child(inter, argc, argv);
		return end();
	}
	refusals(argv[0]);

	int codes[3] = {-1, -1, -1};
	OK(MPI_Comm_spawn(rank ? argv[0] : NULL, MPI_ARGV_NULL, rank, MPI_INFO_NULL, 1, MPI_COMM_WORLD, &inter, codes));
	EQUAL(remote_size(inter), 1);
	TRUE(codes[0] == MPI_SUCCESS && codes[1] == -1);
	be_parent(inter);

	OK(MPI_Info_create(&info));
	OK(MPI_Info_set(info, "wdir", "/"));
	OK(MPI_Info_set(info, "env", "COLOUR=red"));
	char **arguments[] = {(char *[]){NULL}, (char *[]){"two words", "", NULL}};
	OK(MPI_Comm_spawn_multiple(2, (char *[]){argv[0], argv[0]}, arguments, (int[]){1, 2}, (MPI_Info[]){MPI_INFO_NULL, info}, 0, MPI_COMM_WORLD,
	                           &inter, codes));
	EQUAL(remote_size(inter), 3);
	EQUAL(codes[2], MPI_SUCCESS);
	be_parent(inter);
	OK(MPI_Info_free(&info));
	return end();
}
