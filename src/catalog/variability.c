/*
 * variability.c
 *	  Classifies functions by what their results vary with.
 */
#include "postgres.h"

#include <fnmatch.h>

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "utils/fmgroids.h"
#include "utils/syscache.h"

#include "catalog/variability.h"

/*
 * The built-in STABLE functions that read nothing but their arguments, settings, and the
 * definitions of types.  One that a later PostgreSQL adds is not trusted until it is listed.
 */
static const char *const follow_settings[] = {
	/* clang-format off */
	"date*", "time*", "interval_*", "extract", "make_timestamptz", "overlaps", "in_range",
	"generate_series", "to_char", "to_date", "to_number", "to_timestamp",
	"cash_*", "money", "numeric",
	"concat*", "convert*", "format", "length", "quote_*", "textanycat", "anytextcat", "*send",
	"array_*", "record_*", "range_*", "multirange_*", "domain_in", "enum_*",
	"json*", "to_json*", "row_to_json", "xml*", "pg_typeof", "pg_column_*",
	"*to_tsquery", "to_tsvector", "ts_headline", "ts_match_*", "regconfigin"
	/* clang-format on */
};

static bool
takes(Form_pg_proc function, Oid type)
{
	for (int i = 0; i < function->pronargs; i++)
	{
		if (function->proargtypes.values[i] == type)
			return true;
	}
	return false;
}

static bool
is_named(Form_pg_proc function, const char *pattern)
{
	return fnmatch(pattern, NameStr(function->proname), 0) == 0;
}

static int
builtin_immutable_variability(Form_pg_proc function)
{
	/* The name of a zone can be an abbreviation, which timezone_abbreviations defines. */
	bool names_zone = is_named(function, "timezone") ||
					  (takes(function, TIMESTAMPTZOID) && takes(function, TEXTOID));

	/* An aggregate is marked immutable whatever its support functions are. */
	bool makes_json = function->prokind == PROKIND_AGGREGATE && is_named(function, "json*");

	if (is_named(function, "satisfies_hash_partition") || is_named(function, "pg_partition_root"))
		return VARIES_WITH_SERVER;
	if (names_zone || makes_json || function->prorettype == CSTRINGOID ||
		function->oid == F_AGE_TIMESTAMPTZ_TIMESTAMPTZ || is_named(function, "quote_ident"))
		return VARIES_WITH_SETTINGS;
	return 0;
}

static int
builtin_stable_variability(Form_pg_proc function)
{
	Oid oid = function->oid;

	if (oid == F_NOW || oid == F_TRANSACTION_TIMESTAMP || oid == F_STATEMENT_TIMESTAMP ||
		oid == F_AGE_TIMESTAMPTZ || oid == F_AGE_TIMESTAMP)
		return VARIES_WITH_CLOCK;
	for (size_t i = 0; i < lengthof(follow_settings); i++)
	{
		if (is_named(function, follow_settings[i]))
			return VARIES_WITH_SETTINGS;
	}
	return VARIES_WITH_SERVER;
}

static int
classify(Form_pg_proc function)
{
	bool is_builtin = function->oid < FirstNormalObjectId;

	if (function->provolatile == PROVOLATILE_IMMUTABLE)
		return is_builtin ? builtin_immutable_variability(function) : 0;
	if (function->provolatile == PROVOLATILE_STABLE && is_builtin)
		return builtin_stable_variability(function);
	if (is_named(function, "watermark") &&
		function->pronamespace == get_namespace_oid("weir", true))
		return VARIES_WITH_WATERMARK;
	return VARIES_FREELY;
}

int
function_variability(Oid function)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	int variability;

	/* It has just been dropped. */
	if (!HeapTupleIsValid(tuple))
		return VARIES_FREELY;
	variability = classify((Form_pg_proc) GETSTRUCT(tuple));
	ReleaseSysCache(tuple);
	return variability;
}
