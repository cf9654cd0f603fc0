/* A status holds bytes, which a datatype turns into counts and basic elements. */
#include "front.h"
#include "typemap.h"

enum unit { BYTES, ELEMENTS };

static MPI_Count amount(const struct datatype *t, enum unit unit) { return unit == BYTES ? t->size : t->elements; }

/* Converts the first n bytes of copies of t to elements, or the reverse. It is MPI_UNDEFINED within an element. */
static MPI_Count convert(const struct datatype *t, MPI_Count n, enum unit from, enum unit to)
{
	if (t->size == 0)
		return n == 0 ? 0 : MPI_UNDEFINED;
	for (__int128 result = 0;;) {
		MPI_Count repeats = t->members ? t->repeats : 1, one = amount(t, from) / repeats;
		result += (__int128)(n / one) * (amount(t, to) / repeats);
		if ((n %= one) == 0)
			return result <= INT64_MAX ? (MPI_Count)result : MPI_UNDEFINED;
		if (!t->members)
			return MPI_UNDEFINED;
		const struct member *m = t->members;
		for (; n >= m->length * amount(m->type, from); m++) {
			n -= m->length * amount(m->type, from);
			result += m->length * amount(m->type, to);
		}
		t = m->type;
	}
}

int PMPI_Get_count(const MPI_Status *status, MPI_Datatype datatype, int *count)
{
	DATATYPE(t, datatype);
	CHECK(NULL, STATUS_GIVEN(status));
	CHECK(NULL, NOT_NULL(count));
	MPI_Count bytes = status_bytes(status);
	*count = bytes == 0 ? 0 : t->size > 0 && bytes % t->size == 0 ? int_or_undefined(bytes / t->size) : MPI_UNDEFINED;
	return MPI_SUCCESS;
}

int PMPI_Get_elements(const MPI_Status *status, MPI_Datatype datatype, int *count)
{
	DATATYPE(t, datatype);
	CHECK(NULL, STATUS_GIVEN(status));
	CHECK(NULL, NOT_NULL(count));
	*count = int_or_undefined(convert(t, status_bytes(status), BYTES, ELEMENTS));
	return MPI_SUCCESS;
}

int PMPI_Get_elements_x(const MPI_Status *status, MPI_Datatype datatype, MPI_Count *count)
{
	DATATYPE(t, datatype);
	CHECK(NULL, STATUS_GIVEN(status));
	CHECK(NULL, NOT_NULL(count));
	*count = convert(t, status_bytes(status), BYTES, ELEMENTS);
	return MPI_SUCCESS;
}

static int set_elements(MPI_Status *status, const struct datatype *t, MPI_Count count)
{
	TRY(STATUS_GIVEN(status));
	TRY(datatype_check(t));
	TRY(COUNT_GIVEN(count));
	MPI_Count bytes = convert(t, count, ELEMENTS, BYTES);
	if (bytes == MPI_UNDEFINED)
		return REFUSE(MPI_ERR_COUNT, "no message of the datatype has %lld elements", (long long)count);
	status_hide(status, bytes, status_cancelled(status));
	return MPI_SUCCESS;
}

int PMPI_Status_set_elements(MPI_Status *status, MPI_Datatype datatype, int count)
{
	return RAISE(NULL, set_elements(status, datatype_of(datatype), count));
}

int PMPI_Status_set_elements_x(MPI_Status *status, MPI_Datatype datatype, MPI_Count count)
{
	return RAISE(NULL, set_elements(status, datatype_of(datatype), count));
}
