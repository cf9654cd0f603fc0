/* Data representations: how large each basic element is in a file, and how it is converted. */
#include "front.h"
#include "file.h"
#include "pack.h"
#include "typemap.h"

struct datarep {
	char name[MPI_MAX_DATAREP_STRING];
	struct datarep *next;
	/* The rest is for one that a program has registered. */
	MPI_Datarep_conversion_function *read, *write;
	MPI_Datarep_extent_function *extent;
	void *state;
	_Atomic MPI_Aint sizes[PREDEFINED_SLOTS]; /* as extent has given them, or 0 */
};

static struct datarep native = {.name = "native"}, internal = {.name = "internal", .next = &native}, external32 = {.name = "external32", .next = &internal};
/* The lock guards it. */
static struct datarep *known = &external32;

static bool is_native(const struct datarep *d) { return d == &native || d == &internal; }

const char *datarep_name(const struct datarep *d) { return d->name; }

/* For ranks to compare: a hash of the name. */
int64_t datarep_digest(const struct datarep *d)
{
	uint64_t digest = 0;
	for (const char *c = is_native(d) ? native.name : d->name; *c; c++)
		digest = digest * 257 + (unsigned char)*c;
	return digest;
}

/* The caller holds the lock. */
static struct datarep *named(const char *name)
{
	struct datarep *d = known;
	while (d && strcmp(d->name, name) != 0)
		d = d->next;
	return d;
}

int datarep_find(const char *name, struct datarep **datarep)
{
	TRY(NOT_NULL(name));
	lock();
	*datarep = named(strcmp(name, "NATIVE") == 0 ? "native" : name); /* which ROMIO takes too */
	unlock();
	return *datarep ? MPI_SUCCESS : REFUSE(MPI_ERR_UNSUPPORTED_DATAREP, "there is no data representation \"%s\"", name);
}

int PMPI_Register_datarep(const char *datarep, MPI_Datarep_conversion_function *read_conversion_fn, MPI_Datarep_conversion_function *write_conversion_fn,
			  MPI_Datarep_extent_function *dtype_file_extent_fn, void *extra_state)
{
	CHECK(&no_file, NOT_NULL(datarep));
	CHECK(&no_file, NOT_NULL(dtype_file_extent_fn));
	if (!*datarep || strlen(datarep) >= MPI_MAX_DATAREP_STRING)
		return RAISE(&no_file, REFUSE(MPI_ERR_ARG, "the name is empty, or has more than %d characters", MPI_MAX_DATAREP_STRING - 1));
	struct datarep *d = allocate(1, sizeof *d);
	*d = (struct datarep){.read = read_conversion_fn, .write = write_conversion_fn, .extent = dtype_file_extent_fn, .state = extra_state};
	strcpy(d->name, datarep);
	lock();
	bool taken = named(datarep);
	if (!taken) {
		d->next = known;
		known = d;
	}
	unlock();
	if (taken)
		free(d);
	return RAISE(&no_file, taken ? REFUSE(MPI_ERR_DUP_DATAREP, "there is a data representation \"%s\" already", datarep) : MPI_SUCCESS);
}

/* It is known for the basic datatypes of any that has had a layout. */
static MPI_Aint size_in(const struct datarep *d, const struct datatype *basic)
{
	return d == &external32 ? basic->external_size : d->sizes[slot_index(basic->object.handle)];
}

/* Adds up the sizes of a predefined datatype's basic elements, of which a pair has two. */
static int ask_size(struct datarep *d, const struct datatype *t, MPI_Aint *total)
{
	for (int i = 0; i < t->member_count; i++)
		TRY(ask_size(d, t->members[i].type, total));
	if (t->members)
		return MPI_SUCCESS;
	MPI_Aint size = size_in(d, t);
	if (size == 0 && (d->extent(t->object.handle, &size, d->state) != MPI_SUCCESS || size <= 0 || size > INT_MAX / 2))
		return REFUSE(MPI_ERR_CONVERSION, "the representation \"%s\" gives no extent for %s", d->name, t->name);
	d->sizes[slot_index(t->object.handle)] = size;
	*total += size;
	return MPI_SUCCESS;
}

/* Calls a datatype's constructor again, on other datatypes. So what was counted in extents scales, and bytes stay bytes. */
static int construct(const struct contents *c, const MPI_Datatype old[], MPI_Datatype *made)
{
	const int *i = c->integers;
	const MPI_Aint *a = c->addresses;
	switch (c->combiner) {
	case MPI_COMBINER_CONTIGUOUS: return PMPI_Type_contiguous(i[0], *old, made);
	case MPI_COMBINER_VECTOR: return PMPI_Type_vector(i[0], i[1], i[2], *old, made);
	case MPI_COMBINER_HVECTOR: return PMPI_Type_create_hvector(i[0], i[1], *a, *old, made);
	case MPI_COMBINER_INDEXED: return PMPI_Type_indexed(*i, i + 1, i + 1 + *i, *old, made);
	case MPI_COMBINER_HINDEXED: return PMPI_Type_create_hindexed(*i, i + 1, a, *old, made);
	case MPI_COMBINER_INDEXED_BLOCK: return PMPI_Type_create_indexed_block(i[0], i[1], i + 2, *old, made);
	case MPI_COMBINER_HINDEXED_BLOCK: return PMPI_Type_create_hindexed_block(i[0], i[1], a, *old, made);
	case MPI_COMBINER_STRUCT: return PMPI_Type_create_struct(*i, i + 1, a, old, made);
	case MPI_COMBINER_SUBARRAY: return PMPI_Type_create_subarray(*i, i + 1, i + 1 + *i, i + 1 + 2 * *i, i[1 + 3 * *i], *old, made);
	case MPI_COMBINER_DARRAY:
		return PMPI_Type_create_darray(i[0], i[1], i[2], i + 3, i + 3 + i[2], i + 3 + 2 * i[2], i + 3 + 3 * i[2], i[3 + 4 * i[2]], *old, made);
	case MPI_COMBINER_RESIZED: return PMPI_Type_create_resized(*old, a[0], a[1], made);
	default: return PMPI_Type_contiguous(1, *old, made);
	}
}

