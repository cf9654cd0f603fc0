/* What passes between the C front and the Go core. It is the same on both faces. */
#ifndef CORE_H
#define CORE_H

#include <stdbool.h>
#include <stdint.h>

/* A call of the core returns one of these. core_reason has its text. */
enum core_error {
	CORE_OK,
	CORE_PROC_FAILED,
	CORE_PROC_FAILED_PENDING,
	CORE_REVOKED,
	CORE_TRUNCATED,
	CORE_CANCELED,
	CORE_INVALID,
	CORE_RMA_SYNC,
	CORE_RMA_RANGE,
	CORE_SPAWN,
	CORE_PORT,
	CORE_NAME,
	CORE_SERVICE,
	CORE_JOB_DONE, /* and this spare was never needed */
	CORE_OTHER,
	CORE_ERRORS
};

/* The engine's own values. */
enum { CORE_ANY_SOURCE = -1, CORE_ANY_TAG = -2, CORE_PROC_NULL = -3 };

/* Addresses cross as numbers, because Go refuses small ones such as MPI_BOTTOM in a pointer. */
struct core_buffer {
	uintptr_t address;
	int64_t bytes; /* of data */
	int64_t count;
	uintptr_t type; /* 0 if the bytes lie in one piece at address */
};

/* Part of a datatype: length copies of another, or length bytes if type is 0. */
struct core_member {
	int64_t displacement, length;
	uintptr_t type;
};

/* A communicator as the core has made it. Ranks count through both groups of an intercommunicator. */
struct core_comm {
	int id, rank, size;
	int boundary; /* the size of an intercommunicator's first group, or 0 */
};

struct core_job {
	bool threaded; /* the front's: MPI_THREAD_MULTIPLE */
	struct core_comm world, self;
	struct core_comm parent; /* its id is 0 unless this process was spawned */
};

/* So many processes to spawn. A text that was not given is empty. */
struct core_command {
	int count, argc;
	char *program, **argv;
	char *dir, *path, *env; /* env has a NAME=VALUE on each line */
};

enum core_verb { CORE_SEND, CORE_SSEND, CORE_RECV };

/* An operation. The core keeps no pointer to it, and stores the result when it is asked to complete it. */
struct core_request {
	/* The arguments of a send or a receive. */
	struct core_buffer buffer;
	int verb, comm, rank, tag;

	int id; /* the core's, until done */
	bool done;
	/* The result. Only CORE_PROC_FAILED_PENDING comes without done. */
	int error, source, source_tag;
	int64_t bytes;
};

enum { CORE_BATCH = 64 };

/* Sends and receives that have yet to begin, in a ring. Each call of the core begins them before it does anything else. */
struct core_batch {
	uint32_t added, begun;
	uint32_t watched; /* the core will soon begin them by itself */
	uint32_t visits;  /* counts the calls of the core */
	struct core_request *requests[CORE_BATCH];
};

enum core_until {
	CORE_POLL, /* make progress, and do not wait */
	CORE_ANY,
	CORE_ALL /* or until one has an error */
};

#include "core_collective.h"
#include "core_window.h"
#include "core_recovery.h"

#ifndef CORE_FRONT
#define CALL(result, name, parameters) result name parameters;
#include "calls.def"
#undef CALL
#endif

#endif
