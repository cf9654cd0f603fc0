/* As a library, this takes a little static TLS. As a program, it loads copies of that library before MPI_Init, until
 * there is no room or it has as many as its second argument. */
#ifdef LIBRARY
__attribute__((tls_model("initial-exec"))) _Thread_local long word;
long *use(void) { return &word; }
#else
#include <dlfcn.h>
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

int main(int argc, char **argv)
{
	int library = open(argv[1], O_RDONLY), loaded = 0;
	for (char path[32]; loaded < atoi(argv[2]); loaded++) {
		int copy = memfd_create("copy", 0);
		sendfile(copy, library, &(off_t){0}, 1 << 20);
		sprintf(path, "/proc/self/fd/%d", copy);
		if (!dlopen(path, RTLD_NOW))
			break;
	}
	printf("loaded %d\n", loaded);
	return MPI_Init(&argc, &argv) || MPI_Finalize();
}
#endif
