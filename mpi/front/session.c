/* Sessions. All of them, and MPI_Init, share the process's one part in its job. */
#include "front.h"

#include <strings.h>

struct session {
	struct object object;
	struct errhandler *errhandler;
};

static const struct pset {
	const char *name;
	struct comm *comm;
} psets[] = {{"mpi://WORLD", &world}, {"mpi://SELF", &self}};

enum { PSETS = sizeof psets / sizeof *psets };

static int raise_in(struct session *s, const char *call, int code)
{
	if (code != MPI_SUCCESS)
		raise_on(&s->errhandler, s->object.handle, call, code);
	return code;
}

/* Declares the session that a PMPI_ function works on, or returns. */
#define SESSION(name, handle) \
	struct session *name = object_of(KIND_SESSION, handle); \
	CHECK(NULL, name ? MPI_SUCCESS : REFUSE(MPI_ERR_SESSION, "the session is null, finalized or no session"))

/* CHECK, with the session's handler. */
#define CHECK_IN(session, code) TRY(raise_in(session, __func__ + 1, code))

static void destroy(void *object)
{
	struct session *s = object;
	drop(s->errhandler);
	object_delete(KIND_SESSION, object);
}

int PMPI_Session_init(MPI_Info info, MPI_Errhandler errhandler, MPI_Session *session)
{
	struct session none = {.object.handle = MPI_SESSION_NULL};
	CHECK(NULL, errhandler_for(KIND_SESSION, errhandler, &none.errhandler));
	CHECK_IN(&none, NOT_NULL(session));
	CHECK_IN(&none, hints_check(info));
	CHECK_IN(&none, job_open_session());
	struct session *s = object_new(KIND_SESSION, sizeof *s, destroy);
	s->errhandler = hold(none.errhandler);
	*session = s->object.handle;
	return MPI_SUCCESS;
}

int PMPI_Session_finalize(MPI_Session *session)
{
	CHECK(NULL, NOT_NULL(session));
	SESSION(s, *session);
	drop(s);
	*session = MPI_SESSION_NULL;
	job_close_session();
	return MPI_SUCCESS;
}

int PMPI_Session_get_info(MPI_Session session, MPI_Info *info_used)
{
	SESSION(s, session);
	CHECK_IN(s, NOT_NULL(info_used));
	info_put(info_new(info_used), "thread_level", thread_level_names[threaded ? MPI_THREAD_MULTIPLE : thread_level]);
	return MPI_SUCCESS;
}

/* No hint changes a session. */
int PMPI_Session_set_info(MPI_Session session, MPI_Info info)
{
	SESSION(s, session);
	CHECK_IN(s, hints_check(info));
	return MPI_SUCCESS;
}

int PMPI_Session_get_num_psets(MPI_Session session, MPI_Info info, int *npset_names)
{
	SESSION(s, session);
	CHECK_IN(s, hints_check(info));
	CHECK_IN(s, NOT_NULL(npset_names));
	*npset_names = PSETS;
	return MPI_SUCCESS;
}

int PMPI_Session_get_nth_pset(MPI_Session session, MPI_Info info, int n, int *pset_len, char *pset_name)
{
	SESSION(s, session);
	CHECK_IN(s, hints_check(info));
	CHECK_IN(s, n >= 0 && n < PSETS ? MPI_SUCCESS : REFUSE(MPI_ERR_ARG, "there is no process set number %d", n));
	CHECK_IN(s, NOT_NULL(pset_len));
	CHECK_IN(s, ARRAY(pset_name, *pset_len));
	give_string(psets[n].name, pset_name, pset_len);
	return MPI_SUCCESS;
}

static int find_pset(const char *pset_name, struct group **group)
{
	TRY(NOT_NULL(pset_name));
	for (int i = 0; i < PSETS; i++) {
		if (strcasecmp(pset_name, psets[i].name) == 0) {
			*group = psets[i].comm->group;
			return MPI_SUCCESS;
		}
	}
	return REFUSE(MPI_ERR_ARG, "there is no process set %s", pset_name);
}

int PMPI_Session_get_pset_info(MPI_Session session, const char *pset_name, MPI_Info *info)
{
	SESSION(s, session);
	struct group *group;
	CHECK_IN(s, find_pset(pset_name, &group));
	CHECK_IN(s, NOT_NULL(info));
	info_put_number(info_new(info), "mpi_size", group->size);
	return MPI_SUCCESS;
}

int PMPI_Group_from_session_pset(MPI_Session session, const char *pset_name, MPI_Group *newgroup)
{
	SESSION(s, session);
	struct group *group;
	CHECK_IN(s, find_pset(pset_name, &group));
	CHECK_IN(s, NOT_NULL(newgroup));
	*newgroup = group_new(group->members, group->size)->object.handle;
	return MPI_SUCCESS;
}

int PMPI_Session_set_errhandler(MPI_Session session, MPI_Errhandler errhandler)
{
	SESSION(s, session);
	CHECK_IN(s, errhandler_set(&s->errhandler, KIND_SESSION, errhandler));
	return MPI_SUCCESS;
}

int PMPI_Session_get_errhandler(MPI_Session session, MPI_Errhandler *errhandler)
{
	SESSION(s, session);
	CHECK_IN(s, NOT_NULL(errhandler));
	*errhandler = errhandler_hold(&s->errhandler)->object.handle;
	return MPI_SUCCESS;
}

int PMPI_Session_call_errhandler(MPI_Session session, int errorcode)
{
	SESSION(s, session);
	note_code(errorcode);
	raise_on(&s->errhandler, session, "MPI_Session_call_errhandler", errorcode);
	return MPI_SUCCESS;
}
