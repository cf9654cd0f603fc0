/* Keyvals, and the attributes of communicators, datatypes and windows. */
#include "front.h"

#include <limits.h>

struct keyval {
	int number;
	enum kind kind;
	/* The program's own, until freed is set, one for each attribute, and one for each call that is using it. */
	int references;
	bool freed;
	void *state;
	callback *copy, *delete;
	/* NULL if the callbacks are C's. */
	copy_caller *call_copy;
	delete_caller *call_delete;
};

struct value {
	enum attribute_form form;
	void *word;
	int integer; /* the word, for C to read in FORM_INTEGER */
};

/* A list has the newest first. */
struct attribute {
	struct keyval *keyval;
	struct value value;
	struct attribute *next;
};

static struct value value_of(enum attribute_form form, void *word) { return (struct value){form, word, (int)(intptr_t)word}; }
static void *seen_from_c(struct value *v) { return v->form == FORM_POINTER ? v->word : v->form == FORM_ADDRESS ? (void *)&v->word : &v->integer; }

static struct owner comm_owner(struct comm *c) { return (struct owner){KIND_COMM, c->object.handle, &c->attributes}; }
static struct owner type_owner(struct datatype *t) { return (struct owner){KIND_DATATYPE, t->object.handle, &t->attributes}; }

/* Above Open MPI's predefined keyvals, and far below MPICH's. */
enum { FIRST_KEYVAL = 1024 };

/* The lock guards these, the references of keyvals, and the lists. */
static struct keyval **keyvals;
static int nkeyvals, lowest_unused;

static int keyval_create(enum kind kind, callback *copy, callback *delete, void *state, int *keyval)
{
	TRY(NOT_NULL(keyval));
	struct keyval *k = allocate(1, sizeof *k);
	*k = (struct keyval){.kind = kind, .references = 1, .state = state, .copy = copy, .delete = delete};
	lock();
	while (lowest_unused < nkeyvals && keyvals[lowest_unused])
		lowest_unused++;
	if (lowest_unused == nkeyvals)
		keyvals = lengthen(keyvals, nkeyvals++, sizeof *keyvals);
	keyvals[lowest_unused] = k;
	*keyval = k->number = FIRST_KEYVAL + lowest_unused;
	unlock();
	return MPI_SUCCESS;
}

/* The caller holds the lock. */
static struct keyval *keyval_at(int number) { return number >= FIRST_KEYVAL && number - FIRST_KEYVAL < nkeyvals ? keyvals[number - FIRST_KEYVAL] : NULL; }

void muster_keyval_set_callers(int keyval, copy_caller *copy, delete_caller *delete)
{
	lock();
	struct keyval *k = keyval_at(keyval);
	if (k) {
		k->call_copy = copy;
		k->call_delete = delete;
	}
	unlock();
}

static int keyval_hold(enum kind kind, int number, struct keyval **held)
{
	lock();
	struct keyval *k = keyval_at(number);
	*held = k && k->kind == kind ? k : NULL;
	if (*held)
		k->references++;
	unlock();
	if (!*held)
		return REFUSE(MPI_ERR_KEYVAL, "the program has no keyval %d for %s", number, kind == KIND_COMM ? "communicators" : kind == KIND_WIN ? "windows" : "datatypes");
	return MPI_SUCCESS;
}

static void keyval_drop(struct keyval *k)
{
	lock();
	if (--k->references == 0) {
		int index = k->number - FIRST_KEYVAL;
		keyvals[index] = NULL;
		lowest_unused = index < lowest_unused ? index : lowest_unused;
		free(k);
	}
	unlock();
}

/* A keyval that attributes still use may be freed again, as libraries do in their delete callbacks. */
static int keyval_free(enum kind kind, int *keyval)
{
	struct keyval *k;
	TRY(NOT_NULL(keyval));
	TRY(keyval_hold(kind, *keyval, &k));
	lock();
	k->references -= !k->freed;
	k->freed = true;
	unlock();
	keyval_drop(k);
	*keyval = MPI_KEYVAL_INVALID;
	return MPI_SUCCESS;
}

