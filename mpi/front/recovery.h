/* What the rest of the front needs of muster.h's loop. */

/* Is told of each error that is raised. It says that the epoch is interrupted, so that the error must not end the job. */
bool recovery_excuses(const char *call, const char *reason, int code);
/* Ends the job if the program is still in the loop. */
void recovery_check_finalize(void);

/* muster_run for a binding that keeps the program's communicator in a variable of another type. */
int recovery_run(MPI_Comm *comm, const void *variable);
/* Ends the job if code is an error. The functions of muster.h return none that a program could overlook. */
void recovery_require(const char *call, int code);
/* Begins one of the checkpoint's calls, unless the epoch is interrupted. */
bool recovery_enter(const char *call);
bool recovery_retiring(void);
