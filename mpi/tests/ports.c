/* Ports, names and joining, within the job and with a spawned child. */
#include "check.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static char port[MPI_MAX_PORT_NAME];

static void open_at(int owner)
{
	if (rank == owner)
		OK(MPI_Open_port(MPI_INFO_NULL, port));
	OK(MPI_Bcast(port, sizeof port, MPI_CHAR, owner, MPI_COMM_WORLD));
}

/* Returns the sum of the other group's numbers, and disconnects. */
static int trade(MPI_Comm inter, int own)
{
	int sum;
	OK(MPI_Allreduce(&own, &sum, 1, MPI_INT, MPI_SUM, inter));
	OK(MPI_Comm_disconnect(&inter));
	return sum;
}

/* The even ranks accept the odd, and every rank of a group gets its root's error. */
static void groups(void)
{
	MPI_Comm half, inter;
	int odd = rank % 2;
	OK(MPI_Comm_split(MPI_COMM_WORLD, odd, rank, &half));
	open_at(2);
	for (int root = 0; root < 2; root++) {
		OK(odd ? MPI_Comm_connect(rank / 2 == root ? port : NULL, MPI_INFO_NULL, root, half, &inter) : MPI_Comm_accept(port, MPI_INFO_NULL, 1, half, &inter));
		FAILS(MPI_Comm_accept(port, MPI_INFO_NULL, 0, inter, &(MPI_Comm){0}), MPI_ERR_COMM);
		EQUAL(trade(inter, rank), odd ? 2 : 4);
	}
	FAILS(MPI_Comm_accept(port, MPI_INFO_NULL, 0, half, &inter), MPI_ERR_PORT);
	FAILS(MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter), MPI_ERR_ARG);
	FAILS(MPI_Comm_connect(port, MPI_INFO_NULL, 2, half, &inter), MPI_ERR_ROOT);
	FAILS(MPI_Comm_connect(NULL, MPI_INFO_NULL, 0, half, &inter), rank < 2 ? MPI_ERR_ARG : MPI_ERR_PORT);
	FAILS(MPI_Comm_connect("otherhost:122", MPI_INFO_NULL, 0, half, &inter), MPI_ERR_PORT);
	char damaged[MPI_MAX_PORT_NAME];
	strcpy(damaged, port)[strlen(port) - 9] ^= 1;
	FAILS(MPI_Comm_connect(damaged, MPI_INFO_NULL, 0, half, &inter), MPI_ERR_PORT);
	/* The first client may be waiting when the port closes, and the second comes later. */
	for (int i = 0; i < 2; i++)
		if (odd)
			FAILS(MPI_Comm_connect(port, MPI_INFO_NULL, 0, half, &inter), MPI_ERR_PORT);
		else
			FAILS(MPI_Close_port(port), rank == 2 && i == 0 ? MPI_SUCCESS : MPI_ERR_PORT);
	TRUE(inter == MPI_COMM_NULL);
	OK(MPI_Comm_free(&half));
}

static void queue(void)
{
	MPI_Comm inter;
	int sum = 0;
	open_at(0);
	for (int i = 0; i < (rank ? 1 : size - 1); i++) {
		OK((rank ? MPI_Comm_connect : MPI_Comm_accept)(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter));
		sum += trade(inter, 1 << rank);
	}
	EQUAL(sum, rank ? 1 : (1 << size) - 2);
}

static void *accept_in_vain(void *name)
{
	FAILS(MPI_Comm_accept(name, MPI_INFO_NULL, 0, MPI_COMM_SELF, &(MPI_Comm){0}), MPI_ERR_PORT);
	return NULL;
}

static void closed_by_a_thread(void)
{
	pthread_t thread;
	OK(MPI_Open_port(MPI_INFO_NULL, port));
	OK(pthread_create(&thread, NULL, accept_in_vain, port));
	OK(MPI_Barrier(MPI_COMM_WORLD));
	OK(MPI_Close_port(port));
	OK(pthread_join(thread, NULL));
}

