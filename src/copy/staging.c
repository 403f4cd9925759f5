/*
 * staging.c
 *	  The rows that a COPY has parsed and not yet written, column by column.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "column/block.h"
#include "copy/staging.h"
#include "stream/writer.h"

/* A stream of hundreds of columns gets shorter blocks. */
#define MAX_ARRAY_BYTES (16 * 1024 * 1024)

void
staging_init(Staging *staging, Relation rel)
{
	int ncolumns = RelationGetNumberOfAttributes(rel);

	*staging = (Staging){
		.rel = rel,
		.capacity = Min(BLOCK_ROWS, MAX_ARRAY_BYTES / sizeof(Datum) / ncolumns),
		.values = palloc(ncolumns * sizeof(Datum *)),
		.nulls = palloc(ncolumns * sizeof(bool *)),
	};
	staging->overflow =
		AllocSetContextCreate(CurrentMemoryContext, "weir COPY values", ALLOCSET_DEFAULT_SIZES);
	for (int i = 0; i < ncolumns; i++)
	{
		staging->values[i] = palloc(staging->capacity * sizeof(Datum));
		staging->nulls[i] = memset(palloc(staging->capacity), true, staging->capacity);
		if (staging->space == NULL && !TupleDescAttr(RelationGetDescr(rel), i)->attbyval)
			staging->space = palloc(BLOCK_BYTES);
	}
}

void
staging_store(Staging *staging, int attribute, Datum value, bool is_null)
{
	Form_pg_attribute column = TupleDescAttr(RelationGetDescr(staging->rel), attribute);

	if (is_null)
		value = 0;
	else if (!column->attbyval)
	{
		Size size;

		if (column->attlen == -1)
			value = PointerGetDatum(PG_DETOAST_DATUM_PACKED(value));
		size = datumGetSize(value, false, column->attlen);
		value =
			PointerGetDatum(memcpy(staging_allocate(staging, size), DatumGetPointer(value), size));
	}
	staging->values[attribute][staging->count] = value;
	staging->nulls[attribute][staging->count] = is_null;
}

void
staging_write(Staging *staging, CommandId cid)
{
	MemoryContext previous;

	if (staging->count == 0)
		return;

	/* Whatever the writer leaves behind goes with the overflow. */
	previous = MemoryContextSwitchTo(staging->overflow);
	stream_write_block(staging->rel, cid, staging->values, (const bool *const *) staging->nulls,
					   staging->count);
	MemoryContextSwitchTo(previous);

	MemoryContextReset(staging->overflow);
	staging->count = 0;
	staging->used_bytes = 0;
}
