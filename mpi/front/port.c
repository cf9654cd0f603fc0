/* Ports, their published names, and joining through a socket. */
#include "front.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

static int check_running(MPI_Info hints)
{
	TRY(comm_check(comm_of(MPI_COMM_WORLD)));
	return hints_check(hints);
}

int PMPI_Open_port(MPI_Info info, char *port_name)
{
	CHECK(NULL, check_running(info));
	CHECK(NULL, NOT_NULL(port_name));
	core_port_open(port_name, MPI_MAX_PORT_NAME);
	return MPI_SUCCESS;
}

int PMPI_Close_port(const char *port_name)
{
	CHECK(NULL, check_running(MPI_INFO_NULL));
	CHECK(NULL, NOT_NULL(port_name));
	return RAISE(NULL, from_core(core_port_close((char *)port_name)));
}

typedef int core_meeting(int comm, int root, char *port, struct core_comm *made);

/* A root with bad arguments still takes part, with no port, so that the others fail too. */
static int meet(core_meeting *call, const char *port_name, MPI_Info info, int root, struct comm *c, MPI_Comm *newcomm)
{
	TRY(comm_check_intra(c));
	TRY(NOT_NULL(newcomm));
	*newcomm = MPI_COMM_NULL;
	if (root < 0 || root >= c->size)
		return REFUSE(MPI_ERR_ROOT, "the root is %d, and there are %d ranks", root, c->size);
	int refusal = c->rank != root ? MPI_SUCCESS : port_name ? hints_check(info) : NOT_NULL(port_name);
	struct core_comm made;
	int error = call(c->id, root, c->rank == root && refusal == MPI_SUCCESS ? (char *)port_name : "", &made);
	TRY(refusal);
	TRY(from_core(error));
	comm_give(&made, c, newcomm);
	return MPI_SUCCESS;
}

int PMPI_Comm_accept(const char *port_name, MPI_Info info, int root, MPI_Comm comm, MPI_Comm *newcomm)
{
	COMM(c, comm);
	return RAISE(c, meet(core_comm_accept, port_name, info, root, c, newcomm));
}

int PMPI_Comm_connect(const char *port_name, MPI_Info info, int root, MPI_Comm comm, MPI_Comm *newcomm)
{
	COMM(c, comm);
	return RAISE(c, meet(core_comm_dial, port_name, info, root, c, newcomm));
}

/* Each end sends exactly this much, so that the socket is left as it was. */
enum { JOIN_BYTES = 64 };

/* The socket may be non-blocking. */
static int transfer(int fd, char *name, short direction)
{
	for (int done = 0; done < JOIN_BYTES;) {
		ssize_t n = direction == POLLOUT ? send(fd, name + done, JOIN_BYTES - done, MSG_NOSIGNAL) : recv(fd, name + done, JOIN_BYTES - done, 0);
		if (n > 0)
			done += n;
		else if (n == 0 || errno == EPIPE || errno == ECONNRESET)
			return REFUSE(MPI_ERR_PROC_FAILED, "the other end has closed the socket");
		else if (errno == EAGAIN)
			poll(&(struct pollfd){.fd = fd, .events = direction}, 1, -1);
		else if (errno != EINTR)
			return REFUSE(MPI_ERR_ARG, "descriptor %d is no connected socket: %m", fd);
	}
	return MPI_SUCCESS;
}

int PMPI_Comm_join(int fd, MPI_Comm *intercomm)
{
	CHECK(NULL, check_running(MPI_INFO_NULL));
	CHECK(NULL, NOT_NULL(intercomm));
	*intercomm = MPI_COMM_NULL;
	char own[JOIN_BYTES] = "", other[JOIN_BYTES + 1] = "";
	core_join_name(own, sizeof own);
	CHECK(NULL, transfer(fd, own, POLLOUT));
	CHECK(NULL, transfer(fd, other, POLLIN));
	struct core_comm made;
	CHECK(NULL, from_core(core_comm_join(own, other, &made)));
	comm_give(&made, &world, intercomm);
	return MPI_SUCCESS;
}

static int check_name(const char *service_name, MPI_Info info, const char *port_name)
{
	TRY(check_running(info));
	TRY(NOT_NULL(service_name));
	return NOT_NULL(port_name);
}

int PMPI_Publish_name(const char *service_name, MPI_Info info, const char *port_name)
{
	CHECK(NULL, check_name(service_name, info, port_name));
	if (strlen(port_name) >= MPI_MAX_PORT_NAME)
		return RAISE(NULL, REFUSE(MPI_ERR_PORT, "the port's name does not fit in MPI_MAX_PORT_NAME"));
	return RAISE(NULL, from_core(core_name_publish((char *)service_name, (char *)port_name)));
}

int PMPI_Unpublish_name(const char *service_name, MPI_Info info, const char *port_name)
{
	CHECK(NULL, check_name(service_name, info, port_name));
	return RAISE(NULL, from_core(core_name_unpublish((char *)service_name, (char *)port_name)));
}

int PMPI_Lookup_name(const char *service_name, MPI_Info info, char *port_name)
{
	CHECK(NULL, check_name(service_name, info, port_name));
	return RAISE(NULL, from_core(core_name_lookup((char *)service_name, port_name, MPI_MAX_PORT_NAME)));
}