/* Makes a datatype like t, with bytes for its basic elements. They need no alignment, and so get no padding. */
static int rebuild(struct datarep *d, const struct datatype *t, MPI_Datatype *made)
{
	if (t->object.predefined && t->size == 0) {
		*made = t->object.handle;
		return MPI_SUCCESS;
	}
	if (t->object.predefined) {
		MPI_Aint size = 0;
		TRY(ask_size(d, t, &size));
		return PMPI_Type_contiguous(size, MPI_BYTE, made);
	}
	const struct contents *c = t->contents;
	MPI_Datatype *old = allocate(c->type_count, sizeof *old);
	int built = 0, code = MPI_SUCCESS;
	for (; built < c->type_count; built++)
		if (built > 0 && c->types[built] == c->types[built - 1])
			hold(datatype_of(old[built] = old[built - 1]));
		else if ((code = rebuild(d, c->types[built], &old[built])) != MPI_SUCCESS)
			break;
	code = code ? code : construct(c, old, made);
	while (built > 0)
		drop(datatype_of(old[--built]));
	free(old);
	return code;
}

int datarep_layout(struct datarep *d, struct datatype *type, struct datatype **layout)
{
	enum { DEEPEST = 1000 }; /* since rebuild recurses */
	MPI_Datatype made = type->object.handle;
	if (is_native(d))
		hold(type);
	else if (type->depth > DEEPEST)
		return REFUSE(MPI_ERR_TYPE, "a datatype that is converted may be nested %d deep at most", DEEPEST);
	else
		TRY(rebuild(d, type, &made));
	*layout = datatype_of(made);
	return MPI_SUCCESS;
}

static int convert(const struct access *a, MPI_Count elements)
{
	const struct datarep *d = a->datarep;
	if (d == &external32)
		convert_external32(a->writes ? PACKING : UNPACKING, a->type, a->address, elements, a->converted);
	else if (elements > 0 && (a->writes ? d->write : d->read)(a->address, a->type->object.handle, elements, a->converted, 0, d->state) != MPI_SUCCESS)
		return REFUSE(MPI_ERR_CONVERSION, "%s: a conversion function of \"%s\" has failed", a->file->name, d->name);
	return MPI_SUCCESS;
}

int access_encode(struct access *a)
{
	struct datarep *d = a->datarep = a->file->view.datarep;
	TRY(buffer_describe(&a->data, a->address, a->count, a->type));
	if (is_native(d) || a->data.bytes == 0)
		return MPI_SUCCESS;
	struct datatype *layout;
	TRY(datarep_layout(d, a->type, &layout));
	MPI_Count bytes = scaled(a->count, layout->size), elements = a->count * a->type->elements;
	drop(layout);
	if (d != &external32 && !(a->writes ? d->write : d->read))
		return bytes == a->data.bytes ? MPI_SUCCESS : REFUSE(MPI_ERR_CONVERSION, "\"%s\" changes the data's size, and has no function to convert it", d->name);
	if (d != &external32 && elements > INT_MAX)
		return REFUSE(MPI_ERR_COUNT, "a conversion function cannot take %lld elements", (long long)elements);
	if (!(a->converted = malloc(bytes)))
		return REFUSE(MPI_ERR_NO_MEM, "there is no memory to convert %lld bytes", (long long)bytes);
	a->data = buffer_of_bytes(a->converted, bytes);
	return a->writes ? convert(a, elements) : MPI_SUCCESS;
}

struct counting {
	struct access *access;
	int64_t left; /* bytes of the file */
};

static enum step count_basic(void *state, const struct datatype *t, uintptr_t address, MPI_Count copies)
{
	(void)address;
	if (t->members)
		return STEP_INTO;
	struct counting *c = state;
	MPI_Aint size = size_in(c->access->datarep, t);
	int64_t whole = least(copies, c->left / size);
	c->left -= whole * size;
	c->access->elements += whole;
	c->access->bytes += whole * t->size;
	return whole < copies ? STEP_STOP : STEP_OVER;
}

void access_count(struct access *a, int64_t moved)
{
	if (!a->converted) {
		a->bytes = moved;
	} else if (moved == a->data.bytes) {
		a->elements = a->count * a->type->elements;
		a->bytes = a->count * a->type->size;
	} else {
		datatype_walk(a->type, 0, a->count, count_basic, &(struct counting){a, moved});
	}
}

int access_decode(struct access *a) { return a->converted && !a->writes ? convert(a, a->elements) : MPI_SUCCESS; }
