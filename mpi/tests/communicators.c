/* Making, describing and freeing intracommunicators. */
#include "members.h"
#include <malloc.h>
#include <pthread.h>

static int compared(MPI_Comm a, MPI_Comm b)
{
	int result;
	OK(MPI_Comm_compare(a, b, &result));
	return result;
}

static void splitting(void)
{
	MPI_Comm c;
	OK(MPI_Comm_split(MPI_COMM_WORLD, rank == 1 ? MPI_UNDEFINED : 2147483647, -rank / 2, &c));
	TRUE(rank == 1 ? c == MPI_COMM_NULL : compared(c, MPI_COMM_WORLD) == MPI_UNEQUAL && comm_is(c, LIST(2, 3, 0)));
	OK(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, -rank, MPI_INFO_NULL, &c));
	EQUAL(compared(c, MPI_COMM_WORLD), MPI_SIMILAR);
	TRUE(comm_is(c, LIST(3, 2, 1, 0)));

	MPI_Info info;
	OK(MPI_Info_create(&info));
	OK(MPI_Info_set(info, "mpi_hw_resource_type", "mpi_shared_memory"));
	int types[] = {MPI_COMM_TYPE_HW_GUIDED, MPI_UNDEFINED, MPI_COMM_TYPE_HW_UNGUIDED, MPI_COMM_TYPE_HW_GUIDED};
	OK(MPI_Comm_split_type(MPI_COMM_WORLD, types[rank], 0, info, &c));
	TRUE(rank % 3 ? c == MPI_COMM_NULL : comm_is(c, LIST(0, 3)));
	OK(MPI_Info_free(&info));

	/* This is Open MPI's type for a level 2 cache, and MPICH's for a neighbourhood. */
	OK(MPI_Comm_split_type(MPI_COMM_WORLD, 4, 0, MPI_INFO_NULL, &c));
#ifdef OPEN_MPI
	TRUE(comm_is(c, LIST(rank)));
#else
	TRUE(c == MPI_COMM_NULL);
#endif

	MPI_Group g = rank == 0 ? MPI_GROUP_EMPTY : rank == 2 ? group_with(LIST(2)) : group_with(LIST(3, 1));
	OK(MPI_Comm_create(MPI_COMM_WORLD, g, &c));
	TRUE(rank == 0 ? c == MPI_COMM_NULL : rank == 2 ? comm_is(c, LIST(2)) : comm_is(c, LIST(3, 1)));
	OK(MPI_Group_free(&g));
}

static int copies, deletions, refusal;

static int copy(MPI_Comm comm, int key, void *state, void *in, void *out, int *flag)
{
	(void)comm, (void)key, (void)state;
	*(void **)out = in;
	*flag = 1;
	copies++;
	return refusal;
}

static int delete(MPI_Comm comm, int key, void *value, void *state)
{
	(void)comm, (void)key, (void)value, (void)state;
	deletions++;
	return refusal;
}

