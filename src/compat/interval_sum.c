/*
 * interval_sum.c
 *	  Converts between the states of sums of intervals before and since PostgreSQL 17.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "libpq/pqformat.h"
#include "utils/array.h"
#include "utils/timestamp.h"

#include "compat/compat.h"
#include "compat/interval_sum.h"

static const Interval plus_infinity = {PG_INT64_MAX, PG_INT32_MAX, PG_INT32_MAX};
static const Interval minus_infinity = {PG_INT64_MIN, PG_INT32_MIN, PG_INT32_MIN};

static bool
is_same(const Interval *a, const Interval *b)
{
	return a->time == b->time && a->day == b->day && a->month == b->month;
}

bool
interval_is_infinite(const Interval *interval)
{
	return is_same(interval, &plus_infinity) || is_same(interval, &minus_infinity);
}

/* The count and the sum of the finite inputs, then the counts of each infinity */
Datum
interval_sum_serialize(IntervalSum state)
{
	IntervalSum finite = interval_is_infinite(&state.sum) ? (IntervalSum){0} : state;
	StringInfoData bytes;

	pq_begintypsend(&bytes);
	pq_sendint64(&bytes, finite.count);
	pq_sendint64(&bytes, finite.sum.time);
	pq_sendint32(&bytes, finite.sum.day);
	pq_sendint32(&bytes, finite.sum.month);
	pq_sendint64(&bytes, is_same(&state.sum, &plus_infinity) ? state.count : 0);
	pq_sendint64(&bytes, is_same(&state.sum, &minus_infinity) ? state.count : 0);
	return PointerGetDatum(pq_endtypsend(&bytes));
}

IntervalSum
interval_sum_deserialize(Datum bytes)
{
	bytea *value = DatumGetByteaPP(bytes);
	StringInfoData message = {.data = VARDATA_ANY(value), .len = (int) VARSIZE_ANY_EXHDR(value)};
	IntervalSum state;
	int64 plus;
	int64 minus;

	state.count = pq_getmsgint64(&message);
	state.sum.time = pq_getmsgint64(&message);
	state.sum.day = (int32) pq_getmsgint(&message, sizeof(int32));
	state.sum.month = (int32) pq_getmsgint(&message, sizeof(int32));
	plus = pq_getmsgint64(&message);
	minus = pq_getmsgint64(&message);
	pq_getmsgend(&message);

	/* With both infinities, the aggregate's final function raises an error. */
	state.sum = plus > 0 ? plus_infinity : minus > 0 ? minus_infinity : state.sum;
	state.count += plus + minus;
	return state;
}

Datum
interval_sum_to_array(IntervalSum state)
{
	Interval count = {.time = state.count};
	Datum elements[] = {IntervalPGetDatum(&state.sum), IntervalPGetDatum(&count)};

	return PointerGetDatum(construct_array(elements, lengthof(elements), INTERVALOID,
										   sizeof(Interval), false, TYPALIGN_DOUBLE));
}

IntervalSum
interval_sum_from_array(Datum array)
{
	Datum *elements;
	int count;

	deconstruct_array(DatumGetArrayTypeP(array), INTERVALOID, sizeof(Interval), false,
					  TYPALIGN_DOUBLE, &elements, NULL, &count);
	if (count != 2)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("the state of an average of intervals has %d elements", count),
				errhint("Start the query afresh with weir.replace."));
	return (IntervalSum){*DatumGetIntervalP(elements[0]), DatumGetIntervalP(elements[1])->time};
}
