/* Loading the Go core, and fitting its runtime into the program's process. */
#include "front.h"
#include "signals.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <unistd.h>

#define CALL(result, name, parameters) result(*name) parameters;
#include "calls.def"
#undef CALL

/* The core lies beside the front, wherever a link to the front was found. */
static char core_path[PATH_MAX + 32];

/* It runs at load, because the path may be relative to a directory that the program leaves. */
__attribute__((constructor)) static void find_core(void)
{
	Dl_info front;
	char path[PATH_MAX];
	if (dladdr(core_path, &front) && realpath(front.dli_fname, path))
		snprintf(core_path, sizeof core_path, "%s/libmuster-core.so", dirname(path));
}

static int open_core(void)
{
	void *core = dlopen(core_path, RTLD_NOW | RTLD_LOCAL);
	if (!core) {
		const char *why = dlerror();
		bool tls = strstr(why, "static TLS") != NULL;
		return REFUSE(MPI_ERR_OTHER, "%s%s", why, tls ? ": run with GLIBC_TUNABLES=glibc.rtld.optional_static_tls=65536" : "");
	}
#define CALL(result, name, parameters) \
	if (!(name = dlsym(core, #name))) \
		return REFUSE(MPI_ERR_OTHER, "%s is from another build of Muster: it lacks %s", core_path, #name);
#include "calls.def"
#undef CALL
	int count = 0;
	while (environ && environ[count])
		count++;
	core_settle(environ, count);
	return MPI_SUCCESS;
}

/* What a rank has printed must not die with it. glibc needs a new buffer for this if the stream has been used. */
static void buffer_lines(void)
{
	static char buffer[BUFSIZ];
	bool unbuffered = __fbufsize(stdout) == 1;
	if (!unbuffered && !__flbf(stdout))
		setvbuf(stdout, buffer, _IOLBF, sizeof buffer);
}

static void refuse_in_child(void)
{
	fputs("muster: a child that a rank has forked cannot communicate\n", stderr);
	_exit(1);
}

static int finalize_in_child(void) { return CORE_OK; }
static void free_in_child(int comm) { (void)comm; }
static void free_type_in_child(uintptr_t type) { (void)type; }
static void set_fatal_in_child(int comm, bool fatal) { (void)comm, (void)fatal; }

/* The child has none of the runtime's threads, and shares the rank's links. It may still run the program's exit handlers. */
static void shut_out_child(void)
{
#define CALL(result, name, parameters) name = (result(*) parameters)refuse_in_child;
#include "calls.def"
#undef CALL
	core_finalize = finalize_in_child;
	core_comm_free = core_win_linger = free_in_child;
	core_type_free = free_type_in_child;
	core_comm_set_fatal = set_fatal_in_child;
}

int load_core(void)
{
	static bool tried;
	if (tried)
		return REFUSE(MPI_ERR_OTHER, "this process has tried to join its job before");
	tried = true;
	/* The runtime's threads inherit this mask, which leaves the process's signals to the program's threads. The first call
	 * of the core unblocks a few on the calling thread. */
	sigset_t all, mask;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &mask);
	signals_prepare();
	int code = open_core();
	pthread_sigmask(SIG_SETMASK, &all, NULL);
	signals_take_over();
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
	buffer_lines();
	pthread_atfork(NULL, NULL, shut_out_child);
	return code;
}
