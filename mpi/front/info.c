/* Info objects. */
#include "front.h"

#include <stdio.h>
#include <sys/utsname.h>
#include <unistd.h>

/* Open MPI's limits count the final zero, and MPICH's do not. */
enum { LONGEST_KEY = MPI_MAX_INFO_KEY - FACE_OPENMPI, LONGEST_VALUE = MPI_MAX_INFO_VAL - FACE_OPENMPI };

struct entry {
	char *key, *value;
};

/* The lock guards the entries, which are in the order in which their keys were first set. */
struct info {
	struct object object;
	struct entry *entries;
	int count;
};

static struct info environment;

const char *const thread_level_names[] = {"MPI_THREAD_SINGLE", "MPI_THREAD_FUNNELED", "MPI_THREAD_SERIALIZED", "MPI_THREAD_MULTIPLE"};

static int info_of(MPI_Info handle, struct info **info)
{
	*info = object_of(KIND_INFO, handle);
	return *info ? MPI_SUCCESS : REFUSE(MPI_ERR_INFO, "the info object is null, freed or no info object");
}

static int info_and_key(MPI_Info handle, const char *key, struct info **info)
{
	TRY(info_of(handle, info));
	if (!key || !*key || strlen(key) > LONGEST_KEY)
		return REFUSE(MPI_ERR_INFO_KEY, "a key has 1 to %d characters", LONGEST_KEY);
	return MPI_SUCCESS;
}

static void destroy(void *object)
{
	struct info *info = object;
	for (int i = 0; i < info->count; i++) {
		free(info->entries[i].key);
		free(info->entries[i].value);
	}
	free(info->entries);
	object_delete(KIND_INFO, object);
}

struct info *info_new(MPI_Info *handle)
{
	struct info *info = object_new(KIND_INFO, sizeof *info, destroy);
	*handle = info->object.handle;
	return info;
}

/* The caller holds the lock. */
static struct entry *find(struct info *info, const char *key)
{
	for (int i = 0; i < info->count; i++)
		if (strcmp(info->entries[i].key, key) == 0)
			return &info->entries[i];
	return NULL;
}

/* The caller holds the lock. */
static void append(struct info *info, const char *key, const char *value)
{
	info->entries = lengthen(info->entries, info->count, sizeof *info->entries);
	info->entries[info->count++] = (struct entry){copy_text(key, LONGEST_KEY), copy_text(value, LONGEST_VALUE)};
}

void info_put(struct info *info, const char *key, const char *value)
{
	lock();
	struct entry *entry = find(info, key);
	if (entry) {
		free(entry->value);
		entry->value = copy_text(value, LONGEST_VALUE);
	} else {
		append(info, key, value);
	}
	unlock();
}

void info_put_number(struct info *info, const char *key, int value)
{
	char text[16];
	snprintf(text, sizeof text, "%d", value);
	info_put(info, key, text);
}

void give_string(const char *text, char *buffer, int *size)
{
	if (*size > 0)
		snprintf(buffer, *size, "%s", text);
	*size = strlen(text) + 1;
}

/* It changes nothing if the key is not set. */
static bool get(struct info *info, const char *key, char *value, int *size)
{
	lock();
	struct entry *entry = find(info, key);
	if (entry)
		give_string(entry->value, value, size);
	unlock();
	return entry != NULL;
}

int hints_check(MPI_Info hints)
{
	struct info *info;
	return hints == MPI_INFO_NULL ? MPI_SUCCESS : info_of(hints, &info);
}

bool hints_get(MPI_Info hints, const char *key, char *value, int size)
{
	struct info *info = object_of(KIND_INFO, hints);
	return info && get(info, key, value, &size);
}

static void describe_process(struct info *info, int argc, char **argv)
{
	char text[LONGEST_VALUE + 1];
	if (argc > 0 && argv && argv[0]) {
		info_put(info, "command", argv[0]);
		size_t used = 0;
		for (int i = 1; i < argc && argv[i] && used < sizeof text; i++)
			used += snprintf(text + used, sizeof text - used, "%s%s", i > 1 ? " " : "", argv[i]);
		if (used > 0)
			info_put(info, "argv", text);
	}
	struct utsname system;
	if (uname(&system) == 0) {
		info_put(info, "host", system.nodename);
		info_put(info, "arch", system.machine);
	}
	if (getcwd(text, sizeof text))
		info_put(info, "wdir", text);
}

/* glibc gives a constructor the arguments of main. */
__attribute__((constructor)) static void define_environment(int argc, char **argv)
{
	object_define(KIND_INFO, MPI_INFO_ENV, &environment.object);
	describe_process(&environment, argc, argv);
}

