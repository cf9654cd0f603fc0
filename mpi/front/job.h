/* This process's part in the job. */

enum stage { STAGE_NEW, STAGE_RUNNING, STAGE_FINALIZED };
extern _Atomic enum stage stage;
extern int thread_level;
extern pthread_t main_thread;

/* Loads the Go core, which starts its threads. */
int load_core(void);

/* Ends the job, and this process, with the status code. */
_Noreturn void abort_job(int code, const char *reason);
