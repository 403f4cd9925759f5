/*
 * generate.c
 *	  weir.generate.
 */
#include "postgres.h"

#include <math.h>

#include "access/relation.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "api/api.h"
#include "api/streams/stream_api.h"
#include "api/view_row.h"
#include "catalog/settings.h"
#include "tuning/models/generator.h"

static void
add_generated(FunctionCallInfo fcinfo, Relation rel, Generator *generator, int count)
{
	TupleDesc desc = RelationGetDescr(rel);
	Datum *values = palloc0(sizeof(Datum) * desc->natts);
	bool *nulls = memset(palloc(desc->natts), true, desc->natts);

	for (int row = 0; row < count; row++)
	{
		const GeneratedColumn *column = generator->columns;

		for (int i = 0; i < desc->natts; i++)
		{
			if (TupleDescAttr(desc, i)->attisdropped)
				continue;
			values[i] = column->values[row];
			nulls[i] = column++->nulls[row];
		}
		add_result_row(fcinfo, values, nulls);
	}
	pfree(values);
	pfree(nulls);
}

WEIR_FUNCTION(weir_generate);
Datum
weir_generate(PG_FUNCTION_ARGS)
{
	Oid relid = get_typ_typrelid(get_fn_expr_argtype(fcinfo->flinfo, 0));
	const Sample *sample;
	Generator *generator;
	ColumnUse *uses;
	Relation rel;

	require_preload();
	if (!OidIsValid(relid) || PG_ARGISNULL(1) || PG_GETARG_INT64(1) < 0 ||
		(!PG_ARGISNULL(2) && !(PG_GETARG_FLOAT8(2) > 0)))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("weir.generate needs a stream, a number of rows and a positive rate"),
				errhint("Call it as weir.generate(NULL::stream, 1000 [, rows_per_second])."));
	rel = open_stream_to_read(relid);
	require_plain_rows(rel, "weir.generate");
	if ((sample = sample_of_relation(relid)) == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("there is no model of stream \"%s\" yet", RelationGetRelationName(rel)),
				errhint("Add some rows, and call weir.sync."));

	/* A number that is made up might not be one of a domain's. */
	uses = palloc(sizeof(ColumnUse) * sample->ncolumns);
	for (int i = 0, column = 0; i < RelationGetNumberOfAttributes(rel); i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(rel), i);

		if (attribute->attisdropped)
			continue;
		uses[column] =
			attribute->atttypid == sample->columns[column].type ? COLUMN_VARIED : COLUMN_REPLAYED;
		column++;
	}
	generator = generator_create(
		sample, uses, PG_ARGISNULL(2) ? sample_rate(sample) : PG_GETARG_FLOAT8(2),
		TIMESTAMP_NOT_FINITE(sample->newest) ? GetCurrentTimestamp() : sample->newest,
		pg_prng_uint64(&pg_global_prng_state));
	InitMaterializedSRF(fcinfo, 0);
	for (int64 left = PG_GETARG_INT64(1); left > 0; left -= BATCH_ROWS)
	{
		CHECK_FOR_INTERRUPTS();
		add_generated(fcinfo, rel, generator,
					  generator_fill(generator, INFINITY, (int) Min(left, BATCH_ROWS)));
	}
	relation_close(rel, NoLock);
	return (Datum) 0;
}
