/* The calls that read and write. Each is one of three forms of an access, at one of four kinds of place. */
#include "front.h"
#include "file.h"

enum place { AT, INDIVIDUAL, SHARED, ORDERED };
enum { READS = 0, WRITES = 1, ALL = 2 };

/* The arguments of a call. */
struct call {
	const char *name;
	MPI_File file;
	int what;
	enum place place;
	MPI_Offset offset;
	const void *address;
	int count;
	MPI_Datatype type;
};

#define CALL_OF(what, place, offset) (&(struct call){__func__ + 1, fh, what, place, offset, buf, count, datatype})

static int describe(struct access *a, const struct call *call)
{
	struct file *f = a->file;
	if (a->writes)
		TRY(file_check_writable(f));
	else if (f->amode & MPI_MODE_WRONLY)
		return REFUSE(MPI_ERR_ACCESS, "%s was opened with MPI_MODE_WRONLY", f->name);
	if (call->place == AT || call->place == INDIVIDUAL)
		TRY(file_check_random(f));
	TRY(access_encode(a));
	if (a->data.bytes % f->view.unit != 0)
		return REFUSE(MPI_ERR_TYPE, "%lld bytes are no whole number of etypes of %lld", (long long)a->data.bytes, (long long)f->view.unit);
	if (a->writes && a->data.bytes > 0 && f->view.tiling.size == 0)
		return REFUSE(MPI_ERR_IO, "%s: the view has no room for data", f->name);
	return MPI_SUCCESS;
}

/* Returns where the individual pointer was. */
static int64_t move_pointer(struct file *f, int64_t bytes)
{
	lock();
	int64_t position = f->pointer;
	f->pointer = least(position + bytes, FILE_LIMIT);
	unlock();
	return position;
}

/* Sets the position, unless code is an error. A pointer moves on by all that was asked for. */
static int locate(struct access *a, const struct call *call, int code)
{
	struct file *f = a->file;
	if (call->place == ORDERED)
		return file_take_ordered(f, code, a->data.bytes, &a->position);
	TRY(code);
	if (call->place == SHARED)
		return file_take_shared(f, a->data.bytes, &a->position);
	if (call->place == AT)
		return view_position(&f->view, call->offset, &a->position);
	a->position = move_pointer(f, a->data.bytes);
	return MPI_SUCCESS;
}

static int check_reach(const struct access *a)
{
	const struct tiling *t = &a->file->view.tiling;
	if (a->data.bytes == 0 || t->size == 0)
		return MPI_SUCCESS;
	if (a->position < 0 || a->position >= FILE_LIMIT - a->data.bytes || tiling_offset(t, a->position + a->data.bytes - 1) >= FILE_LIMIT)
		return REFUSE(MPI_ERR_ARG, "%s: the access reaches beyond any file", a->file->name);
	return MPI_SUCCESS;
}

/* Leaves any error in a->code, starting with the caller's. Returns whether the access has been given a position. */
static bool prepare(struct access *a, struct file *f, const struct call *call, int code)
{
	*a = (struct access){.file = f, .writes = call->what & WRITES, .collective = call->what & ALL, .address = (void *)call->address, .count = call->count};
	a->type = hold(datatype_of(call->type));
	code = locate(a, call, code ? code : describe(a, call));
	a->code = code ? code : check_reach(a);
	a->cause = file_cause;
	return code == MPI_SUCCESS;
}

static void release(struct access *a)
{
	free(a->converted);
	drop(a->type);
}

/* code is the caller's own error, if it has one. */
static int run(struct file *f, const struct call *call, int code, int64_t *bytes)
{
	struct access a;
	if (call->what & ALL)
		worker_drain(&f->collective);
	bool located = prepare(&a, f, call, code);
	if (a.collective || a.code == MPI_SUCCESS)
		access_perform(&a);
	code = a.code ? a.code : access_decode(&a);
	if (code != MPI_SUCCESS && located && call->place == INDIVIDUAL)
		move_pointer(f, a.position - least(a.position + a.data.bytes, FILE_LIMIT));
	release(&a);
	*bytes = code ? 0 : a.bytes;
	return code;
}

/* Declares the file of a call, or returns. */
#define FILE_OF_CALL(f, call_name, handle) \
	struct file *f; \
	TRY(raise_any(&no_file, call_name, file_of(handle, &f)))

static int block(const struct call *call, MPI_Status *status)
{
	FILE_OF_CALL(f, call->name, call->file);
	int64_t bytes;
	int code = run(f, call, MPI_SUCCESS, &bytes);
	status_set(status, MPI_ANY_SOURCE, MPI_ANY_TAG, bytes);
	return raise_any(&f->comm, call->name, code);
}

