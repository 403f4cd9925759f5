/*
 * plan_table.c
 *	  Plans the reading of a followed table.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "capture/family.h"
#include "continuous/planning/row_security.h"
#include "continuous/planning/stage.h"

bool
is_followed_table(Oid relid)
{
	return planner_state->options->follows_tables && !is_input_stream(relid) &&
		   query_of_result(relid) == NULL;
}

/* Only a table can be brought in line with a result that was computed again. */
bool
plan_can_start_afresh(bool result_is_stream)
{
	ListCell *cell;

	foreach(cell, statement->tables)
	{
		if (!is_followed_table(((Logical *) lfirst(cell))->relid))
			return false;
	}
	return !result_is_stream;
}

static void
add_mirror(Stage *stage)
{
	FlowPlan *mirror = stage_add(stage, sizeof(FlowPlan), "Mirror", PHYSICAL_MIRROR);
	Var *hash = column_make(INT8OID, -1, InvalidOid, "hash");
	KeySpec *spec = palloc(sizeof(KeySpec));

	*spec = (KeySpec){KEY_WORD, INT8OID, InvalidOid, InvalidOid};
	mirror->number = hash->varattno;
	mirror->shapes[0] = (Shape){.keys = list_make1(hash), .specs = list_make1(spec)};
	stage_consolidate(stage);
}

void
plan_table(Stage *stage, SourcePlan *source, InputPlan *input, const Logical *table)
{
	family_check_member(table->relid, table->relid);
	input->is_followed = true;
	source->is_signed = true;
	source->table = table->relid;
	source->takes_children = table->inherit;
	policies_check(table->policies);
	stage_filter(stage, table->policies, NULL);
	stage_consolidate(stage);
	if (!planner_state->result->can_start_afresh)
		add_mirror(stage);
}
