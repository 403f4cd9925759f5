/*
 * copy.c
 *	  What differs between versions in and around COPY FROM.
 */
#include "postgres.h"

#include "commands/copyfrom_internal.h"
#include "executor/executor.h"
#include "utils/datetime.h"

#include "compat/copy.h"

void
require_insert_privilege(ParseNamespaceItem *target, Bitmapset *columns)
{
#if PG_VERSION_NUM >= 160000
	target->p_perminfo->requiredPerms = ACL_INSERT;
	target->p_perminfo->insertedCols = columns;
#else
	target->p_rte->requiredPerms = ACL_INSERT;
	target->p_rte->insertedCols = columns;
#endif
}

void
copy_init_range_table(EState *estate, CopyFromState state)
{
#if PG_VERSION_NUM >= 180000
	ExecInitRangeTable(estate, state->range_table, state->rteperminfos, bms_make_singleton(1));
#elif PG_VERSION_NUM >= 160000
	ExecInitRangeTable(estate, state->range_table, state->rteperminfos);
#else
	ExecInitRangeTable(estate, state->range_table);
#endif
}

ExprState *
copy_default_expression(CopyFromState state, int number)
{
#if PG_VERSION_NUM >= 160000
	return state->defexprs[state->defmap[number]];
#else
	return state->defexprs[number];
#endif
}

bool
zone_abbreviation_is_utc(const char *abbreviation)
{
	int kind;
	int offset;
	pg_tz *zone;

#if PG_VERSION_NUM >= 160000
	DateTimeErrorExtra extra;

	if (DecodeTimezoneAbbrev(0, abbreviation, &kind, &offset, &zone, &extra) != 0)
		return false;
#else
	kind = DecodeTimezoneAbbrev(0, unconstify(char *, abbreviation), &offset, &zone);
#endif
	return kind == TZ && offset == 0;
}
