// Memory. A device address is a page that the host cannot touch, and its bytes are elsewhere.
#include "standin.h"
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static const u64 capacity = 4ull << 30, granularity = 2 << 20, page = 4096;
enum { DESCRIPTOR = 1 };

struct location { int type, id; };
struct access { struct location location; int flags; };
struct properties {
	int type, handle_types;
	struct location location;
	void *windows_only;
	struct { unsigned char compression, rdma; unsigned short usage; unsigned char reserved[4]; } flags;
};

static bool is_device(struct location l) { return l.type == 1 && l.id == 0; }

static bool is_plain(const struct properties *p) {
	return p->type == 1 && (p->handle_types & ~DESCRIPTOR) == 0 && is_device(p->location) && !p->windows_only &&
		memcmp(&p->flags, &(u64){0}, sizeof p->flags) == 0;
}

static char *map(u64 size, int protection, int fd) {
	char *bytes = mmap(NULL, size, protection, fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);
	RULE(bytes != MAP_FAILED, "the host cannot map %lu bytes", size);
	return bytes;
}

// New memory is not promised to be zero.
static char *dirty(char *bytes) { return memset(bytes, 0xa5, page); }

// Addresses are never given back, so a stale one is always noticed. They are aligned no better than was asked.
static u64 reserve(u64 size, u64 alignment) {
	return ((u64)map(size + 2 * alignment, PROT_NONE, -1) + alignment - 1) / (2 * alignment) * 2 * alignment + alignment;
}

static int allocate(const char *call, enum kind kind, u64 *address, u64 size) {
	if (size == 0) broken(call, "the size is zero");
	if (size > capacity) return OUT_OF_MEMORY;
	char *bytes = dirty(map(size, PROT_READ | PROT_WRITE, -1));
	struct object *o = create(kind, kind == PINNED ? (u64)bytes : reserve(size, 256), size);
	o->bytes = bytes, o->access = READ_WRITE, *address = o->id;
	return 0;
}

static int release(const char *call, struct object *o) {
	char *bytes = o->bytes;
	u64 size = o->size;
	destroy(call, o);
	return munmap(bytes, size);
}

API cuMemAlloc_v2(u64 *address, size_t size) { IN_CONTEXT; return allocate(__func__, ALLOCATION, address, size); }
API cuMemFree_v2(u64 address) { IN_CONTEXT; drain(); return release(__func__, FIND(ALLOCATION, address)); }
API cuMemFreeHost(u64 address) { IN_CONTEXT; drain(); return release(__func__, FIND(PINNED, address)); }

API cuMemHostAlloc(u64 *address, size_t size, unsigned flags) {
	IN_CONTEXT;
	RULE(flags <= 7, "unknown flags %#x", flags);
	return allocate(__func__, PINNED, address, size);
}

API cuMemGetAllocationGranularity(size_t *size, const struct properties *p, int option) {
	ENTER(false);
	RULE(is_plain(p) && (option == 0 || option == 1), "bad properties or option");
	*size = granularity;
	return 0;
}

static u64 adopt(int fd, u64 size, int exports) {
	struct object *o = create(MEMORY, 0, size);
	o->fd = fd, o->exports = exports;
	return o->id;
}

API cuMemCreate(u64 *handle, size_t size, const struct properties *p, u64 flags) {
	IN_CONTEXT;
	RULE(is_plain(p) && flags == 0, "bad properties or flags");
	RULE(size > 0 && size % granularity == 0, "the size is no multiple of the granularity");
	if (size > capacity) return OUT_OF_MEMORY;
	int fd = memfd_create("device", MFD_CLOEXEC);
	RULE(ftruncate(fd, size) == 0, "the host has no room");
	munmap(dirty(map(page, PROT_WRITE, fd)), page);
	*handle = adopt(fd, size, p->handle_types);
	return 0;
}

API cuMemRelease(u64 handle) {
	ENTER(false);
	struct object *o = FIND(MEMORY, handle);
	close(o->fd);
	destroy(__func__, o);
	return 0;
}

