// What the files share. One lock guards everything but the memory that a running piece of work touches.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define API __attribute__((visibility("default"))) int
typedef uint64_t u64;

enum { INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NOT_FOUND = 500, NOT_READY = 600, ILLEGAL_ADDRESS = 700, MISALIGNED = 716 };
enum { READ = 1, READ_WRITE = 3 };

// Those up to MAPPING are ranges of addresses.
enum kind { ALLOCATION, PINNED, MAPPING, RESERVATION, MEMORY, STREAM, EVENT, MODULE, FUNCTION };

struct object {
	struct object *next;
	enum kind kind;
	u64 id, size;    // the id of a range is its address
	char *bytes;     // of a range, where the host can touch them
	int access, uses;
	int fd, exports; // of MEMORY
	void *body;      // the stream of a STREAM or an EVENT, or the kernel of a FUNCTION
	u64 of;          // the module of a FUNCTION, or how much of its stream an EVENT waits for
};

// Work is queued on a stream. run is called without the lock, and returns the device's fault or zero.
struct work {
	struct work *next;
	int (*run)(struct work *);
	struct object *held[8]; // ranges that must last until it has ended
	char *to, *from;
	u64 width, rows, to_pitch, from_pitch, value;
	struct kernel *kernel;
	u64 arguments[8], blocks, threads;
};

extern pthread_mutex_t lock;
extern int fault;

_Noreturn void broken(const char *call, const char *format, ...) __attribute__((format(printf, 2, 3)));
#define RULE(holds, ...) ((holds) ? (void)0 : broken(__func__, __VA_ARGS__))

// A call begins with one of these, and holds the lock until it returns.
int enter(const char *call, bool needs_context);
void leave(int *);
#define ENTER(needs_context) __attribute__((cleanup(leave))) int entered = enter(__func__, needs_context)
#define IN_CONTEXT ENTER(true); if (fault) return fault

extern struct object *objects;
struct object *create(enum kind kind, u64 address, u64 size);
struct object *find(const char *call, enum kind kind, u64 id);
#define FIND(kind, id) find(__func__, kind, id)
struct object *around(enum kind kind, u64 address);
struct object *range_at(u64 address);
void destroy(const char *call, struct object *o);
void check_leaks(const char *call);

void hold(struct work *w, struct object *range);
int submit(const char *call, u64 stream, struct work w, bool wait);
void drain(void);
