/*
 * retired.c
 *	  Entry points that an older script of the extension names, and nothing calls.
 *
 * PostgreSQL looks a C function up when it is created, so CREATE EXTENSION and
 * pg_upgrade need them for as long as that script is installed.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "api/api.h"

static Datum
refuse_call(FunctionCallInfo fcinfo)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("weir.%s is no longer part of weir", get_func_name(fcinfo->flinfo->fn_oid)),
			errhint("Run ALTER EXTENSION weir UPDATE."));
	pg_unreachable();
}

#define RETIRED_FUNCTION(name)                                                                     \
	WEIR_FUNCTION(name);                                                                           \
	Datum name(PG_FUNCTION_ARGS)                                                                   \
	{                                                                                              \
		return refuse_call(fcinfo);                                                                \
	}                                                                                              \
	extern int no_such_variable

RETIRED_FUNCTION(weir_float_change);
RETIRED_FUNCTION(weir_float_sum);
RETIRED_FUNCTION(weir_real_sum);
RETIRED_FUNCTION(weir_float_avg);
RETIRED_FUNCTION(weir_numeric_change);
RETIRED_FUNCTION(weir_numeric_sum);
RETIRED_FUNCTION(weir_numeric_avg);
