/* Moving one rank's data between memory and the file. A write touches no byte but its own, so it needs no lock. */
#include "front.h"
#include "file.h"

#include <errno.h>
#include <unistd.h>

/* To read this much costs about as much as a system call. */
enum { SHORT_GAP = 16 << 10 };

int file_write_fully(struct file *f, const char *data, int64_t bytes, int64_t offset)
{
	int code = MPI_SUCCESS;
	for (int64_t done = 0; done < bytes && code == MPI_SUCCESS;) {
		ssize_t n = pwrite(f->descriptor, data + done, bytes - done, offset + done);
		if (n > 0)
			done += n;
		else if (n == 0 || errno != EINTR)
			code = file_refuse_errno(f->name, n == 0 ? ENOSPC : errno);
	}
	f->dirty = true;
	return code;
}

/* It is short only at the end of the file. */
static int read_fully(const struct file *f, char *data, int64_t bytes, int64_t offset, int64_t *done)
{
	for (*done = 0; *done < bytes;) {
		ssize_t n = pread(f->descriptor, data + *done, bytes - *done, offset + *done);
		if (n == 0)
			break;
		if (n > 0)
			*done += n;
		else if (errno != EINTR)
			return file_refuse_errno(f->name, errno);
	}
	return MPI_SUCCESS;
}

static int write_runs(struct file *f, struct cursor c, const char *data, int64_t *moved)
{
	for (; cursor_next(&c); data += c.length, *moved += c.length)
		TRY(file_write_fully(f, data, c.length, c.offset));
	return MPI_SUCCESS;
}

/* Counts the runs, from the one that c has given, which are worth reading at once with their gaps. */
static int count_close_runs(struct cursor c, int64_t *span)
{
	int64_t start = c.offset, end = c.offset + c.length;
	int runs = 1;
	for (; cursor_next(&c) && c.offset >= end && c.offset + c.length - end <= SHORT_GAP && c.offset + c.length - start <= STAGE_BYTES; runs++)
		end = c.offset + c.length;
	*span = end - start;
	return runs;
}

static int read_runs(const struct file *f, struct cursor c, char *data, int64_t *moved)
{
	int code = MPI_SUCCESS;
	for (int64_t span = 0, got = 0; code == MPI_SUCCESS && got == span && cursor_next(&c);) {
		int runs = count_close_runs(c, &span);
		char *sieve = runs > 1 ? allocate(span, 1) : NULL;
		int64_t start = c.offset;
		code = read_fully(f, sieve ? sieve : data, span, start, &got);
		do {
			int64_t length = least(c.length, start + got - c.offset);
			if (length <= 0)
				break;
			if (sieve)
				memcpy(data, sieve + (c.offset - start), length);
			data += length;
			*moved += length;
		} while (--runs > 0 && cursor_next(&c));
		free(sieve);
	}
	return code;
}

const char *access_pack(struct access *a, int64_t from, int64_t bytes, char *stage)
{
	if (!a->data.type)
		return (const char *)a->data.address + from;
	struct core_buffer flat = buffer_of_bytes(stage, bytes);
	core_file_copy(&a->data, from, &flat, false);
	return stage;
}

static int move_part(struct access *a, int64_t bytes, char *stage, int64_t *moved)
{
	int64_t from = *moved;
	struct cursor c = cursor_at(&a->file->view.tiling, a->position + from, bytes);
	if (a->writes)
		return write_runs(a->file, c, access_pack(a, from, bytes, stage), moved);
	int code = read_runs(a->file, c, stage ? stage : (char *)a->data.address + from, moved);
	struct core_buffer flat = buffer_of_bytes(stage, *moved - from);
	if (stage && flat.bytes > 0)
		core_file_copy(&a->data, from, &flat, true);
	return code;
}

static int move(struct access *a, int64_t *moved)
{
	int64_t total = a->data.bytes, step = a->data.type ? least(total, STAGE_BYTES) : total;
	char *stage = a->data.type ? allocate(step, 1) : NULL;
	int code = MPI_SUCCESS;
	for (int64_t from = 0; code == MPI_SUCCESS && from < total && from == *moved; from += step)
		code = move_part(a, least(step, total - from), stage, moved);
	free(stage);
	return code;
}

static int move_alone(struct access *a, int64_t *moved)
{
	struct file *f = a->file;
	if (a->data.bytes == 0 || f->view.tiling.size == 0)
		return MPI_SUCCESS;
	if (!f->atomic)
		return move(a, moved);
	TRY(from_core(core_file_lock(f->id, a->writes)));
	int code = move(a, moved), error = core_file_unlock(f->id);
	return code ? code : from_core(error);
}

/* The last vote follows every rank's writing, so success means that all the data is in the file. */
static int move_together(struct access *a, int64_t *moved)
{
	bool aggregated = false;
	int code = a->writes ? access_aggregate(a, &aggregated) : a->code;
	if (aggregated)
		*moved = a->data.bytes;
	else if (code == MPI_SUCCESS)
		code = move_alone(a, moved);
	return file_vote(a->file, code, NULL, 0);
}

void access_perform(struct access *a)
{
	int64_t moved = 0;
	file_cause = a->cause;
	a->code = a->collective ? move_together(a, &moved) : move_alone(a, &moved);
	a->cause = file_cause;
	if (a->code == MPI_SUCCESS)
		access_count(a, moved);
}
