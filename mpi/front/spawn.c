/* Starting more processes, and parting from them. */
#include "front.h"

static _Atomic(struct comm *) parent;

void spawn_adopt_parent(const struct core_comm *made)
{
	if (made->id) {
		struct comm *c = comm_adopt(made, &world);
		strcpy(c->name, "MPI_COMM_PARENT");
		parent = c;
	}
}

void spawn_forget(struct comm *freed) { atomic_compare_exchange_strong(&parent, &freed, NULL); }

int PMPI_Comm_get_parent(MPI_Comm *comm)
{
	CHECK(NULL, comm_check(comm_of(MPI_COMM_WORLD)));
	CHECK(NULL, NOT_NULL(comm));
	struct comm *c = parent;
	*comm = c ? c->object.handle : MPI_COMM_NULL;
	return MPI_SUCCESS;
}

/* The arguments of MPI_Comm_spawn_multiple that count only at the root. */
struct wanted {
	int count;
	char *const *commands;
	char **const *argv;
	const int *maxprocs;
	const MPI_Info *info;
};

static int check_wanted(const struct wanted *w)
{
	if (w->count < 1)
		return REFUSE(MPI_ERR_ARG, "there are %d commands", w->count);
	if (!w->commands || !w->maxprocs || !w->info)
		return REFUSE(MPI_ERR_ARG, "an array of the commands is NULL");
	for (int i = 0; i < w->count; i++) {
		if (!w->commands[i])
			return REFUSE(MPI_ERR_ARG, "a command is NULL");
		if (w->maxprocs[i] < 0)
			return REFUSE(MPI_ERR_ARG, "maxprocs is %d", w->maxprocs[i]);
		TRY(hints_check(w->info[i]));
	}
	return MPI_SUCCESS;
}

/* The values of the hints that a command takes. */
struct hints {
	char wdir[MPI_MAX_INFO_VAL + 1], path[MPI_MAX_INFO_VAL + 1], env[MPI_MAX_INFO_VAL + 1];
};

static struct core_command describe(const struct wanted *w, int i, struct hints *h)
{
	hints_get(w->info[i], "wdir", h->wdir, sizeof h->wdir);
	hints_get(w->info[i], "path", h->path, sizeof h->path);
	hints_get(w->info[i], "env", h->env, sizeof h->env);
	struct core_command command = {.count = w->maxprocs[i], .program = w->commands[i], .dir = h->wdir, .path = h->path, .env = h->env};
	command.argv = w->argv ? w->argv[i] : NULL;
	while (command.argv && command.argv[command.argc])
		command.argc++;
	return command;
}

/* A root with bad arguments still takes part, with no command, so that the others fail too. */
static int spawn(const struct wanted *w, int root, struct comm *c, MPI_Comm *intercomm, int *errcodes)
{
	TRY(comm_check_intra(c));
	TRY(NOT_NULL(intercomm));
	*intercomm = MPI_COMM_NULL;
	if (root < 0 || root >= c->size)
		return REFUSE(MPI_ERR_ROOT, "the root is %d, and there are %d ranks", root, c->size);
	int refusal = c->rank == root ? check_wanted(w) : MPI_SUCCESS;
	int count = c->rank == root && refusal == MPI_SUCCESS ? w->count : 0;
	struct core_command *commands = allocate(count, sizeof *commands);
	struct hints *hints = allocate(count, sizeof *hints);
	long long children = 0;
	for (int i = 0; i < count; i++) {
		commands[i] = describe(w, i, &hints[i]);
		children += w->maxprocs[i];
	}
	struct core_comm made = {0};
	int error = core_comm_spawn(c->id, root, commands, count, &made);
	free(commands);
	free(hints);
	TRY(refusal);
	int code = from_core(error);
	if (code == MPI_SUCCESS)
		children = comm_give(&made, c, intercomm)->peers;
	for (long long i = 0; errcodes && i < children; i++)
		errcodes[i] = code;
	return code;
}

int PMPI_Comm_spawn(const char *command, char *argv[], int maxprocs, MPI_Info info, int root, MPI_Comm comm, MPI_Comm *intercomm, int errcodes[])
{
	COMM(c, comm);
	struct wanted one = {1, &(char *){(char *)command}, &argv, &maxprocs, &info};
	return RAISE(c, spawn(&one, root, c, intercomm, errcodes));
}

int PMPI_Comm_spawn_multiple(int count, char *commands[], char **argv[], const int maxprocs[], const MPI_Info info[], int root, MPI_Comm comm,
                             MPI_Comm *intercomm, int errcodes[])
{
	COMM(c, comm);
	struct wanted several = {count, commands, argv, maxprocs, info};
	return RAISE(c, spawn(&several, root, c, intercomm, errcodes));
}

int PMPI_Comm_disconnect(MPI_Comm *comm)
{
	CHECK(NULL, NOT_NULL(comm));
	COMM(c, *comm);
	CHECK(c, comm_begin_free(c));
	if (c->id)
		core_comm_disconnect(c->id);
	*comm = MPI_COMM_NULL;
	drop(c);
	return MPI_SUCCESS;
}
