/* Setting a view, and asking about it. */
#include "front.h"
#include "file.h"
#include "typemap.h"

static int lay_out(struct tiling *t, struct datarep *datarep, struct datatype *type, int64_t displacement, bool may_overlap, int64_t *size)
{
	struct datatype *layout;
	TRY(datatype_check(type));
	if (!type->committed)
		return REFUSE(MPI_ERR_TYPE, "the etype or the filetype is not committed");
	TRY(datarep_layout(datarep, type, &layout));
	int code = tiling_make(t, layout, displacement, may_overlap);
	*size = layout->size;
	drop(layout);
	return code;
}

/* Even after an error, the caller frees the view. */
static int view_make(struct view *v, int64_t displacement, MPI_Datatype etype, MPI_Datatype filetype, const char *datarep, bool may_overlap)
{
	*v = (struct view){.etype = hold(datatype_of(etype)), .filetype = hold(datatype_of(filetype))};
	TRY(datarep_find(datarep, &v->datarep));
	struct tiling one = {0};
	int code = lay_out(&one, v->datarep, v->etype, 0, may_overlap, &v->unit);
	free(one.stripes.all);
	TRY(code);
	int64_t size;
	TRY(lay_out(&v->tiling, v->datarep, v->filetype, displacement, may_overlap, &size));
	if (v->unit == 0 || size % v->unit != 0)
		return REFUSE(MPI_ERR_ARG, "a filetype of %lld bytes does not consist of etypes of %lld", (long long)size, (long long)v->unit);
	return MPI_SUCCESS;
}

void view_open(struct view *v) { view_make(v, 0, MPI_BYTE, MPI_BYTE, "native", false); }

void view_free(struct view *v)
{
	drop(v->etype);
	drop(v->filetype);
	free(v->tiling.stripes.all);
}

int view_position(const struct view *v, MPI_Offset etypes, int64_t *position)
{
	if (etypes < 0 || (*position = scaled(etypes, v->unit)) >= FILE_LIMIT)
		return REFUSE(MPI_ERR_ARG, "the offset is %lld", (long long)etypes);
	return MPI_SUCCESS;
}

/* A view without data has only its displacement. */
static int64_t offset_in(const struct view *v, int64_t position)
{
	return v->tiling.size > 0 ? tiling_offset(&v->tiling, position) : v->tiling.displacement;
}

static int check_displacement(const struct file *f, MPI_Offset disp)
{
	if ((disp == MPI_DISPLACEMENT_CURRENT) != !!(f->amode & MPI_MODE_SEQUENTIAL))
		return REFUSE(MPI_ERR_ARG, "MPI_DISPLACEMENT_CURRENT is for sequential files, which take no other displacement");
	return disp == MPI_DISPLACEMENT_CURRENT || (disp >= 0 && disp < FILE_LIMIT) ? MPI_SUCCESS : REFUSE(MPI_ERR_ARG, "the displacement is %lld", (long long)disp);
}

/* The ranks have met, so the shared pointer is still. */
static int find_current(struct file *f, struct view *next)
{
	int64_t position = 0;
	TRY(file_vote(f, f->comm.rank == 0 ? file_take_shared(f, 0, &position) : MPI_SUCCESS, &position, 1));
	next->tiling.displacement = offset_in(&f->view, position);
	return MPI_SUCCESS;
}

static int vote_on_view(struct file *f, int code, const struct view *v)
{
	int64_t digest = code ? 0 : datarep_digest(v->datarep), bounds[] = {digest, ~digest};
	TRY(file_vote(f, code, bounds, 2));
	return bounds[0] == ~bounds[1] ? MPI_SUCCESS : REFUSE(MPI_ERR_NOT_SAME, "%s: the ranks differ in the data representation", f->name);
}

/* After an error the file keeps its view. */
static int set_view(struct file *f, MPI_Offset disp, MPI_Datatype etype, MPI_Datatype filetype, const char *datarep, MPI_Info info)
{
	struct view v = {0};
	int code = hints_check(info);
	code = code ? code : check_displacement(f, disp);
	code = code ? code : view_make(&v, disp, etype, filetype, datarep, f->amode & MPI_MODE_RDONLY);
	file_drain(f);
	code = vote_on_view(f, code, &v);
	if (code == MPI_SUCCESS && disp == MPI_DISPLACEMENT_CURRENT)
		code = find_current(f, &v);
	code = code ? code : file_set_shared(f, MPI_SUCCESS, 0);
	view_free(code ? &v : &f->view);
	TRY(code);
	f->view = v;
	f->pointer = 0;
	file_take_hints(f, info);
	return MPI_SUCCESS;
}

int PMPI_File_set_view(MPI_File fh, MPI_Offset disp, MPI_Datatype etype, MPI_Datatype filetype, const char *datarep, MPI_Info info)
{
	FILE_OF(f, fh);
	return RAISE(&f->comm, set_view(f, disp, etype, filetype, datarep, info));
}

/* The program frees a derived datatype that it gets. */
static MPI_Datatype give(struct datatype *t)
{
	if (!t->object.predefined)
		t->handles++;
	return ((struct object *)hold(t))->handle;
}

int PMPI_File_get_view(MPI_File fh, MPI_Offset *disp, MPI_Datatype *etype, MPI_Datatype *filetype, char *datarep)
{
	FILE_OF(f, fh);
	if (!disp || !etype || !filetype || !datarep)
		return RAISE(&f->comm, REFUSE(MPI_ERR_ARG, "the place for a result is NULL"));
	*disp = f->view.tiling.displacement;
	*etype = give(f->view.etype);
	*filetype = give(f->view.filetype);
	strcpy(datarep, datarep_name(f->view.datarep));
	return MPI_SUCCESS;
}

int PMPI_File_get_byte_offset(MPI_File fh, MPI_Offset offset, MPI_Offset *disp)
{
	FILE_OF(f, fh);
	int64_t position;
	CHECK(&f->comm, NOT_NULL(disp));
	CHECK(&f->comm, view_position(&f->view, offset, &position));
	*disp = offset_in(&f->view, position);
	return RAISE(&f->comm, *disp < FILE_LIMIT ? MPI_SUCCESS : REFUSE(MPI_ERR_ARG, "the offset %lld is beyond any file", (long long)offset));
}

int PMPI_File_get_type_extent(MPI_File fh, MPI_Datatype datatype, MPI_Aint *extent)
{
	FILE_OF(f, fh);
	struct datatype *type = datatype_of(datatype), *layout;
	CHECK(&f->comm, datatype_check(type));
	CHECK(&f->comm, NOT_NULL(extent));
	CHECK(&f->comm, datarep_layout(f->view.datarep, type, &layout));
	*extent = layout->extent;
	drop(layout);
	return MPI_SUCCESS;
}
