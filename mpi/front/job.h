/* This process's part in the job. */

enum stage { STAGE_NEW, STAGE_RUNNING, STAGE_FINALIZED };
extern _Atomic enum stage stage;
extern int thread_level;
extern pthread_t main_thread;

/* Loads the Go core, which starts its threads. */
int load_core(void);

/* A session joins the job, unless the process is in it already. */
int job_open_session(void);
void job_close_session(void);

/* Keeps the intercommunicator to the processes that spawned this one, if any did, until the program frees it. */
struct comm;
void spawn_adopt_parent(const struct core_comm *made);
void spawn_forget(struct comm *freed);

/* Serves the windows that the program has not freed, until their other ranks leave too. */
void windows_linger(void);

/* The core has left the job. To the program's exit handlers, that is as if it had called MPI_Finalize. */
void job_note_left(void);

/* Ends the job, and every process of it, with the status code. */
_Noreturn void abort_job(int code, const char *reason);
/* Is what a fatal error does. */
_Noreturn void end_for_error(int code, const char *reason);
