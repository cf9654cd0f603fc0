// The one device, its primary context, and each thread's stack of contexts.
#include "standin.h"
#include <stdarg.h>

pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
int fault; // lasts as long as the process

static const u64 primary = 1ull << 59;
static bool initialized;
static int retained;
static _Thread_local int depth;

void broken(const char *call, const char *format, ...) {
	char text[256];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(text, sizeof text, format, arguments);
	va_end(arguments);
	fprintf(stderr, "libcuda stand-in: %s: %s\n", call, text);
	// A test that expects this process to die would not notice.
	FILE *log = fopen(getenv("MUSTER_TEST_CUDA_LOG") ?: "", "a");
	if (log) fprintf(log, "%s: %s\n", call, text), fclose(log);
	abort();
}

int enter(const char *call, bool needs_context) {
	pthread_mutex_lock(&lock);
	if (!initialized) broken(call, "cuInit has not been called");
	if (needs_context && !(depth && retained)) broken(call, "no context is current on this thread");
	return 0;
}

void leave(int *) { pthread_mutex_unlock(&lock); }

#define ON_DEVICE(device) ENTER(false); RULE(device == 0, "there is no device %d", device)
#define OF_CONTEXT(context) ENTER(false); RULE(context == primary && retained, "%#lx is no live context", context)

API cuInit(unsigned flags) {
	RULE(flags == 0, "the flags must be zero");
	initialized = true;
	return 0;
}

API cuGetErrorString(int error, const char **text) {
	*text = error == ILLEGAL_ADDRESS ? "illegal memory access" : "refused by the stand-in";
	return 0;
}

API cuDeviceGetCount(int *count) { ENTER(false); *count = 1; return 0; }
API cuDeviceGet(int *device, int ordinal) { ON_DEVICE(ordinal); *device = 0; return 0; }
API cuDeviceGetName(char *name, int size, int device) { ON_DEVICE(device); snprintf(name, size, "stand-in"); return 0; }

API cuDeviceGetAttribute(int *value, int attribute, int device) {
	enum { VIRTUAL_MEMORY = 102, DESCRIPTORS = 103 };
	ON_DEVICE(device);
	RULE(attribute == VIRTUAL_MEMORY || attribute == DESCRIPTORS, "attribute %d is not modelled", attribute);
	*value = 1;
	return 0;
}

API cuDevicePrimaryCtxRetain(u64 *context, int device) { ON_DEVICE(device); retained++; *context = primary; return 0; }

API cuDevicePrimaryCtxRelease_v2(int device) {
	ON_DEVICE(device);
	RULE(retained > 0, "the context is not retained");
	if (--retained == 0) check_leaks(__func__);
	return 0;
}

API cuCtxPushCurrent_v2(u64 context) { OF_CONTEXT(context); depth++; return 0; }
API cuCtxSetCurrent(u64 context) { OF_CONTEXT(context); depth = depth ?: 1; return 0; }
API cuCtxSynchronize(void) { IN_CONTEXT; drain(); return fault; }

API cuCtxPopCurrent_v2(u64 *context) {
	ENTER(true);
	depth--;
	if (context) *context = primary;
	return 0;
}