void info_describe_job(void)
{
	info_put_number(&environment, "maxprocs", world.size);
	info_put(&environment, "thread_level", thread_level_names[thread_level]);
}

int PMPI_Info_create(MPI_Info *info)
{
	CHECK(NULL, NOT_NULL(info));
	info_new(info);
	return MPI_SUCCESS;
}

int PMPI_Info_create_env(int argc, char *argv[], MPI_Info *info)
{
	CHECK(NULL, NOT_NULL(info));
	describe_process(info_new(info), argc, argv);
	return MPI_SUCCESS;
}

int PMPI_Info_dup(MPI_Info info, MPI_Info *newinfo)
{
	struct info *from;
	CHECK(NULL, info_of(info, &from));
	CHECK(NULL, NOT_NULL(newinfo));
	struct info *to = info_new(newinfo);
	lock();
	for (int i = 0; i < from->count; i++)
		append(to, from->entries[i].key, from->entries[i].value);
	unlock();
	return MPI_SUCCESS;
}

int PMPI_Info_free(MPI_Info *info)
{
	struct info *i;
	CHECK(NULL, NOT_NULL(info));
	CHECK(NULL, info_of(*info, &i));
	if (i->object.predefined)
		return RAISE(NULL, REFUSE(MPI_ERR_INFO, "MPI_INFO_ENV cannot be freed"));
	drop(i);
	*info = MPI_INFO_NULL;
	return MPI_SUCCESS;
}

int PMPI_Info_set(MPI_Info info, const char *key, const char *value)
{
	struct info *i;
	CHECK(NULL, info_and_key(info, key, &i));
	if (!value || strlen(value) > LONGEST_VALUE)
		return RAISE(NULL, REFUSE(MPI_ERR_INFO_VALUE, "a value has at most %d characters", LONGEST_VALUE));
	info_put(i, key, value);
	return MPI_SUCCESS;
}

int PMPI_Info_delete(MPI_Info info, const char *key)
{
	struct info *i;
	CHECK(NULL, info_and_key(info, key, &i));
	lock();
	struct entry *entry = find(i, key);
	if (entry) {
		free(entry->key);
		free(entry->value);
		i->count--;
		memmove(entry, entry + 1, (i->entries + i->count - entry) * sizeof *entry);
	}
	unlock();
	return RAISE(NULL, entry ? MPI_SUCCESS : REFUSE(MPI_ERR_INFO_NOKEY, "the key %s is not set", key));
}

static int get_string(MPI_Info info, const char *key, int *buflen, char *value, int *flag)
{
	struct info *i;
	TRY(info_and_key(info, key, &i));
	TRY(NOT_NULL(buflen));
	TRY(NOT_NULL(flag));
	TRY(ARRAY(value, *buflen));
	*flag = get(i, key, value, buflen);
	return MPI_SUCCESS;
}

int PMPI_Info_get_string(MPI_Info info, const char *key, int *buflen, char *value, int *flag)
{
	return RAISE(NULL, get_string(info, key, buflen, value, flag));
}

int PMPI_Info_get(MPI_Info info, const char *key, int valuelen, char *value, int *flag)
{
	CHECK(NULL, ARRAY(value, valuelen));
	int size = (valuelen < LONGEST_VALUE ? valuelen : LONGEST_VALUE) + 1;
	return RAISE(NULL, get_string(info, key, &size, value, flag));
}

int PMPI_Info_get_valuelen(MPI_Info info, const char *key, int *valuelen, int *flag)
{
	int size = 0;
	CHECK(NULL, NOT_NULL(valuelen));
	CHECK(NULL, get_string(info, key, &size, NULL, flag));
	if (*flag)
		*valuelen = size - 1;
	return MPI_SUCCESS;
}

int PMPI_Info_get_nkeys(MPI_Info info, int *nkeys)
{
	struct info *i;
	CHECK(NULL, info_of(info, &i));
	CHECK(NULL, NOT_NULL(nkeys));
	lock();
	*nkeys = i->count;
	unlock();
	return MPI_SUCCESS;
}

int PMPI_Info_get_nthkey(MPI_Info info, int n, char *key)
{
	struct info *i;
	CHECK(NULL, info_of(info, &i));
	CHECK(NULL, NOT_NULL(key));
	lock();
	bool exists = n >= 0 && n < i->count;
	if (exists)
		strcpy(key, i->entries[n].key);
	unlock();
	return RAISE(NULL, exists ? MPI_SUCCESS : REFUSE(MPI_ERR_ARG, "there is no key number %d", n));
}
