/* Spawning, whose arrays of strings count only at the root. */
#include "binding.h"

static void free_list(char **list)
{
	for (char **item = list; item && *item; item++)
		free(*item);
	free(list);
}

/* Fortran's list ends with a blank string. Its strings begin every stride characters. */
static char **arguments_to_c(const char *first, int length, size_t stride)
{
	size_t count = 0;
	for (;; count++) {
		OWNED char *item = string_to_c(first + count * stride, length);
		if (!*item)
			break;
	}
	char **list = reserve(count + 1, sizeof *list);
	for (size_t i = 0; i < count; i++)
		list[i] = string_to_c(first + i * stride, length);
	return list;
}

/* argv has a row for each command. */
EXPORT void pmpi_comm_spawn_multiple_(int *count, char *commands, char *argv, int *maxprocs, MPI_Fint *info, int *root, MPI_Fint *comm,
				      MPI_Fint *intercomm, int *errcodes, MPI_Fint *ierror, int command_length, int argument_length)
{
	MPI_Comm c_comm = PMPI_Comm_f2c(*comm), made = MPI_COMM_NULL;
	int rank;
	*intercomm = PMPI_Comm_c2f(made);
	if (give_code(ierror, PMPI_Comm_rank(c_comm, &rank)) != MPI_SUCCESS)
		return;
	int n = rank == *root && *count > 0 ? *count : 0;
	bool no_arguments = argv == &mpi_fortran_argv_null_ || argv == &mpi_fortran_argvs_null_;
	ARRAY_OF(char *, c_commands, n, string_to_c(commands + (size_t)i * command_length, command_length));
	ARRAY_OF(char **, c_argv, n, no_arguments ? NULL : arguments_to_c(argv + (size_t)i * argument_length, argument_length, (size_t)n * argument_length));
	ARRAY_OF(MPI_Info, c_info, n, PMPI_Info_f2c(info[i]));
	if (errcodes == &mpi_fortran_errcodes_ignore_)
		errcodes = MPI_ERRCODES_IGNORE;
	give_code(ierror, PMPI_Comm_spawn_multiple(*count, c_commands, c_argv, maxprocs, c_info, *root, c_comm, &made, errcodes));
	*intercomm = PMPI_Comm_c2f(made);
	for (int i = 0; i < n; i++) {
		free(c_commands[i]);
		free_list(c_argv[i]);
	}
}

EXPORT void pmpi_comm_spawn_(char *command, char *argv, int *maxprocs, MPI_Fint *info, int *root, MPI_Fint *comm, MPI_Fint *intercomm, int *errcodes,
			     MPI_Fint *ierror, int command_length, int argument_length)
{
	pmpi_comm_spawn_multiple_(&(int){1}, command, argv, maxprocs, info, root, comm, intercomm, errcodes, ierror, command_length, argument_length);
}