/* Returns the link to the attribute, or the one that ends the list. The caller holds the lock. */
static struct attribute **find(struct owner owner, struct keyval *k)
{
	struct attribute **link = owner.list;
	while (*link && (*link)->keyval != k)
		link = &(*link)->next;
	return link;
}

static bool look_up(struct owner owner, struct keyval *k, struct value *value, void **in_c)
{
	lock();
	struct attribute *a = *find(owner, k);
	if (a) {
		*value = a->value;
		*in_c = seen_from_c(&a->value);
	}
	unlock();
	return a != NULL;
}

static void attach(struct owner owner, struct keyval *k, struct value value)
{
	struct attribute *fresh = allocate(1, sizeof *fresh);
	lock();
	struct attribute *a = *find(owner, k); /* a callback or another thread may have set it meanwhile */
	if (a) {
		a->value = value;
		free(fresh);
	} else {
		*fresh = (struct attribute){k, value, *owner.list};
		*owner.list = fresh;
		k->references++;
	}
	unlock();
}

/* The caller holds the keyval. */
static void detach(struct owner owner, struct keyval *k)
{
	lock();
	struct attribute **link = find(owner, k), *a = *link;
	if (a) {
		*link = a->next;
		k->references--;
	}
	unlock();
	free(a);
}

static int from_callback(int code, const char *which, struct keyval *k)
{
	return code == MPI_SUCCESS ? code : REFUSE(code, "the %s callback of keyval %d returned %d", which, k->number, code);
}

static int call_delete(struct owner owner, struct keyval *k, struct value value, void *in_c)
{
	if (k->call_delete)
		return k->call_delete(k->delete, owner.handle, k->number, value.form, value.word, k->state);
	switch (k->kind) {
	case KIND_COMM: return ((MPI_Comm_delete_attr_function *)k->delete)(owner.handle, k->number, in_c, k->state);
	case KIND_WIN: return ((MPI_Win_delete_attr_function *)k->delete)(owner.handle, k->number, in_c, k->state);
	default: return ((MPI_Type_delete_attr_function *)k->delete)(owner.handle, k->number, in_c, k->state);
	}
}

/* Windows are never copied. */
static int call_copy(struct owner owner, struct keyval *k, struct value value, void *in_c, void **copy, int *wanted)
{
	if (k->call_copy)
		return k->call_copy(k->copy, owner.handle, k->number, k->state, value.form, value.word, copy, wanted);
	if (k->kind == KIND_COMM)
		return ((MPI_Comm_copy_attr_function *)k->copy)(owner.handle, k->number, k->state, in_c, copy, wanted);
	return ((MPI_Type_copy_attr_function *)k->copy)(owner.handle, k->number, k->state, in_c, copy, wanted);
}

/* Deletes an attribute if it is set, and its callback allows. */
static int erase(struct owner owner, struct keyval *k)
{
	struct value value;
	void *in_c;
	if (!look_up(owner, k, &value, &in_c))
		return MPI_SUCCESS;
	if (k->delete)
		TRY(from_callback(call_delete(owner, k, value, in_c), "delete", k));
	detach(owner, k);
	return MPI_SUCCESS;
}

static int erase_all(struct owner owner, bool despite_errors)
{
	for (;;) {
		lock();
		struct keyval *k = *owner.list ? (*owner.list)->keyval : NULL;
		if (k)
			k->references++;
		unlock();
		if (!k)
			return MPI_SUCCESS;
		int code = erase(owner, k);
		if (despite_errors)
			detach(owner, k);
		keyval_drop(k);
		if (code != MPI_SUCCESS && !despite_errors)
			return code;
	}
}

static int copy_one(struct owner from, struct owner to, struct keyval *k)
{
	struct value value;
	void *in_c, *copy = NULL;
	int wanted = 0;
	if (!k->copy || !look_up(from, k, &value, &in_c))
		return MPI_SUCCESS;
	TRY(from_callback(call_copy(from, k, value, in_c, &copy, &wanted), "copy", k));
	/* A callback in C that passes on its pointer to an integer passes on the integer, which outlives the old attribute. */
	if (wanted)
		attach(to, k, k->call_copy ? value_of(value.form, copy) : copy == in_c ? value : value_of(FORM_POINTER, copy));
	return MPI_SUCCESS;
}