/* All the ranks want the name at once. Its port may be any text. */
static void names(void)
{
	char own[32], found[MPI_MAX_PORT_NAME];
	FAILS(MPI_Lookup_name("a/b", MPI_INFO_NULL, found), MPI_ERR_NAME);
	OK(MPI_Barrier(MPI_COMM_WORLD));
	sprintf(own, "\xff %d", rank);
	int code = MPI_Publish_name("a/b", MPI_INFO_NULL, own), winners = code == MPI_SUCCESS;
	OK(MPI_Lookup_name("a/b", MPI_INFO_NULL, found));
	EQUAL(code, strcmp(found, own) ? MPI_ERR_SERVICE : MPI_SUCCESS);
	FAILS(MPI_Unpublish_name("a/b", MPI_INFO_NULL, "another"), MPI_ERR_SERVICE);
	OK(MPI_Allreduce(MPI_IN_PLACE, &winners, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
	EQUAL(winners, 1);
	if (rank == 0)
		OK(MPI_Unpublish_name("a/b", MPI_INFO_NULL, found));
	OK(MPI_Barrier(MPI_COMM_WORLD));
	FAILS(MPI_Unpublish_name("a/b", MPI_INFO_NULL, found), MPI_ERR_SERVICE);
	FAILS(MPI_Lookup_name("a/b", MPI_INFO_NULL, found), MPI_ERR_NAME);
	FAILS(MPI_Publish_name("", MPI_INFO_NULL, own), MPI_ERR_ARG);
	FAILS(MPI_Publish_name("a", MPI_INFO_NULL, ""), MPI_ERR_PORT);
	FAILS(MPI_Publish_name(NULL, MPI_INFO_NULL, own), MPI_ERR_ARG);
}

/* Returns a socket between an even rank and the next. */
static int pair_up(void)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	socklen_t length = sizeof address;
	int fd = socket(AF_UNIX, SOCK_STREAM, 0);
	if (rank % 2) {
		OK(MPI_Recv(&address, length, MPI_BYTE, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
		OK(connect(fd, (struct sockaddr *)&address, sizeof address.sun_family + 1 + strlen(address.sun_path + 1)));
		return fd;
	}
	OK(bind(fd, (struct sockaddr *)&address, sizeof address.sun_family) || listen(fd, 1) || getsockname(fd, (struct sockaddr *)&address, &length));
	OK(MPI_Send(&address, sizeof address, MPI_BYTE, rank + 1, 0, MPI_COMM_WORLD));
	return accept(fd, NULL, NULL);
}

static void joining(void)
{
	MPI_Comm inter;
	int fd = pair_up();
	char byte;
	OK(fcntl(fd, F_SETFL, rank < 2 ? O_NONBLOCK : 0));
	OK(MPI_Comm_join(fd, &inter));
	EQUAL(trade(inter, rank), rank ^ 1);
	OK(fcntl(fd, F_SETFL, 0));
	TRUE(write(fd, "x", 1) == 1 && read(fd, &byte, 1) == 1 && byte == 'x');
	if (rank % 2)
		OK(close(fd));
	else
		FAILS(MPI_Comm_join(fd, &inter), MPIX_ERR_PROC_FAILED);
	FAILS(MPI_Comm_join(-1, &inter), MPI_ERR_ARG);
}

/* A program that this one executes is a job of its own, with no etcd. */
static void another_job(char *program)
{
	int ends[2];
	char *command;
	MPI_Comm inter = MPI_COMM_SELF;
	OK(MPI_Open_port(MPI_INFO_NULL, port));
	OK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	TRUE(asprintf(&command, "exec '%s' %s %d", program, port, ends[1]) > 0);
	FILE *other = popen(command, "w");
	OK(close(ends[1]));
	OK(MPI_Comm_join(ends[0], &inter));
	TRUE(inter == MPI_COMM_NULL);
	OK(pclose(other));
}

static void be_another_job(char *name, int fd)
{
	MPI_Comm inter;
	FAILS(MPI_Comm_connect(name, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter), MPI_ERR_PORT);
	OK(MPI_Comm_join(fd, &inter));
	names();
}

static void be_child(MPI_Comm parent)
{
	MPI_Comm inter;
	OK(MPI_Open_port(MPI_INFO_NULL, port));
	OK(MPI_Publish_name("child", MPI_INFO_NULL, port));
	trade(parent, 0);
	OK(MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter));
	EQUAL(trade(inter, 77), 6);
}

static void with_child(char *program)
{
	MPI_Comm inter;
	if (rank == 3) {
		OK(MPI_Comm_spawn(program, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter, MPI_ERRCODES_IGNORE));
		trade(inter, 0);
	}
	OK(MPI_Barrier(MPI_COMM_WORLD));
	OK(MPI_Lookup_name("child", MPI_INFO_NULL, port));
	OK(MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter));
	EQUAL(trade(inter, rank), 77);
	/* The child finalizes with its port open. */
	FAILS(MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter), MPI_ERR_PORT);
}

int main(int argc, char **argv)
{
	MPI_Comm parent;
	begin_at(MPI_THREAD_MULTIPLE);
	OK(MPI_Comm_get_parent(&parent));
	if (parent != MPI_COMM_NULL) {
		be_child(parent);
	} else if (argc == 3) {
		be_another_job(argv[1], atoi(argv[2]));
	} else {
		groups();
		queue();
		closed_by_a_thread();
		names();
		joining();
		if (rank == 0)
			another_job(argv[0]);
		with_child(argv[0]);
	}
	return end();
}
