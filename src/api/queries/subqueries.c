/*
 * subqueries.c
 *	  The function that a continuous query's plan calls on the rows of a scalar subquery.
 */
#include "postgres.h"

#include "api/api.h"

WEIR_FUNCTION(weir_one_row);
Datum
weir_one_row(PG_FUNCTION_ARGS)
{
	if (PG_GETARG_INT64(0) > 1)
		ereport(ERROR, errcode(ERRCODE_CARDINALITY_VIOLATION),
				errmsg("more than one row returned by a subquery used as an expression"));
	PG_RETURN_BOOL(PG_GETARG_INT64(0) == 1);
}
