/*
 * event_time.h
 *	  Which event times a stream accepts.
 *
 * A timestamp without time zone counts as UTC.
 */
#ifndef WEIR_EVENT_TIME_H
#define WEIR_EVENT_TIME_H

#include "datatype/timestamp.h"
#include "utils/rel.h"

typedef struct EventTimeRule
{
	AttrNumber column; /* 0 if there is none */
	TimestampTz latest;
} EventTimeRule;

extern EventTimeRule event_time_rule(Relation rel);

/* Raises an error if the value is null, infinite, or over "max_future" ahead of the clock */
extern void event_time_validate(Relation rel, AttrNumber column, int64 max_future, Datum value,
								bool is_null);

/* Looks at the clock again, and raises an error if the value is still not allowed */
extern void event_time_recheck(Relation rel, EventTimeRule *rule, Datum value, bool is_null);

static inline void
event_time_check(Relation rel, EventTimeRule *rule, Datum value, bool is_null)
{
	if (unlikely(is_null || (int64) value > rule->latest || (int64) value == DT_NOBEGIN))
		event_time_recheck(rel, rule, value, is_null);
}

#endif
