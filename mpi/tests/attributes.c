/* Keyvals and attributes. ranks: 2 */
#include "check.h"

#include <pthread.h>

/* Values point into this. The callbacks return the int that is their keyval's state. */
static char letters[] = "abcdefgh", deleted[16];
static int succeed = MPI_SUCCESS;

static int copy_next(MPI_Comm comm, int keyval, void *state, void *in, void *out, int *flag)
{
	(void)comm, (void)keyval;
	*(char **)out = (char *)in + 1;
	*flag = 1;
	return *(int *)state;
}

static char letter_at(MPI_Comm comm, int keyval)
{
	char *value;
	int flag;
	OK(MPI_Comm_get_attr(comm, keyval, &value, &flag));
	return flag ? *value : 0;
}

static int note_deletion(MPI_Comm comm, int keyval, void *value, void *state)
{
	EQUAL(letter_at(comm, keyval), *(char *)value); /* the communicator still works */
	if (*(int *)state == MPI_SUCCESS)
		strncat(deleted, value, 1);
	return *(int *)state;
}

#define DELETED(want) (EQUAL(strcmp(deleted, want), 0), *deleted = 0)

static void copies(void)
{
	MPI_Comm comm, dup, split;
	int next, same, none;
	OK(MPI_Comm_create_keyval(copy_next, note_deletion, &next, &succeed));
	OK(MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &same, NULL));
	OK(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, note_deletion, &none, &succeed));
	OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
	OK(MPI_Comm_set_attr(comm, next, &letters[0]));
	OK(MPI_Comm_set_attr(comm, next, &letters[1]));
	DELETED("a");
	OK(MPI_Comm_set_attr(comm, same, &letters[4]));
	OK(MPI_Comm_set_attr(comm, none, &letters[5]));
	OK(MPI_Comm_dup(comm, &dup));
	TRUE(letter_at(dup, next) == 'c' && letter_at(dup, same) == 'e' && !letter_at(dup, none));
	OK(MPI_Comm_split(comm, 0, 0, &split));
	TRUE(!letter_at(split, same));
	OK(MPI_Comm_delete_attr(dup, next));
	TRUE(!letter_at(dup, next));
	DELETED("c");

	int stale = next;
	OK(MPI_Comm_free_keyval(&next));
	OK(MPI_Comm_free_keyval(&same));
	OK(MPI_Comm_free_keyval(&none));
	EQUAL(next, MPI_KEYVAL_INVALID);
	OK(MPI_Comm_free(&comm));
	DELETED("fb");
	FAILS(MPI_Comm_set_attr(dup, stale, NULL), MPI_ERR_KEYVAL);
	OK(MPI_Comm_free(&dup));
	OK(MPI_Comm_free(&split));
}

static void failing_callbacks(void)
{
	MPI_Comm comm, dup;
	int good, bad, result = MPI_ERR_OTHER, flag;
	char *value;
	OK(MPI_Keyval_create(copy_next, note_deletion, &good, &succeed));
	OK(MPI_Keyval_create(copy_next, note_deletion, &bad, &result));
	OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
	OK(MPI_Attr_put(comm, good, &letters[0]));
	OK(MPI_Attr_put(comm, bad, &letters[3]));
	FAILS(MPI_Comm_dup(comm, &dup), MPI_ERR_OTHER);
	DELETED("b");
	FAILS(MPI_Attr_put(comm, bad, &letters[4]), MPI_ERR_OTHER);
	FAILS(MPI_Attr_delete(comm, bad), MPI_ERR_OTHER);
	FAILS(MPI_Comm_free(&comm), MPI_ERR_OTHER);
	OK(MPI_Attr_get(comm, bad, &value, &flag));
	TRUE(flag && *value == 'd');
	result = MPI_SUCCESS;
	OK(MPI_Comm_free(&comm));
	DELETED("da");
	OK(MPI_Keyval_free(&good));
	OK(MPI_Keyval_free(&bad));
	FAILS(MPI_Keyval_free(&bad), MPI_ERR_KEYVAL);
}

