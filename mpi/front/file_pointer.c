/* File pointers. The shared one is a position in rank 0's memory, so nothing is kept beside the file. */
#include "front.h"
#include "file.h"

int file_set_shared(struct file *f, int code, int64_t position)
{
	if (code == MPI_SUCCESS && f->comm.rank == 0)
		code = from_core(core_file_pointer(f->id, false, &position));
	return file_vote(f, code, NULL, 0);
}

int file_take_shared(struct file *f, int64_t bytes, int64_t *position)
{
	*position = bytes;
	return from_core(core_file_pointer(f->id, true, position));
}

int file_take_ordered(struct file *f, int code, int64_t bytes, int64_t *position)
{
	int64_t before = bytes, start = 0;
	TRY(file_vote(f, code, NULL, 0));
	TRY(file_exscan(f, &before));
	bool last = f->comm.rank == f->comm.size - 1;
	TRY(file_vote(f, last ? file_take_shared(f, before + bytes, &start) : MPI_SUCCESS, &start, 1));
	*position = start + before;
	return MPI_SUCCESS;
}

/* Gives the first etype of the view that has no byte in the file. */
static int find_end(const struct file *f, int64_t *position)
{
	const struct view *v = &f->view;
	int64_t size;
	TRY(file_size(f, &size));
	*position = v->tiling.size > 0 ? tiling_search(&v->tiling, 0, FILE_LIMIT, size) : 0;
	*position += (v->unit - *position % v->unit) % v->unit;
	return MPI_SUCCESS;
}

static int check_seek(const struct file *f, int whence)
{
	if (whence != MPI_SEEK_SET && whence != MPI_SEEK_CUR && whence != MPI_SEEK_END)
		return REFUSE(MPI_ERR_ARG, "whence is %d", whence);
	return file_check_random(f);
}

/* position is the pointer, and becomes what that is to be. */
static int seek(const struct file *f, MPI_Offset offset, int whence, int64_t *position)
{
	if (whence == MPI_SEEK_END)
		TRY(find_end(f, position));
	int64_t from = whence == MPI_SEEK_SET ? 0 : *position / f->view.unit;
	return view_position(&f->view, offset < FILE_LIMIT ? from + offset : offset, position);
}

static int64_t pointer_of(const struct file *f)
{
	lock();
	int64_t position = f->pointer;
	unlock();
	return position;
}

int PMPI_File_seek(MPI_File fh, MPI_Offset offset, int whence)
{
	FILE_OF(f, fh);
	int64_t position = pointer_of(f);
	CHECK(&f->comm, check_seek(f, whence));
	CHECK(&f->comm, seek(f, offset, whence, &position));
	lock();
	f->pointer = position;
	unlock();
	return MPI_SUCCESS;
}

static int seek_shared(struct file *f, MPI_Offset offset, int whence)
{
	int64_t position = 0;
	int code = MPI_SUCCESS;
	TRY(file_meet(f, check_seek(f, whence), offset, "offset"));
	if (f->comm.rank == 0) {
		code = whence == MPI_SEEK_CUR ? file_take_shared(f, 0, &position) : MPI_SUCCESS;
		code = code ? code : seek(f, offset, whence, &position);
	}
	return file_set_shared(f, code, position);
}

int PMPI_File_seek_shared(MPI_File fh, MPI_Offset offset, int whence)
{
	FILE_OF(f, fh);
	return RAISE(&f->comm, seek_shared(f, offset, whence));
}

int PMPI_File_get_position(MPI_File fh, MPI_Offset *offset)
{
	FILE_OF(f, fh);
	CHECK(&f->comm, NOT_NULL(offset));
	CHECK(&f->comm, file_check_random(f));
	*offset = pointer_of(f) / f->view.unit;
	return MPI_SUCCESS;
}

int PMPI_File_get_position_shared(MPI_File fh, MPI_Offset *offset)
{
	FILE_OF(f, fh);
	int64_t position;
	CHECK(&f->comm, NOT_NULL(offset));
	CHECK(&f->comm, file_take_shared(f, 0, &position));
	*offset = position / f->view.unit;
	return MPI_SUCCESS;
}
