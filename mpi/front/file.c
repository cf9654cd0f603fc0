/* Opening, closing and deleting files. */
#include "front.h"
#include "file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* ROMIO lets a name begin with its file system. All of these are mounted, and so take POSIX's calls. */
static const char *without_prefix(const char *name)
{
	static const char *const prefixes[] = {"ufs:", "nfs:", "xfs:", "lustre:", "gpfs:", "panfs:", "pvfs2:", "beegfs:"};
	for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
		if (strncasecmp(name, prefixes[i], strlen(prefixes[i])) == 0)
			return name + strlen(prefixes[i]);
	return name;
}

static int check_name(const char *name) { return name && *without_prefix(name) ? MPI_SUCCESS : REFUSE(MPI_ERR_BAD_FILE, "the file's name is NULL or empty"); }

static int check_amode(int amode)
{
	enum {
		ACCESS = MPI_MODE_RDONLY | MPI_MODE_WRONLY | MPI_MODE_RDWR,
		CREATION = MPI_MODE_CREATE | MPI_MODE_EXCL,
		KNOWN = ACCESS | CREATION | MPI_MODE_DELETE_ON_CLOSE | MPI_MODE_UNIQUE_OPEN | MPI_MODE_SEQUENTIAL | MPI_MODE_APPEND
	};
	if (amode & ~KNOWN || __builtin_popcount(amode & ACCESS) != 1)
		return REFUSE(MPI_ERR_AMODE, "the mode %d has unknown bits, or not just one of MPI_MODE_RDONLY, MPI_MODE_WRONLY and MPI_MODE_RDWR", amode);
	if (amode & MPI_MODE_RDONLY && amode & CREATION)
		return REFUSE(MPI_ERR_AMODE, "a read-only file cannot be created");
	if (amode & MPI_MODE_RDWR && amode & MPI_MODE_SEQUENTIAL)
		return REFUSE(MPI_ERR_AMODE, "a sequential file cannot be both read and written");
	return MPI_SUCCESS;
}

static void destroy(void *object)
{
	struct file *f = object;
	view_free(&f->view);
	drop(f->comm.group);
	drop(f->comm.errhandler);
	free(f->name);
	free(f->doomed);
	object_delete(KIND_FILE, object);
}

static struct file *file_new(const struct comm *c, int id, const char *name, int amode)
{
	struct file *f = object_new(KIND_FILE, sizeof *f, destroy);
	f->comm.rank = c->rank;
	f->comm.size = c->size;
	f->comm.group = hold(c->group);
	f->comm.errhandler = errhandler_hold(&no_file.errhandler);
	f->id = id;
	f->descriptor = -1;
	f->amode = amode;
	f->name = copy_text(name ? without_prefix(name) : "", SIZE_MAX);
	f->aggregates = true;
	f->aggregators = c->size;
	f->window = STAGE_BYTES;
	view_open(&f->view);
	return f;
}

static int open_patiently(const char *name, int flags, mode_t permissions)
{
	int descriptor;
	while ((descriptor = open(name, flags | O_CLOEXEC, permissions)) < 0 && errno == EINTR)
		;
	return descriptor;
}

/* The program may change its directory before it closes the file. */
static int doom(struct file *f)
{
	char *directory = *f->name == '/' ? NULL : getcwd(NULL, 0);
	if (*f->name != '/' && !directory)
		return file_refuse_errno(f->name, errno);
	f->doomed = allocate((directory ? strlen(directory) : 0) + strlen(f->name) + 2, 1);
	sprintf(f->doomed, "%s/%s", directory ? directory : "", f->name);
	free(directory);
	return MPI_SUCCESS;
}

/* Only rank 0 creates, so a rank that sees another file system gets an error, and not a file of its own. */
static int open_here(struct file *f, MPI_Info info, bool *created)
{
	int flags = f->amode & MPI_MODE_RDONLY ? O_RDONLY : f->amode & MPI_MODE_WRONLY ? O_WRONLY : O_RDWR;
	char hint[8];
	mode_t permissions = hints_get(info, "file_perm", hint, sizeof hint) && *hint && !hint[strspn(hint, "01234567")] ? strtol(hint, NULL, 8) : 0666;
	if (f->comm.rank == 0 && f->amode & MPI_MODE_CREATE) {
		flags |= O_CREAT;
		*created = (f->descriptor = open_patiently(f->name, flags | O_EXCL, permissions)) >= 0;
		if (!*created && f->amode & MPI_MODE_EXCL)
			return file_refuse_errno(f->name, errno);
	}
	struct stat s;
	/* Opening one would wait for its other end. */
	if (!*created && stat(f->name, &s) == 0 && S_ISFIFO(s.st_mode))
		return REFUSE(MPI_ERR_BAD_FILE, "%.400s is a pipe, which has no offsets", f->name);
	if ((!*created && (f->descriptor = open_patiently(f->name, flags, permissions)) < 0) || fstat(f->descriptor, &s) != 0)
		return file_refuse_errno(f->name, errno);
	if (S_ISDIR(s.st_mode))
		return file_refuse_errno(f->name, EISDIR);
	return f->amode & MPI_MODE_DELETE_ON_CLOSE ? doom(f) : MPI_SUCCESS;
}