static void duplicating(void)
{
	MPI_Comm ring, c[4];
	MPI_Request requests[2];
	int key, flag, kind;
	OK(MPI_Cart_create(MPI_COMM_WORLD, 1, &size, (int[]){1}, 0, &ring));
	OK(MPI_Comm_create_keyval(copy, delete, &key, NULL));
	OK(MPI_Comm_set_attr(ring, key, &key));
	OK(MPI_Comm_dup(ring, &c[0]));
	OK(MPI_Comm_dup_with_info(ring, MPI_INFO_NULL, &c[1]));
	OK(MPI_Comm_idup(ring, &c[2], &requests[0]));
	OK(MPI_Comm_idup_with_info(ring, MPI_INFO_ENV, &c[3], &requests[1]));
	EQUAL(copies, 4);
	OK(MPI_Comm_set_errhandler(c[3], MPI_ERRORS_RETURN));
	TRUE(MPI_Send(NULL, 0, MPI_INT, 0, 0, c[3]) != MPI_SUCCESS);
	OK(MPI_Wait(&requests[1], MPI_STATUS_IGNORE));
	OK(MPI_Wait(&requests[0], MPI_STATUS_IGNORE));
	for (int i = 0; i < 4; i++) {
		void *value;
		OK(MPI_Comm_get_attr(c[i], key, &value, &flag));
		TRUE(flag && value == &key);
		OK(MPI_Topo_test(c[i], &kind));
		EQUAL(kind, MPI_CART);
		EQUAL(compared(c[i], c[i]), MPI_IDENT);
		EQUAL(compared(c[i], MPI_COMM_WORLD), MPI_CONGRUENT);
		FAILS(MPI_Comm_size(c[i], NULL), MPI_ERR_ARG); /* so it has the parent's handler */
		TRUE(comm_is(c[i], LIST(0, 1, 2, 3)));
	}
	EQUAL(deletions, 4);

	refusal = MPI_ERR_OTHER;
	FAILS(MPI_Comm_dup(ring, &c[0]), MPI_ERR_OTHER);
	TRUE(c[0] == MPI_COMM_NULL);
	FAILS(MPI_Comm_free(&ring), MPI_ERR_OTHER);
	refusal = MPI_SUCCESS;
	OK(MPI_Comm_free(&ring));
	OK(MPI_Comm_free_keyval(&key));
}

static void *create_with_tag(void *tag)
{
	MPI_Group g = group_with(LIST(2, 0, 3));
	for (int i = 0; i < 5; i++) {
		MPI_Comm c;
		if (i % 2)
			OK(MPI_Comm_create_from_group(g, tag, MPI_INFO_NULL, MPI_ERRORS_RETURN, &c));
		else
			OK(MPI_Comm_create_group(MPI_COMM_WORLD, g, *(char *)tag, &c));
		TRUE(comm_is(c, LIST(2, 0, 3)));
	}
	OK(MPI_Group_free(&g));
	return NULL;
}

static void subgroups(void)
{
	MPI_Comm c;
	pthread_t other;
	if (rank != 1) {
		EQUAL(pthread_create(&other, NULL, create_with_tag, "a"), 0);
		create_with_tag("b");
		EQUAL(pthread_join(other, NULL), 0);
	}
	OK(MPI_Comm_create_group(MPI_COMM_WORLD, MPI_GROUP_EMPTY, 0, &c));
	TRUE(c == MPI_COMM_NULL);
	OK(MPI_Comm_create_from_group(MPI_GROUP_EMPTY, "", MPI_INFO_NULL, MPI_ERRORS_RETURN, &c));
	TRUE(c == MPI_COMM_NULL);
}

static void names_and_hints(void)
{
	char name[MPI_MAX_OBJECT_NAME + 9] = "";
	int length, keys;
	MPI_Comm c;
	MPI_Info info;
	OK(MPI_Comm_get_name(MPI_COMM_SELF, name, &length));
	TRUE(length == 13 && !strcmp(name, "MPI_COMM_SELF"));
	OK(MPI_Comm_dup(MPI_COMM_SELF, &c));
	OK(MPI_Comm_get_name(c, name, &length));
	TRUE(length == 0 && !name[0]);
	memset(name, 'x', sizeof name - 1);
	OK(MPI_Comm_set_name(c, name));
	OK(MPI_Comm_get_name(c, name, &length));
	TRUE(length == MPI_MAX_OBJECT_NAME - 1 && !name[length]);
	OK(MPI_Comm_set_info(c, MPI_INFO_ENV));
	OK(MPI_Comm_get_info(c, &info));
	OK(MPI_Info_get_nkeys(info, &keys));
	EQUAL(keys, 0);
	OK(MPI_Info_free(&info));
	TRUE(comm_is(c, LIST(rank)));
}