static int copy_all(struct owner from, struct owner to)
{
	/* Callbacks may change the list, so its keyvals are noted first. */
	struct keyval **noted = NULL;
	int n = 0, code = MPI_SUCCESS;
	lock();
	for (struct attribute *a = *from.list; a; a = a->next) {
		noted = lengthen(noted, n, sizeof *noted);
		noted[n++] = a->keyval;
		a->keyval->references++;
	}
	unlock();
	while (n-- > 0) {
		if (code == MPI_SUCCESS)
			code = copy_one(from, to, noted[n]);
		keyval_drop(noted[n]);
	}
	free(noted);
	if (code != MPI_SUCCESS)
		erase_all(to, true);
	return code;
}

int comm_copy_attributes(struct comm *from, struct comm *to) { return copy_all(comm_owner(from), comm_owner(to)); }
int datatype_copy_attributes(struct datatype *from, struct datatype *to) { return copy_all(type_owner(from), type_owner(to)); }
int attributes_delete(struct owner owner) { return erase_all(owner, false); }
int comm_delete_attributes(struct comm *comm) { return erase_all(comm_owner(comm), false); }
int datatype_delete_attributes(struct datatype *type) { return erase_all(type_owner(type), false); }

int attribute_set(struct owner owner, int keyval, void *value)
{
	struct keyval *k;
	TRY(keyval_hold(owner.kind, keyval, &k));
	int code = erase(owner, k);
	if (code == MPI_SUCCESS)
		attach(owner, k, value_of(FORM_POINTER, value));
	keyval_drop(k);
	return code;
}

int attribute_unset(struct owner owner, int keyval)
{
	struct keyval *k;
	TRY(keyval_hold(owner.kind, keyval, &k));
	int code = erase(owner, k);
	keyval_drop(k);
	return code;
}

void attribute_set_form(struct owner owner, int keyval, enum attribute_form form)
{
	lock();
	struct attribute *a = *find(owner, keyval_at(keyval));
	if (a)
		a->value.form = form;
	unlock();
}

enum attribute_form attribute_form(struct owner owner, int keyval)
{
	lock();
	const struct attribute *a = *find(owner, keyval_at(keyval));
	enum attribute_form form = a ? a->value.form : FORM_POINTER;
	unlock();
	return form;
}

/* Which of the programs on the command line of mpiexec this is. */
static int appnum;

__attribute__((constructor)) static void read_appnum(void)
{
	const char *text = getenv("MUSTER_APPNUM");
	appnum = text ? atoi(text) : 0;
}

/* Reports whether the keyval is predefined. The value is NULL if the attribute is not set. */
static bool predefined(int keyval, int **value)
{
	static int tag_ub = INT_MAX, host = MPI_PROC_NULL, io = MPI_ANY_SOURCE, zero = 0, one = 1;
	switch (keyval) {
	case MPI_TAG_UB: *value = &tag_ub; break;
	case MPI_HOST: *value = &host; break;
	case MPI_IO: *value = &io; break;
	case MPI_WTIME_IS_GLOBAL: *value = &zero; break;
	case MPI_APPNUM: *value = &appnum; break;
	case MPI_FT: *value = &one; break;
	case MPI_LASTUSEDCODE: *value = &last_used_code; break;
	case MPI_UNIVERSE_SIZE: *value = NULL; break;
	default: return false;
	}
	return true;
}

bool keyval_is_predefined(int keyval)
{
	return predefined(keyval, &(int *){NULL}) || keyval == MPI_WIN_BASE || keyval == MPI_WIN_SIZE || keyval == MPI_WIN_DISP_UNIT ||
	       keyval == MPI_WIN_CREATE_FLAVOR || keyval == MPI_WIN_MODEL;
}

int attribute_get(struct owner owner, int keyval, void **attribute_val, int *flag)
{
	TRY(NOT_NULL(attribute_val));
	TRY(NOT_NULL(flag));
	int *number;
	if (owner.kind == KIND_COMM && predefined(keyval, &number)) {
		if ((*flag = number != NULL))
			*attribute_val = number;
		return MPI_SUCCESS;
	}
	struct keyval *k;
	TRY(keyval_hold(owner.kind, keyval, &k));
	*flag = look_up(owner, k, &(struct value){0}, attribute_val);
	keyval_drop(k);
	return MPI_SUCCESS;
}