static int open_everywhere(struct file *f, int code, MPI_Info info, bool *created)
{
	bool first = f->comm.rank == 0;
	TRY(file_vote_same(f, code, f->amode, "mode"));
	code = first ? open_here(f, info, created) : MPI_SUCCESS;
	if (code == MPI_SUCCESS && first && f->amode & MPI_MODE_APPEND)
		code = file_size(f, &f->pointer);
	TRY(file_vote(f, code, &f->pointer, 1));
	code = first ? MPI_SUCCESS : open_here(f, info, created);
	return f->pointer > 0 ? file_set_shared(f, code, f->pointer) : file_vote(f, code, NULL, 0);
}

/* Several ranks may try this, and a quicker one may have made a new file of that name since. */
static int unlink_own(const struct file *f, const char *path)
{
	struct stat own, named;
	if (fstat(f->descriptor, &own) != 0 || stat(path, &named) != 0 || own.st_dev != named.st_dev || own.st_ino != named.st_ino)
		return MPI_SUCCESS;
	return unlink(path) == 0 || errno == ENOENT ? MPI_SUCCESS : file_refuse_errno(f->name, errno);
}

/* Ends a file whose last collective step has given code. After a failure rank 0 may be gone, so every rank deletes it. */
static int release(struct file *f, int code)
{
	int error = core_file_close(f->id);
	code = code ? code : from_core(error);
	if (f->doomed && (error != CORE_OK || is_recoverable(code)))
		unlink_own(f, f->doomed);
	if (f->descriptor >= 0 && close(f->descriptor) != 0 && errno != EINTR && code == MPI_SUCCESS)
		code = file_refuse_errno(f->name, errno);
	f->comm.freed = true;
	return code;
}

static int open_file(struct comm *c, const char *name, int amode, MPI_Info info, MPI_File *fh)
{
	if (fh)
		*fh = MPI_FILE_NULL;
	file_cause = (struct cause){0};
	TRY(comm_check(c));
	TRY(comm_check_intra(c));
	int id, code = NOT_NULL(fh);
	code = code ? code : check_name(name);
	code = code ? code : check_amode(amode);
	code = code ? code : hints_check(info);
	TRY(from_core(core_file_open(c->id, &id)));
	struct file *f = file_new(c, id, name, amode);
	bool created = false;
	if ((code = open_everywhere(f, code, info, &created)) == MPI_SUCCESS) {
		file_take_hints(f, info);
		*fh = file_handle(f->comm.object.handle);
		return MPI_SUCCESS;
	}
	/* A file that was there before stays. After a failure so does a new one, since the open may have succeeded elsewhere. */
	if (created && (!is_recoverable(code) || f->doomed))
		unlink_own(f, f->name);
	free(f->doomed);
	f->doomed = NULL;
	release(f, code);
	drop(f);
	return code;
}

int PMPI_File_open(MPI_Comm comm, const char *filename, int amode, MPI_Info info, MPI_File *fh)
{
	return RAISE(&no_file, open_file(comm_of(comm), filename, amode, info, fh));
}

/* The file is closed whatever this returns. */
int PMPI_File_close(MPI_File *fh)
{
	CHECK(&no_file, NOT_NULL(fh));
	FILE_OF(f, *fh);
	file_drain(f);
	request_reap(NULL);
	int code = file_vote(f, file_flush(f), NULL, 0);
	if (f->doomed && !is_recoverable(code)) {
		int deleted = f->comm.rank == 0 ? unlink_own(f, f->doomed) : MPI_SUCCESS;
		code = file_vote(f, deleted ? deleted : code, NULL, 0);
	}
	code = release(f, code);
	*fh = MPI_FILE_NULL;
	raise_and_drop(&f->comm, "MPI_File_close", code);
	return code;
}

int PMPI_File_delete(const char *filename, MPI_Info info)
{
	CHECK(&no_file, check_name(filename));
	CHECK(&no_file, hints_check(info));
	const char *name = without_prefix(filename);
	return RAISE(&no_file, unlink(name) == 0 ? MPI_SUCCESS : file_refuse_errno(name, errno));
}
