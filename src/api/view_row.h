/*
 * view_row.h
 *	  A row of a set-returning function, filled from left to right.
 */
#ifndef WEIR_VIEW_ROW_H
#define WEIR_VIEW_ROW_H

#include "utils/builtins.h"
#include "utils/timestamp.h"

#define MAX_VIEW_COLUMNS 24

typedef struct ViewRow
{
	int count;
	Datum values[MAX_VIEW_COLUMNS];
	bool nulls[MAX_VIEW_COLUMNS];
} ViewRow;

/* After InitMaterializedSRF() */
extern void add_result_row(FunctionCallInfo fcinfo, Datum *values, bool *nulls);

extern Datum text_array(const List *strings);

static inline void
put(ViewRow *row, Datum value, bool present)
{
	row->values[row->count] = value;
	row->nulls[row->count++] = !present;
}

static inline void
put_text(ViewRow *row, const char *text)
{
	bool present = text != NULL && text[0] != '\0';

	put(row, present ? CStringGetTextDatum(text) : 0, present);
}

static inline void
put_count(ViewRow *row, uint64 count)
{
	put(row, Int64GetDatum((int64) count), true);
}

static inline void
put_number(ViewRow *row, double number, bool present)
{
	put(row, Float8GetDatum(number), present);
}

static inline void
put_time(ViewRow *row, TimestampTz time)
{
	put(row, TimestampTzGetDatum(time), time != DT_NOBEGIN);
}

#endif
