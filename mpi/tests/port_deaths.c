/* Deaths at ports. In each scene the last rank dies, and the survivors then meet at the same port. ranks: 8 */
#include "check.h"

#include <signal.h>

static char port[MPI_MAX_PORT_NAME];
static MPI_Comm alive = MPI_COMM_WORLD;

static void open_at(int owner)
{
	if (rank == owner) {
		OK(MPI_Open_port(MPI_INFO_NULL, port));
		OK(MPI_Publish_name("service", MPI_INFO_NULL, port));
	}
	OK(MPI_Barrier(alive));
	OK(MPI_Lookup_name("service", MPI_INFO_NULL, port));
	OK(MPI_Barrier(alive));
}

/* The agreement keeps the death from disturbing what came before. */
static void last_dies(void)
{
	MPIX_Comm_agree(alive, &(int){0});
	if (rank == size - 1)
		raise(SIGKILL);
}

static void shrink(void)
{
	OK(MPIX_Comm_shrink(alive, &alive));
	OK(MPI_Comm_size(alive, &size));
}

static MPI_Comm group_of(int color)
{
	MPI_Comm group;
	OK(MPI_Comm_split(alive, color, rank, &group));
	return group;
}

static int meet(int server, MPI_Comm group)
{
	MPI_Comm inter;
	int code = (server ? MPI_Comm_accept : MPI_Comm_connect)(port, MPI_INFO_NULL, 0, group, &inter);
	EQUAL(code == MPI_SUCCESS, inter != MPI_COMM_NULL);
	return code ? code : MPI_Barrier(inter);
}

/* Ranks 0 and 1 serve, and 2 and 3 are the client. The victim may be in either group, or be one by itself. */
enum { CLIENT, SERVER, OUTSIDE };

static int role(void) { return rank < 2 ? SERVER : rank < 4 ? CLIENT : OUTSIDE; }

static void scene(int victim, int client_calls)
{
	open_at(0);
	MPI_Comm group = group_of(rank == size - 1 ? victim : role());
	last_dies();
	if (role() == SERVER || (role() == CLIENT && client_calls))
		FAILS(meet(role(), group), MPIX_ERR_PROC_FAILED);
	shrink();
	group = group_of(role());
	if (role() != OUTSIDE) {
		/* A client that has had no error at this port gets one, if it comes before the server. */
		int code = meet(role(), group);
		OK(role() == CLIENT && code == MPIX_ERR_PROC_FAILED ? meet(CLIENT, group) : code);
	}
	if (rank == 0)
		OK(MPI_Unpublish_name("service", MPI_INFO_NULL, port));
}

static void owner_dies(void)
{
	open_at(size - 1);
	MPI_Comm group = group_of(rank == size - 1 ? SERVER : CLIENT);
	last_dies();
	for (int i = 0; i < 2; i++)
		FAILS(meet(CLIENT, group), MPIX_ERR_PROC_FAILED);
	FAILS(MPI_Lookup_name("service", MPI_INFO_NULL, port), MPI_ERR_NAME);
	shrink();
}

int main(void)
{
	begin();
	owner_dies();
	scene(CLIENT, 1);
	scene(SERVER, 1);
	scene(OUTSIDE, 0);
	return end();
}