int PMPI_Comm_create_keyval(MPI_Comm_copy_attr_function *copy_fn, MPI_Comm_delete_attr_function *delete_fn, int *keyval, void *state)
{
	return RAISE(NULL, keyval_create(KIND_COMM, (callback *)copy_fn, (callback *)delete_fn, state, keyval));
}

int PMPI_Comm_free_keyval(int *keyval) { return RAISE(NULL, keyval_free(KIND_COMM, keyval)); }

int PMPI_Comm_set_attr(MPI_Comm comm, int keyval, void *attribute_val)
{
	COMM(c, comm);
	return RAISE(c, attribute_set(comm_owner(c), keyval, attribute_val));
}

int PMPI_Comm_get_attr(MPI_Comm comm, int keyval, void *attribute_val, int *flag)
{
	COMM(c, comm);
	return RAISE(c, attribute_get(comm_owner(c), keyval, attribute_val, flag));
}

int PMPI_Comm_delete_attr(MPI_Comm comm, int keyval)
{
	COMM(c, comm);
	return RAISE(c, attribute_unset(comm_owner(c), keyval));
}

int PMPI_Keyval_create(MPI_Copy_function *copy_fn, MPI_Delete_function *delete_fn, int *keyval, void *state)
{
	return PMPI_Comm_create_keyval(copy_fn, delete_fn, keyval, state);
}

int PMPI_Keyval_free(int *keyval) { return PMPI_Comm_free_keyval(keyval); }
int PMPI_Attr_put(MPI_Comm comm, int keyval, void *value) { return PMPI_Comm_set_attr(comm, keyval, value); }
int PMPI_Attr_get(MPI_Comm comm, int keyval, void *value, int *flag) { return PMPI_Comm_get_attr(comm, keyval, value, flag); }
int PMPI_Attr_delete(MPI_Comm comm, int keyval) { return PMPI_Comm_delete_attr(comm, keyval); }

int PMPI_Type_create_keyval(MPI_Type_copy_attr_function *copy_fn, MPI_Type_delete_attr_function *delete_fn, int *keyval, void *state)
{
	return RAISE(NULL, keyval_create(KIND_DATATYPE, (callback *)copy_fn, (callback *)delete_fn, state, keyval));
}

int PMPI_Type_free_keyval(int *keyval) { return RAISE(NULL, keyval_free(KIND_DATATYPE, keyval)); }

static int owner_of_type(MPI_Datatype handle, struct owner *owner)
{
	struct datatype *t = datatype_of(handle);
	if (!t)
		return REFUSE(MPI_ERR_TYPE, "the datatype is null, freed or no datatype");
	*owner = type_owner(t);
	return MPI_SUCCESS;
}

int PMPI_Type_set_attr(MPI_Datatype datatype, int keyval, void *attribute_val)
{
	struct owner owner;
	CHECK(NULL, owner_of_type(datatype, &owner));
	return RAISE(NULL, attribute_set(owner, keyval, attribute_val));
}

int PMPI_Type_get_attr(MPI_Datatype datatype, int keyval, void *attribute_val, int *flag)
{
	struct owner owner;
	CHECK(NULL, owner_of_type(datatype, &owner));
	return RAISE(NULL, attribute_get(owner, keyval, attribute_val, flag));
}

int PMPI_Type_delete_attr(MPI_Datatype datatype, int keyval)
{
	struct owner owner;
	CHECK(NULL, owner_of_type(datatype, &owner));
	return RAISE(NULL, attribute_unset(owner, keyval));
}

int PMPI_Win_create_keyval(MPI_Win_copy_attr_function *copy_fn, MPI_Win_delete_attr_function *delete_fn, int *keyval, void *state)
{
	return RAISE(NULL, keyval_create(KIND_WIN, (callback *)copy_fn, (callback *)delete_fn, state, keyval));
}

int PMPI_Win_free_keyval(int *keyval) { return RAISE(NULL, keyval_free(KIND_WIN, keyval)); }
