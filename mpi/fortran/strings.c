/* Fortran's strings, and the calls that count their characters. */
#include "binding.h"

#include <stdio.h>

void *reserve(size_t count, size_t size)
{
	void *memory = calloc(count ? count : 1, size);
	if (!memory) {
		fputs("muster: out of memory\n", stderr);
		PMPI_Abort(MPI_COMM_WORLD, MPI_ERR_NO_MEM);
	}
	return memory;
}

char *name_to_c(const char *text, int length)
{
	while (length > 0 && text[length - 1] == ' ')
		length--;
	return memcpy(reserve(length + 1, 1), text, length);
}

char *string_to_c(const char *text, int length)
{
	for (; length > 0 && *text == ' '; length--)
		text++;
	return name_to_c(text, length);
}

void string_to_fortran(char *padded, int length, const char *text)
{
	memset(padded, ' ', length);
	memcpy(padded, text, strnlen(text, length));
}

/* The value stays as it was if the key is not set. */
EXPORT void pmpi_info_get_(MPI_Fint *info, char *key, int *valuelen, char *value, int *flag, MPI_Fint *ierror, int key_length, int value_length)
{
	OWNED char *c_key = string_to_c(key, key_length);
	char text[LONGEST_STRING + 1];
	int room = *valuelen < LONGEST_STRING ? *valuelen : LONGEST_STRING;
	if (give_code(ierror, PMPI_Info_get(PMPI_Info_f2c(*info), c_key, room, text, flag)) == MPI_SUCCESS && *flag)
		string_to_fortran(value, value_length, text);
}

/* In the next two C counts a terminator, which Fortran does not. A length of 0 only asks for the right one. */
static int room_in_c(int length) { return length <= 0 ? length : length < LONGEST_STRING ? length + 1 : LONGEST_STRING + 1; }

static void give_counted(char *padded, int padded_length, int *length, const char *text, int needed_in_c)
{
	if (*length > 0)
		string_to_fortran(padded, padded_length, text);
	*length = needed_in_c - 1;
}

EXPORT void pmpi_info_get_string_(MPI_Fint *info, char *key, int *buflen, char *value, int *flag, MPI_Fint *ierror, int key_length, int value_length)
{
	OWNED char *c_key = string_to_c(key, key_length);
	char text[LONGEST_STRING + 1];
	int room = room_in_c(*buflen);
	if (give_code(ierror, PMPI_Info_get_string(PMPI_Info_f2c(*info), c_key, &room, text, flag)) == MPI_SUCCESS && *flag)
		give_counted(value, value_length, buflen, text, room);
}

EXPORT void pmpi_session_get_nth_pset_(MPI_Fint *session, MPI_Fint *info, int *n, int *pset_len, char *name, MPI_Fint *ierror, int name_length)
{
	char text[LONGEST_STRING + 1];
	MPI_Session c_session = PMPI_Session_f2c(*session);
	int room = room_in_c(*pset_len), needed = 0;
	/* C gives the whole length only when it is asked for nothing else. */
	int code = PMPI_Session_get_nth_pset(c_session, PMPI_Info_f2c(*info), *n, &needed, text);
	if (code == MPI_SUCCESS)
		code = PMPI_Session_get_nth_pset(c_session, PMPI_Info_f2c(*info), *n, &room, text);
	if (give_code(ierror, code) == MPI_SUCCESS)
		give_counted(name, name_length, pset_len, text, needed);
}
