/* Info objects: lists of keys with values. All of it works before MPI_Init. */

struct info;

/* Checks an argument that gives hints, and so may be MPI_INFO_NULL. */
int hints_check(MPI_Info hints);
/* Copies as much of a key's value as fits, if the hints have that key. */
bool hints_get(MPI_Info hints, const char *key, char *value, int size);

/* Returns an empty one, which is the program's to free. */
struct info *info_new(MPI_Info *handle);
/* Cuts a value that is too long. */
void info_put(struct info *info, const char *key, const char *value);
void info_put_number(struct info *info, const char *key, int value);

/* Adds to MPI_INFO_ENV what is known only once the process has joined its job. */
void info_describe_job(void);

/* The names of the levels of thread support, as info objects spell them. */
extern const char *const thread_level_names[MPI_THREAD_MULTIPLE + 1];

/* Gives a text to a program as MPI 4 does: *size is that of the buffer, which may be 0, and becomes what the text needs. */
void give_string(const char *text, char *buffer, int *size);
