/* Sessions, before MPI_Init, beside it and after MPI_Finalize. ranks: 3 */
#include "check.h"

static MPI_Session seen_session;
static int seen_code;

static void note(MPI_Session *session, int *code, ...) { seen_session = *session, seen_code = *code; }

static const char *take_value(MPI_Info info, const char *key)
{
	static char value[64];
	int flag;
	OK(MPI_Info_get(info, key, sizeof value - 1, value, &flag));
	TRUE(flag);
	OK(MPI_Info_free(&info));
	return value;
}

/* Counts the processes of a set by communicating in it. */
static int count(MPI_Session session, const char *pset)
{
	MPI_Group group;
	MPI_Comm comm;
	int total = 1;
	OK(MPI_Group_from_session_pset(session, pset, &group));
	OK(MPI_Comm_create_from_group(group, "count", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm));
	OK(MPI_Group_free(&group));
	OK(MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_INT, MPI_SUM, comm));
	OK(MPI_Comm_free(&comm));
	return total;
}

static void process_sets(MPI_Session session)
{
	int n;
	OK(MPI_Session_get_num_psets(session, MPI_INFO_NULL, &n));
	EQUAL(n, 2);
	for (int i = 0; i < n; i++) {
		char name[MPI_MAX_PSET_NAME_LEN];
		int length = 0;
		MPI_Info info;
		OK(MPI_Session_get_nth_pset(session, MPI_INFO_NULL, i, &length, NULL));
		OK(MPI_Session_get_nth_pset(session, MPI_INFO_NULL, i, &length, name));
		EQUAL(strcmp(name, i == 0 ? "mpi://WORLD" : "mpi://SELF"), 0);
		OK(MPI_Session_get_pset_info(session, name, &info));
		EQUAL(atoi(take_value(info, "mpi_size")), i == 0 ? 3 : 1);
		EQUAL(count(session, name), i == 0 ? 3 : 1);
	}
	FAILS(MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 2, &(int){0}, NULL), MPI_ERR_ARG);
}

static void handlers(MPI_Session session)
{
	MPI_Errhandler handler, got;
	MPI_Group group;
	OK(MPI_Session_create_errhandler(note, &handler));
	OK(MPI_Session_set_errhandler(session, handler));
	OK(MPI_Session_get_errhandler(session, &got));
	TRUE(got == handler);
	FAILS(MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler), MPI_ERR_ARG);
	OK(MPI_Errhandler_free(&got));
	OK(MPI_Errhandler_free(&handler));
	FAILS(MPI_Group_from_session_pset(session, "mpi://MOON", &group), MPI_ERR_ARG);
	TRUE(seen_session == session && seen_code == MPI_ERR_ARG);
	OK(MPI_Session_call_errhandler(session, MPI_ERR_OTHER));
	EQUAL(seen_code, MPI_ERR_OTHER);
}

int main(void)
{
	MPI_Session session;
	MPI_Info info;
	int flag;
	FAILS(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, NULL), MPI_ERR_ARG);
	OK(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session));
	OK(MPI_Initialized(&flag));
	TRUE(!flag);
	OK(MPI_Session_set_info(session, MPI_INFO_ENV));
	OK(MPI_Session_get_info(session, &info));
	EQUAL(strcmp(take_value(info, "thread_level"), "MPI_THREAD_MULTIPLE"), 0);
	process_sets(session);
	OK(MPI_Session_finalize(&session));
	TRUE(session == MPI_SESSION_NULL);

	begin();
	FAILS(MPI_Session_finalize(&session), MPI_ERR_SESSION);
	OK(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session));
	handlers(session);
	OK(end());

	OK(MPI_Finalized(&flag));
	TRUE(flag);
	EQUAL(count(session, "mpi://WORLD"), 3);
	return MPI_Session_finalize(&session);
}
