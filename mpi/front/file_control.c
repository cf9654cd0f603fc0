/* A file's size, hints and modes. */
#include "front.h"
#include "file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

int file_check_writable(const struct file *f)
{
	return f->amode & MPI_MODE_RDONLY ? REFUSE(MPI_ERR_READ_ONLY, "%s was opened with MPI_MODE_RDONLY", f->name) : MPI_SUCCESS;
}

int file_check_random(const struct file *f)
{
	return f->amode & MPI_MODE_SEQUENTIAL ? REFUSE(MPI_ERR_UNSUPPORTED_OPERATION, "%s was opened with MPI_MODE_SEQUENTIAL", f->name) : MPI_SUCCESS;
}

int file_size(const struct file *f, int64_t *size)
{
	struct stat s;
	if (fstat(f->descriptor, &s) != 0)
		return file_refuse_errno(f->name, errno);
	*size = s.st_size;
	return MPI_SUCCESS;
}

int PMPI_File_get_size(MPI_File fh, MPI_Offset *size)
{
	FILE_OF(f, fh);
	int64_t bytes;
	CHECK(&f->comm, NOT_NULL(size));
	CHECK(&f->comm, file_size(f, &bytes));
	*size = bytes;
	return MPI_SUCCESS;
}

/* These return an errno. */
typedef int resizing(int descriptor, int64_t size);
static int set_length(int descriptor, int64_t size) { return ftruncate(descriptor, size) == 0 ? 0 : errno; }
static int reserve(int descriptor, int64_t size) { return size > 0 ? posix_fallocate(descriptor, 0, size) : 0; }

static int resize(struct file *f, resizing *change, MPI_Offset size)
{
	int code = size >= 0 ? file_check_writable(f) : REFUSE(MPI_ERR_ARG, "the size is %lld", (long long)size);
	TRY(file_meet(f, code ? code : file_check_random(f), size, "size"));
	int number = 0;
	if (f->comm.rank == 0) {
		f->dirty = true;
		while ((number = change(f->descriptor, size)) == EINTR)
			;
	}
	return file_vote(f, number ? file_refuse_errno(f->name, number) : MPI_SUCCESS, NULL, 0);
}

int PMPI_File_set_size(MPI_File fh, MPI_Offset size)
{
	FILE_OF(f, fh);
	return RAISE(&f->comm, resize(f, set_length, size));
}

int PMPI_File_preallocate(MPI_File fh, MPI_Offset size)
{
	FILE_OF(f, fh);
	return RAISE(&f->comm, resize(f, reserve, size));
}

int file_flush(struct file *f)
{
	bool dirty = atomic_exchange(&f->dirty, false);
	while (dirty && !f->lost && fsync(f->descriptor) != 0 && errno != EINVAL) /* which a device such as /dev/null gives */
		f->lost = errno == EINTR ? 0 : errno;
	return f->lost ? file_refuse_errno(f->name, f->lost) : MPI_SUCCESS;
}

int PMPI_File_sync(MPI_File fh)
{
	FILE_OF(f, fh);
	file_drain(f);
	return RAISE(&f->comm, file_vote(f, file_flush(f), NULL, 0));
}

int PMPI_File_set_atomicity(MPI_File fh, int flag)
{
	FILE_OF(f, fh);
	CHECK(&f->comm, file_meet(f, MPI_SUCCESS, flag != 0, "flag"));
	f->atomic = flag;
	return MPI_SUCCESS;
}

int PMPI_File_get_atomicity(MPI_File fh, int *flag)
{
	FILE_OF(f, fh);
	CHECK(&f->comm, NOT_NULL(flag));
	*flag = f->atomic;
	return MPI_SUCCESS;
}

int PMPI_File_get_amode(MPI_File fh, int *amode)
{
	FILE_OF(f, fh);
	CHECK(&f->comm, NOT_NULL(amode));
	*amode = f->amode;
	return MPI_SUCCESS;
}

int PMPI_File_get_group(MPI_File fh, MPI_Group *group)
{
	FILE_OF(f, fh);
	CHECK(&f->comm, NOT_NULL(group));
	*group = group_new(f->comm.group->members, f->comm.size)->object.handle;
	return MPI_SUCCESS;
}

/* A hint that is no positive number is ignored. */
static void take_number(MPI_Info hints, const char *key, int most, int *number)
{
	char text[32], *end = text;
	long long value = hints_get(hints, key, text, sizeof text) ? strtoll(text, &end, 10) : 0;
	if (value > 0 && *end == '\0')
		*number = least(value, most);
}

void file_take_hints(struct file *f, MPI_Info hints)
{
	char text[16];
	if (hints_get(hints, "collective_buffering", text, sizeof text))
		f->aggregates = strcmp(text, "false") != 0;
	if (hints_get(hints, "romio_cb_write", text, sizeof text))
		f->aggregates = strcmp(text, "disable") != 0;
	take_number(hints, "cb_nodes", f->comm.size, &f->aggregators);
	take_number(hints, "cb_buffer_size", INT_MAX, &f->window);
}

int PMPI_File_set_info(MPI_File fh, MPI_Info info)
{
	FILE_OF(f, fh);
	file_drain(f);
	CHECK(&f->comm, file_vote(f, hints_check(info), NULL, 0));
	file_take_hints(f, info);
	return MPI_SUCCESS;
}

int PMPI_File_get_info(MPI_File fh, MPI_Info *info_used)
{
	FILE_OF(f, fh);
	CHECK(&f->comm, NOT_NULL(info_used));
	struct info *info = info_new(info_used);
	info_put(info, "filename", f->name);
	info_put(info, "collective_buffering", f->aggregates ? "true" : "false");
	info_put_number(info, "cb_nodes", f->aggregators);
	info_put_number(info, "cb_buffer_size", f->window);
	return MPI_SUCCESS;
}