static void requests_outlive_it(void)
{
	MPI_Comm c, copy, stale;
	MPI_Request send, receive, duplication;
	int got = -1;
	OK(MPI_Comm_dup(MPI_COMM_WORLD, &c));
	OK(MPI_Irecv(&got, 1, MPI_INT, rank ^ 1, 0, c, &receive));
	OK(MPI_Send_init(&rank, 1, MPI_INT, rank ^ 1, 0, c, &send));
	OK(MPI_Comm_idup(c, &copy, &duplication));
	stale = c;
	OK(MPI_Comm_free(&c));
	FAILS(MPI_Comm_free(&stale), MPI_ERR_COMM);
	OK(MPI_Start(&send));
	OK(MPI_Wait(&receive, MPI_STATUS_IGNORE));
	EQUAL(got, rank ^ 1);
	OK(MPI_Wait(&send, MPI_STATUS_IGNORE));
	OK(MPI_Request_free(&send));
	OK(MPI_Wait(&duplication, MPI_STATUS_IGNORE));
	TRUE(comm_is(copy, LIST(0, 1, 2, 3)));
}

static void nothing_is_left(void)
{
	size_t before = mallinfo2().uordblks;
	for (int i = 0; i < 2000; i++) {
		MPI_Comm c, copy;
		MPI_Request request;
		OK(MPI_Comm_split(MPI_COMM_SELF, 0, 0, &c));
		OK(MPI_Comm_idup(c, &copy, &request));
		OK(MPI_Comm_free(&c));
		OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
		OK(MPI_Comm_free(&copy));
	}
	TRUE(mallinfo2().uordblks < before + 2000 * 16);
}

static void mistakes(void)
{
	MPI_Comm c = MPI_COMM_WORLD;
	MPI_Group g = group_with(LIST(rank ^ 1));
	int n;
	FAILS(MPI_Comm_free(&c), MPI_ERR_COMM);
	FAILS(MPI_Comm_dup(MPI_COMM_NULL, &c), MPI_ERR_COMM);
	FAILS(MPI_Comm_dup(MPI_COMM_WORLD, NULL), MPI_ERR_ARG);
	FAILS(MPI_Comm_idup(MPI_COMM_WORLD, &c, NULL), MPI_ERR_ARG);
	FAILS(MPI_Comm_split(MPI_COMM_WORLD, -5, 0, &c), MPI_ERR_ARG);
	FAILS(MPI_Comm_split_type(MPI_COMM_WORLD, 999, 0, MPI_INFO_NULL, &c), MPI_ERR_ARG);
	FAILS(MPI_Comm_create(MPI_COMM_SELF, g, &c), MPI_ERR_GROUP);
	FAILS(MPI_Comm_create(MPI_COMM_SELF, MPI_GROUP_NULL, &c), MPI_ERR_GROUP);
	FAILS(MPI_Comm_create_group(MPI_COMM_WORLD, g, -1, &c), MPI_ERR_TAG);
	FAILS(MPI_Comm_create_from_group(g, "", MPI_INFO_NULL, MPI_ERRORS_RETURN, &c), MPI_ERR_GROUP);
	FAILS(MPI_Comm_create_from_group(g, NULL, MPI_INFO_NULL, MPI_ERRORS_RETURN, &c), MPI_ERR_ARG);
	FAILS(MPI_Comm_compare(MPI_COMM_WORLD, MPI_COMM_NULL, &n), MPI_ERR_COMM);
	FAILS(MPI_Comm_set_name(MPI_COMM_WORLD, NULL), MPI_ERR_ARG);
	FAILS(MPI_Comm_remote_size(MPI_COMM_WORLD, &n), MPI_ERR_COMM);
	FAILS(MPI_Comm_remote_group(MPI_COMM_WORLD, &g), MPI_ERR_COMM);
	TRUE(reaches(MPI_COMM_WORLD, LIST(0, 1, 2, 3)));
}

int main(void)
{
	begin_at(MPI_THREAD_MULTIPLE);
	splitting();
	duplicating();
	subgroups();
	names_and_hints();
	requests_outlive_it();
	nothing_is_left();
	mistakes();
	return end();
}
