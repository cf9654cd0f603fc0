/* Loading the Go core. */
#include "front.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>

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

int load_core(void)
{
	void *core = dlopen(core_path, RTLD_NOW | RTLD_LOCAL);
	if (!core)
		return REFUSE(MPI_ERR_OTHER, "%s", dlerror());
#define CALL(result, name, parameters) \
	if (!(name = dlsym(core, #name))) \
		return REFUSE(MPI_ERR_OTHER, "%s is from another build of Muster: it lacks %s", core_path, #name);
#include "calls.def"
	return MPI_SUCCESS;
}