/* A split collective may synchronize as it begins, so all its work is done then. One that fails has not begun. */
static int begin_split(const struct call *call)
{
	FILE_OF_CALL(f, call->name, call->file);
	int64_t bytes;
	int code = run(f, call, f->split ? REFUSE(MPI_ERR_IO, "%s: %s has not been ended", f->name, f->split) : MPI_SUCCESS, &bytes);
	if (code == MPI_SUCCESS) {
		f->split = call->name;
		f->split_bytes = bytes;
	}
	return raise_any(&f->comm, call->name, code);
}

static int end_split(const char *function, MPI_File fh, const void *buf, MPI_Status *status)
{
	(void)buf;
	const char *name = function + 1;
	FILE_OF_CALL(f, name, fh);
	if (!f->split || strncmp(f->split, name, strlen(name) - strlen("end")) != 0)
		return raise_any(&f->comm, name, REFUSE(MPI_ERR_IO, "%s: no such split collective has begun", f->name));
	f->split = NULL;
	status_set(status, MPI_ANY_SOURCE, MPI_ANY_TAG, f->split_bytes);
	return MPI_SUCCESS;
}

static int finish(struct request *r, int code)
{
	struct access *a = r->state;
	TRY(code);
	if (a->code == MPI_SUCCESS)
		return access_decode(a);
	file_cause = a->cause;
	file_note_cause(a->file->name, a->code);
	return a->code;
}

/* It is too late, which MPI allows. */
static int cancel(struct request *r) { return (void)r, MPI_SUCCESS; }

static void destroy(struct request *r)
{
	release(r->state);
	free(r->state);
}

static void start(struct request *r, struct access *a)
{
	enum { BRIEF = 16 << 10 }; /* so many bytes move sooner than a thread starts */
	a->request = r;
	r->receives = true; /* so its status has a count */
	request_begun(r);
	if (!a->collective && !a->file->atomic && a->data.bytes <= BRIEF) {
		access_perform(a);
		r->core = (struct core_request){.done = true, .bytes = a->bytes};
	} else {
		core_file_begin(&r->core, &a->bytes);
		worker_add(a->collective ? &a->file->collective : &a->file->independent, a);
	}
}

static int begin(const struct call *call, MPI_Request *request)
{
	static const struct request_class class = {.finish = finish, .cancel = cancel, .destroy = destroy};
	FILE_OF_CALL(f, call->name, call->file);
	struct request *r = request_new(&f->comm, &class);
	struct access *a = r->state = allocate(1, sizeof *a);
	prepare(a, f, call, NOT_NULL(request));
	int code = a->code;
	if (request)
		*request = code ? MPI_REQUEST_NULL : r->object.handle;
	if (code != MPI_SUCCESS && !a->collective) {
		request_delete(r);
		return raise_any(&f->comm, call->name, code);
	}
	start(r, a);
	if (code != MPI_SUCCESS)
		request_abandon(r); /* it goes on, to tell the other ranks */
	return raise_any(&f->comm, call->name, code);
}

int PMPI_File_read_at(MPI_File fh, MPI_Offset offset, void *buf, int count, MPI_Datatype datatype, MPI_Status *status)
{
	return block(CALL_OF(READS, AT, offset), status);
}

int PMPI_File_iread_at(MPI_File fh, MPI_Offset offset, void *buf, int count, MPI_Datatype datatype, MPI_Request *request)
{
	return begin(CALL_OF(READS, AT, offset), request);
}

int PMPI_File_read_at_all(MPI_File fh, MPI_Offset offset, void *buf, int count, MPI_Datatype datatype, MPI_Status *status)
{
	return block(CALL_OF(READS | ALL, AT, offset), status);
}

int PMPI_File_iread_at_all(MPI_File fh, MPI_Offset offset, void *buf, int count, MPI_Datatype datatype, MPI_Request *request)
{
	return begin(CALL_OF(READS | ALL, AT, offset), request);
}

int PMPI_File_read_at_all_begin(MPI_File fh, MPI_Offset offset, void *buf, int count, MPI_Datatype datatype)
{
	return begin_split(CALL_OF(READS | ALL, AT, offset));
}

int PMPI_File_read_at_all_end(MPI_File fh, void *buf, MPI_Status *status) { return end_split(__func__, fh, buf, status); }

int PMPI_File_read(MPI_File fh, void *buf, int count, MPI_Datatype datatype, MPI_Status *status)
{
	return block(CALL_OF(READS, INDIVIDUAL, 0), status);
}

int PMPI_File_iread(MPI_File fh, void *buf, int count, MPI_Datatype datatype, MPI_Request *request)
{
	return begin(CALL_OF(READS, INDIVIDUAL, 0), request);
}

int PMPI_File_read_all(MPI_File fh, void *buf, int count, MPI_Datatype datatype, MPI_Status *status)
{
	return block(CALL_OF(READS | ALL, INDIVIDUAL, 0), status);
}

int PMPI_File_iread_all(MPI_File fh, void *buf, int count, MPI_Datatype datatype, MPI_Request *request)
{
	return begin(CALL_OF(READS | ALL, INDIVIDUAL, 0), request);
}