API cuMemExportToShareableHandle(int *fd, u64 handle, int type, u64 flags) {
	IN_CONTEXT;
	struct object *o = FIND(MEMORY, handle);
	RULE(type == DESCRIPTOR && o->exports == type && flags == 0, "the memory was not created for such an export");
	return (*fd = fcntl(o->fd, F_DUPFD_CLOEXEC, 0)) < 0 ? OUT_OF_MEMORY : 0;
}

API cuMemImportFromShareableHandle(u64 *handle, intptr_t fd, int type) {
	IN_CONTEXT;
	struct stat file;
	RULE(type == DESCRIPTOR && fcntl(fd, F_GET_SEALS) >= 0 && fstat(fd, &file) == 0, "%ld is no exported descriptor", fd);
	*handle = adopt(fcntl(fd, F_DUPFD_CLOEXEC, 0), file.st_size, 0);
	return 0;
}

API cuMemAddressReserve(u64 *address, size_t size, size_t alignment, u64 hint, u64 flags) {
	ENTER(false);
	RULE(size > 0 && (size | hint) % page == 0 && !(alignment & (alignment - 1)) && !flags, "bad size, alignment or flags");
	*address = create(RESERVATION, reserve(size, alignment ?: page), size)->id;
	return 0;
}

API cuMemAddressFree(u64 address, size_t size) {
	ENTER(false);
	struct object *o = FIND(RESERVATION, address);
	RULE(size == o->size, "the size is not that of the reservation");
	RULE(!around(MAPPING, address), "the range is still mapped");
	destroy(__func__, o);
	return 0;
}

API cuMemMap(u64 address, size_t size, size_t offset, u64 handle, u64 flags) {
	IN_CONTEXT;
	struct object *memory = FIND(MEMORY, handle), *reservation = FIND(RESERVATION, address);
	RULE((address | size) % granularity == 0, "the address or size is no multiple of the granularity");
	RULE(!offset && !flags && size <= memory->size && size <= reservation->size, "bad offset, flags or size");
	RULE(!around(MAPPING, address), "the range is already mapped");
	create(MAPPING, address, size)->bytes = map(size, PROT_READ | PROT_WRITE, memory->fd);
	return 0;
}

API cuMemSetAccess(u64 address, size_t size, const struct access *a, size_t count) {
	IN_CONTEXT;
	struct object *o = FIND(MAPPING, address);
	RULE(size == o->size && count == 1 && is_device(a->location), "bad size or location");
	RULE(a->flags == 0 || a->flags == READ || a->flags == READ_WRITE, "unknown flags %#x", a->flags);
	o->access = a->flags;
	return 0;
}

// Unlike cuMemFree, it is not promised to wait for the work that uses the memory.
API cuMemUnmap(u64 address, size_t size) {
	ENTER(false);
	struct object *o = FIND(MAPPING, address);
	RULE(size == o->size, "the size is not that of the mapping");
	return fault ?: release(__func__, o);
}

// An address that is not CUDA's gives zeros, and no error.
API cuPointerGetAttributes(unsigned count, const int *attributes, void **values, u64 address) {
	enum { MEMORY_TYPE = 2, ORDINAL = 9, RANGE_START = 11, RANGE_SIZE = 12 };
	IN_CONTEXT;
	struct object *o = range_at(address);
	for (unsigned i = 0; i < count; i++) switch (attributes[i]) {
		case MEMORY_TYPE: *(unsigned *)values[i] = !o ? 0 : o->kind == PINNED ? 1 : 2; break;
		case ORDINAL: *(int *)values[i] = 0; break;
		case RANGE_START: *(u64 *)values[i] = o ? o->id : 0; break;
		case RANGE_SIZE: *(size_t *)values[i] = o ? o->size : 0; break;
		default: broken(__func__, "attribute %d is not modelled", attributes[i]);
	}
	return 0;
}
