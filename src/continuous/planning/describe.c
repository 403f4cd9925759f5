/*
 * describe.c
 *	  A continuous query's plan as text.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "continuous/planning/plan.h"

/* A statement join stands for the stock join below it too. */
static List *
shown_inputs(const Physical *plan)
{
	return plan->kind == PHYSICAL_STATEMENT_JOIN ? ((Physical *) linitial(plan->inputs))->inputs :
												   plan->inputs;
}

static void
describe_node(StringInfo text, const Physical *plan, int depth, const char *settling)
{
	static const char *const names[] = {
		[PHYSICAL_SELECT] = "Select",	[PHYSICAL_PROJECT] = "Project",
		[PHYSICAL_AGGREGATE] = "Slice", [PHYSICAL_UNION] = "Union",
		[PHYSICAL_SPLIT] = "Split",		[PHYSICAL_STOCK] = "Lookup"};
	const FlowPlan *node = plan->kind >= FIRST_FLOW_KIND ? as_flow(plan) : NULL;
	const char *kept = plan->kind == PHYSICAL_TEMPORAL_FILTER || plan->kind == PHYSICAL_LAST_SEEN ?
						   "kept until time passes" :
						   settling;
	ListCell *cell;

	check_stack_depth();
	if (plan->kind == PHYSICAL_STATEMENT_JOIN)
	{
		appendStringInfo(text, "%*sLookup %s: by a synopsis while it is attached\n", 2 * depth, "",
						 get_rel_name(as_statement_join(plan)->relid));
		describe_node(text, linitial(shown_inputs(plan)), depth + 1, settling);
		return;
	}
	appendStringInfo(text, "%*s%s%s", 2 * depth, "", plan->kind == PHYSICAL_SOURCE ? "Read " : "",
					 node ? node->name : names[plan->kind]);
	if (plan->kind == PHYSICAL_FETCH)
		appendStringInfoString(text, ": the rows of the outer keys, by an index");
	for (int i = 0; node != NULL && keeps_rows(plan) && plan->kind != PHYSICAL_FETCH &&
					plan->kind != PHYSICAL_RECURSION && i < list_length(plan->inputs);
		 i++)
		appendStringInfo(text, "%s%s", i == 0 ? ": " : ", ", node->shapes[i].clock ? kept : "kept");
	if (node != NULL && node->inner != NULL && plan->kind == PHYSICAL_GROUP)
		appendStringInfoString(text, ", computed again from a group's rows");
	if (plan->kind == PHYSICAL_FRAME && as_frame(plan)->is_unbounded)
		appendStringInfoString(text, ", computed again from a partition's rows");
	appendStringInfoChar(text, '\n');
	foreach(cell, plan->inputs)
		describe_node(text, lfirst(cell), depth + 1, settling);
}

char *
query_plan_describe(const QueryPlan *plan)
{
	StringInfoData text;

	initStringInfo(&text);
	describe_node(&text, plan->program->root, 0, plan->settling);
	return text.data;
}

static List *
add_lines(List *lines, Physical *plan)
{
	ListCell *cell;

	check_stack_depth();
	lines = lappend(lines, plan);
	foreach(cell, shown_inputs(plan))
		lines = add_lines(lines, lfirst(cell));
	return lines;
}

List *
query_plan_lines(const QueryPlan *plan)
{
	return add_lines(NIL, plan->program->root);
}