int PMPI_File_read_all_begin(MPI_File fh, void *buf, int count, MPI_Datatype datatype)
{
	return begin_split(CALL_OF(READS | ALL, INDIVIDUAL, 0));
}

int PMPI_File_read_all_end(MPI_File fh, void *buf, MPI_Status *status) { return end_split(__func__, fh, buf, status); }

int PMPI_File_read_shared(MPI_File fh, void *buf, int count, MPI_Datatype datatype, MPI_Status *status)
{
	return block(CALL_OF(READS, SHARED, 0), status);
}

int PMPI_File_iread_shared(MPI_File fh, void *buf, int count, MPI_Datatype datatype, MPI_Request *request)
{
	return begin(CALL_OF(READS, SHARED, 0), request);
}

int PMPI_File_read_ordered(MPI_File fh, void *buf, int count, MPI_Datatype datatype, MPI_Status *status)
{
	return block(CALL_OF(READS | ALL, ORDERED, 0), status);
}

int PMPI_File_read_ordered_begin(MPI_File fh, void *buf, int count, MPI_Datatype datatype)
{
	return begin_split(CALL_OF(READS | ALL, ORDERED, 0));
}

int PMPI_File_read_ordered_end(MPI_File fh, void *buf, MPI_Status *status) { return end_split(__func__, fh, buf, status); }

int PMPI_File_write_at(MPI_File fh, MPI_Offset offset, const void *buf, int count, MPI_Datatype datatype, MPI_Status *status)
{
	return block(CALL_OF(WRITES, AT, offset), status);
}

int PMPI_File_iwrite_at(MPI_File fh, MPI_Offset offset, const void *buf, int count, MPI_Datatype datatype, MPI_Request *request)
{
	return begin(CALL_OF(WRITES, AT, offset), request);
}

int PMPI_File_write_at_all(MPI_File fh, MPI_Offset offset, const void *buf, int count, MPI_Datatype datatype, MPI_Status *status)
{
	return block(CALL_OF(WRITES | ALL, AT, offset), status);
}

int PMPI_File_iwrite_at_all(MPI_File fh, MPI_Offset offset, const void *buf, int count, MPI_Datatype datatype, MPI_Request *request)
{
	return begin(CALL_OF(WRITES | ALL, AT, offset), request);
}

int PMPI_File_write_at_all_begin(MPI_File fh, MPI_Offset offset, const void *buf, int count, MPI_Datatype datatype)
{
	return begin_split(CALL_OF(WRITES | ALL, AT, offset));
}

int PMPI_File_write_at_all_end(MPI_File fh, const void *buf, MPI_Status *status) { return end_split(__func__, fh, buf, status); }

int PMPI_File_write(MPI_File fh, const void *buf, int count, MPI_Datatype datatype, MPI_Status *status)
{
	return block(CALL_OF(WRITES, INDIVIDUAL, 0), status);
}

int PMPI_File_iwrite(MPI_File fh, const void *buf, int count, MPI_Datatype datatype, MPI_Request *request)
{
	return begin(CALL_OF(WRITES, INDIVIDUAL, 0), request);
}

int PMPI_File_write_all(MPI_File fh, const void *buf, int count, MPI_Datatype datatype, MPI_Status *status)
{
	return block(CALL_OF(WRITES | ALL, INDIVIDUAL, 0), status);
}

int PMPI_File_iwrite_all(MPI_File fh, const void *buf, int count, MPI_Datatype datatype, MPI_Request *request)
{
	return begin(CALL_OF(WRITES | ALL, INDIVIDUAL, 0), request);
}

int PMPI_File_write_all_begin(MPI_File fh, const void *buf, int count, MPI_Datatype datatype)
{
	return begin_split(CALL_OF(WRITES | ALL, INDIVIDUAL, 0));
}

int PMPI_File_write_all_end(MPI_File fh, const void *buf, MPI_Status *status) { return end_split(__func__, fh, buf, status); }

int PMPI_File_write_shared(MPI_File fh, const void *buf, int count, MPI_Datatype datatype, MPI_Status *status)
{
	return block(CALL_OF(WRITES, SHARED, 0), status);
}

int PMPI_File_iwrite_shared(MPI_File fh, const void *buf, int count, MPI_Datatype datatype, MPI_Request *request)
{
	return begin(CALL_OF(WRITES, SHARED, 0), request);
}

int PMPI_File_write_ordered(MPI_File fh, const void *buf, int count, MPI_Datatype datatype, MPI_Status *status)
{
	return block(CALL_OF(WRITES | ALL, ORDERED, 0), status);
}

int PMPI_File_write_ordered_begin(MPI_File fh, const void *buf, int count, MPI_Datatype datatype)
{
	return begin_split(CALL_OF(WRITES | ALL, ORDERED, 0));
}

int PMPI_File_write_ordered_end(MPI_File fh, const void *buf, MPI_Status *status) { return end_split(__func__, fh, buf, status); }
