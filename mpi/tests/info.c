/* Info objects, before MPI_Init, during the job and after it. ranks: 2 */
#include "check.h"

#include <unistd.h>

static const char *value_of(MPI_Info info, const char *key)
{
	static char value[MPI_MAX_INFO_VAL + 1];
	int flag;
	OK(MPI_Info_get(info, key, MPI_MAX_INFO_VAL, value, &flag));
	return flag ? value : "unset";
}

#define HAS(info, key, want) EQUAL(strcmp(value_of(info, key), want), 0)

static void keys_keep_their_order(void)
{
	MPI_Info info, copy;
	char key[MPI_MAX_INFO_KEY + 1];
	int n;
	OK(MPI_Info_create(&info));
	for (int i = 0; i < 20; i++) {
		sprintf(key, "%d", i);
		OK(MPI_Info_set(info, key, "old"));
	}
	OK(MPI_Info_set(info, "3", "new"));
	OK(MPI_Info_delete(info, "0"));
	OK(MPI_Info_dup(info, &copy));
	OK(MPI_Info_set(info, "3", "newer"));
	OK(MPI_Info_free(&info));
	TRUE(info == MPI_INFO_NULL);
	OK(MPI_Info_get_nkeys(copy, &n));
	EQUAL(n, 19);
	for (int i = 0; i < n; i++) {
		OK(MPI_Info_get_nthkey(copy, i, key));
		EQUAL(atoi(key), i + 1);
		HAS(copy, key, i == 2 ? "new" : "old");
	}
	HAS(copy, "0", "unset");
	OK(MPI_Info_free(&copy));
}

static void short_buffers(MPI_Info info)
{
	char value[8] = "xxxxxxx";
	int length = 0, flag;
	OK(MPI_Info_get_string(info, "word", &length, NULL, &flag));
	TRUE(flag && length == 6);
	length = 3;
	OK(MPI_Info_get_string(info, "word", &length, value, &flag));
	TRUE(length == 6 && memcmp(value, "he\0x", 4) == 0);
	OK(MPI_Info_get(info, "word", 3, value, &flag));
	TRUE(memcmp(value, "hel\0x", 5) == 0);
	OK(MPI_Info_get_valuelen(info, "word", &length, &flag));
	TRUE(flag && length == 5);
	OK(MPI_Info_get_valuelen(info, "Word", &length, &flag));
	TRUE(!flag && length == 5);
}

static void bad_arguments(MPI_Info info)
{
	char text[MPI_MAX_INFO_VAL + 2] = "";
	int n;
	FAILS(MPI_Info_set(info, "", "v"), MPI_ERR_INFO_KEY);
	memset(text, 'a', sizeof text - 1);
	FAILS(MPI_Info_set(info, text, "v"), MPI_ERR_INFO_KEY);
	FAILS(MPI_Info_set(info, "k", text), MPI_ERR_INFO_VALUE);
	FAILS(MPI_Info_delete(info, "k"), MPI_ERR_INFO_NOKEY);
	FAILS(MPI_Info_get_nthkey(info, 1, text), MPI_ERR_ARG);
	FAILS(MPI_Info_get(info, "word", -1, text, &n), MPI_ERR_ARG);
	FAILS(MPI_Info_get_nkeys(MPI_INFO_NULL, &n), MPI_ERR_INFO);
	FAILS(MPI_Info_create(NULL), MPI_ERR_ARG);
	FAILS(MPI_Info_free(&(MPI_Info){MPI_INFO_ENV}), MPI_ERR_INFO);
	OK(MPI_Info_free(&(MPI_Info){info}));
	FAILS(MPI_Info_get_nkeys(info, &n), MPI_ERR_INFO);
}

int main(int argc, char **argv)
{
	MPI_Info early, made;
	char directory[MPI_MAX_INFO_VAL];
	OK(MPI_Info_create(&early));
	OK(MPI_Info_set(early, "word", "hello"));
	OK(MPI_Info_create_env(3, (char *[]){"solver", "-n", "5"}, &made));
	HAS(made, "command", "solver");
	HAS(made, "argv", "-n 5");

	begin_at(MPI_THREAD_FUNNELED);
	EQUAL(argc, 1);
	HAS(MPI_INFO_ENV, "command", argv[0]);
	HAS(MPI_INFO_ENV, "argv", "unset");
	HAS(MPI_INFO_ENV, "wdir", getcwd(directory, sizeof directory));
	HAS(MPI_INFO_ENV, "thread_level", "MPI_THREAD_FUNNELED");
	EQUAL(atoi(value_of(MPI_INFO_ENV, "maxprocs")), size);
	short_buffers(early);
	bad_arguments(early);
	OK(end());

	keys_keep_their_order();
	return MPI_Info_free(&made);
}
