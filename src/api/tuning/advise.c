/*
 * advise.c
 *	  weir.advise.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/array.h"
#include "utils/fmgroids.h"

#include "api/api.h"
#include "api/view_row.h"
#include "catalog/settings.h"
#include "compat/compat.h"
#include "tuning/advice/advice.h"

#define MAX_ENTRIES 1000
#define MIN_THOROUGH_ENTRIES 50

static Datum
table_array(const List *relids)
{
	ArrayBuildState *array = initArrayResult(REGCLASSOID, CurrentMemoryContext, false);
	ListCell *cell;

	foreach(cell, relids)
		accumArrayResult(array, ObjectIdGetDatum(lfirst_oid(cell)), false, REGCLASSOID,
						 CurrentMemoryContext);
	return makeArrayResult(array, CurrentMemoryContext);
}

static char *
call_to_paste(const Declaration *declaration)
{
	StringInfo call = makeStringInfo();

	appendStringInfo(call, "SELECT weir.accelerate(%s, %s", quote_literal_cstr(declaration->name),
					 quote_literal_cstr(declaration->sql));
	if (declaration->type_names != NIL)
		appendStringInfo(call, ", types => %s",
						 quote_literal_cstr(OidOutputFunctionCall(
							 F_ARRAY_OUT, text_array(declaration->type_names))));
	if (strcmp(declaration->search_path, current_search_path()) != 0)
		appendStringInfo(call, ", search_path => %s", quote_literal_cstr(declaration->search_path));
	appendStringInfoString(call, ");");
	return call->data;
}

static void
add_advice_row(FunctionCallInfo fcinfo, const Advice *advice, int rank)
{
	bool is_possible = advice->refusal == NULL;
	bool is_needed = is_possible && !advice->is_served;
	ViewRow row = {0};

	put(&row, Int32GetDatum(rank), true);
	put_text(&row, advice->text);
	put_count(&row, advice->calls);
	put(&row, Float8GetDatum(advice->total_ms), true);
	put(&row, Float8GetDatum(advice->fraction), true);
	put(&row, table_array(advice->tables), advice->tables != NIL);
	put(&row, Float8GetDatum(advice->stability), advice->tables != NIL);
	put(&row, Int64GetDatum(is_needed ? advice->bytes_needed : 0), is_possible);
	put(&row, BoolGetDatum(is_possible), true);
	put_text(&row, is_possible && !is_needed ?
					   psprintf("it is already declared as \"%s\"", advice->declared_as) :
					   advice->refusal);
	put_text(&row, is_needed ? call_to_paste(&advice->declaration) : NULL);
	put(&row, BoolGetDatum(advice->is_verified), is_possible);
	put_text(&row, advice->declared_as);
	add_result_row(fcinfo, row.values, row.nulls);
}

WEIR_FUNCTION(weir_advise);
Datum
weir_advise(PG_FUNCTION_ARGS)
{
	int max_rows = PG_GETARG_INT32(0);
	List *ranking;

	require_preload();
	if (max_rows < 1 || max_rows > MAX_ENTRIES)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid value for max_rows: %d", max_rows),
				errhint("Ask for 1 to %d rows.", MAX_ENTRIES));
	ranking = advice_gather((Effort){MAX_ENTRIES, Max(max_rows, MIN_THOROUGH_ENTRIES)});

	InitMaterializedSRF(fcinfo, 0);
	for (int i = 0; i < Min(list_length(ranking), max_rows); i++)
		add_advice_row(fcinfo, list_nth(ranking, i), i + 1);
	return (Datum) 0;
}