static int note_type_deletion(MPI_Datatype type, int keyval, void *value, void *state)
{
	(void)type, (void)keyval, (void)state;
	strncat(deleted, value, 1);
	return MPI_SUCCESS;
}

static void datatypes(void)
{
	MPI_Datatype dup;
	int keyval, flag;
	char *value;
	OK(MPI_Type_create_keyval(MPI_TYPE_DUP_FN, note_type_deletion, &keyval, NULL));
	OK(MPI_Type_set_attr(MPI_INT, keyval, &letters[2]));
	OK(MPI_Type_dup(MPI_INT, &dup));
	OK(MPI_Type_delete_attr(MPI_INT, keyval));
	OK(MPI_Type_get_attr(MPI_INT, keyval, &value, &flag));
	TRUE(!flag);
	OK(MPI_Type_get_attr(dup, keyval, &value, &flag));
	TRUE(flag && *value == 'c');
	OK(MPI_Type_free(&dup));
	DELETED("cc");
	FAILS(MPI_Comm_set_attr(MPI_COMM_WORLD, keyval, NULL), MPI_ERR_KEYVAL);
	FAILS(MPI_Type_get_attr(MPI_INT, MPI_TAG_UB, &value, &flag), MPI_ERR_KEYVAL);
	FAILS(MPI_Type_set_attr(MPI_DATATYPE_NULL, keyval, NULL), MPI_ERR_TYPE);
	OK(MPI_Type_free_keyval(&keyval));
}

static int number_at(int keyval)
{
	int *value, flag;
	OK(MPI_Comm_get_attr(MPI_COMM_WORLD, keyval, &value, &flag));
	return flag ? *value : MPI_UNDEFINED;
}

static void predefined(void)
{
	int tag = number_at(MPI_TAG_UB);
	MPI_Status status;
	OK(MPI_Sendrecv(NULL, 0, MPI_INT, 1 - rank, tag, NULL, 0, MPI_INT, 1 - rank, MPI_ANY_TAG, MPI_COMM_WORLD, &status));
	TRUE(status.MPI_TAG == tag && tag >= 32767);
	EQUAL(number_at(MPI_HOST), MPI_PROC_NULL);
	EQUAL(number_at(MPI_IO), MPI_ANY_SOURCE);
	EQUAL(number_at(MPI_WTIME_IS_GLOBAL), 0);
	EQUAL(number_at(MPI_APPNUM), 0);
	EQUAL(number_at(MPI_FT), 1);
	FAILS(MPI_Comm_set_attr(MPI_COMM_WORLD, MPI_TAG_UB, &tag), MPI_ERR_KEYVAL);
	FAILS(MPI_Comm_delete_attr(MPI_COMM_WORLD, MPI_TAG_UB), MPI_ERR_KEYVAL);
}

static void *churn(void *letter)
{
	for (int i = 0; i < 2000; i++) {
		int keyval;
		OK(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &keyval, NULL));
		OK(MPI_Comm_set_attr(MPI_COMM_WORLD, keyval, letter));
		EQUAL(letter_at(MPI_COMM_WORLD, keyval), *(char *)letter);
		OK(MPI_Comm_delete_attr(MPI_COMM_WORLD, keyval));
		OK(MPI_Comm_free_keyval(&keyval));
	}
	return NULL;
}

int main(void)
{
	begin_at(MPI_THREAD_MULTIPLE);
	copies();
	failing_callbacks();
	datatypes();
	predefined();

	pthread_t other;
	pthread_create(&other, NULL, churn, &letters[0]);
	churn(&letters[1]);
	pthread_join(other, NULL);

	for (int i = 0; i < 4; i++) {
		int keyval;
		OK(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, note_deletion, &keyval, &succeed));
		OK(MPI_Comm_set_attr(i == 2 ? MPI_COMM_WORLD : MPI_COMM_SELF, keyval, &letters[i]));
	}
	OK(end());
	DELETED("dbac");
	return 0;
}
