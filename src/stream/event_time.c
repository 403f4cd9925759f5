/*
 * event_time.c
 *	  Guards the event time, since one row from the far future would close
 *	  every window.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/timestamp.h"

#include "catalog/stream_options.h"
#include "stream/event_time.h"

EventTimeRule
event_time_rule(Relation rel)
{
	StreamOptions options = stream_options(rel);

	return (EventTimeRule){options.event_time,
						   GetCurrentStatementStartTimestamp() + options.values[OPTION_MAX_FUTURE]};
}

void
event_time_validate(Relation rel, AttrNumber column, int64 max_future, Datum value, bool is_null)
{
	const char *name = NameStr(TupleDescAttr(RelationGetDescr(rel), column - 1)->attname);

	if (is_null)
		ereport(ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
				errmsg("event time \"%s\" of stream \"%s\" cannot be null", name,
					   RelationGetRelationName(rel)),
				errhint("Give every row a time, or the column a default such as now()."),
				errtablecol(rel, column));
	if (TIMESTAMP_NOT_FINITE(DatumGetTimestampTz(value)))
		ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
				errmsg("event time \"%s\" of stream \"%s\" cannot be infinite", name,
					   RelationGetRelationName(rel)),
				errhint("To close windows, call weir.advance."), errtablecol(rel, column));
	if (DatumGetTimestampTz(value) > GetCurrentTimestamp() + max_future)
		ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
				errmsg("event time \"%s\" of stream \"%s\" is too far in the future", name,
					   RelationGetRelationName(rel)),
				errdetail("It is %s.", timestamptz_to_str(DatumGetTimestampTz(value))),
				errhint("Check the sender's clock, or raise the option weir.max_future."),
				errtablecol(rel, column));
}

void
event_time_recheck(Relation rel, EventTimeRule *rule, Datum value, bool is_null)
{
	int64 max_future = stream_options(rel).values[OPTION_MAX_FUTURE];

	event_time_validate(rel, rule->column, max_future, value, is_null);
	rule->latest = GetCurrentTimestamp() + max_future;
}
