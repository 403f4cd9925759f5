/*
 * describe.c
 *	  Writes a CQL plan as text, for weir.explain.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "compat/compat.h"
#include "plan/algebra/conditions.h"
#include "plan/lowering/program.h"

typedef struct Describer
{
	const Program *program;
	List *labels;
	const char *prefix; /* of the synopses' numbers */
	List *context;
	StringInfo lines;
} Describer;

static void describe_program(const Program *program, List *labels, const char *prefix, int depth,
							 StringInfo lines);

static void
add_line(const Describer *describer, int depth, const char *text)
{
	appendStringInfoSpaces(describer->lines, depth * 2);

	/* A constant's line break would look like another operator. */
	for (const char *next = text; *next != '\0'; next++)
		appendStringInfoChar(describer->lines, (char) (*next == '\n' ? ' ' : *next));
	appendStringInfoChar(describer->lines, '\n');
}

/* Makes each column a range table entry of its own, so that ruleutils can name it. */
static List *
naming_context(const Program *program)
{
	PlannedStmt *planned = makeNode(PlannedStmt);
	List *qualifiers = NIL;
	ListCell *cell;

	foreach(cell, program->columns)
	{
		const PlanColumn *column = lfirst(cell);
		RangeTblEntry *rte = makeNode(RangeTblEntry);
		int id = foreach_current_index(cell) + 1;
		char *name = column->name ? pstrdup(column->name) : psprintf("column%d", id);

		if (column->kind == COLUMN_SUBPLAN)
			name = psprintf("subplan%d", id);
		rte->rtekind = RTE_VALUES;
		rte->eref = makeAlias("?", list_make1(makeString(name)));
		planned->rtable = lappend(planned->rtable, rte);
		qualifiers = lappend(qualifiers, unconstify(char *, column->qualifier));
	}
	return deparse_context_for_plan_tree(planned, qualifiers);
}

static Node *
name_columns(Node *node, void *context)
{
	const Describer *describer = context;
	const Var *var = (Var *) node;

	if (node == NULL)
		return NULL;
	if (IsA(node, Aggref) && ((Aggref *) node)->aggsplit != AGGSPLIT_SIMPLE)
		return name_columns((Node *) linitial_node(TargetEntry, ((Aggref *) node)->args)->expr,
							context);
	if (!IsA(node, Var))
		return expression_tree_mutator(node, name_columns, context);
	if (var->varattno > describer->program->nparameters)
		return (Node *) makeVar(var->varattno, 1, var->vartype, var->vartypmod, var->varcollid, 0);
	return make_parameter(list_nth_int(describer->labels, var->varattno - 1), var->vartype, -1,
						  InvalidOid);
}

static bool
selects_record_field(Node *node, void *context)
{
	if (node == NULL)
		return false;
	return (IsA(node, FieldSelect) &&
			exprType((Node *) ((FieldSelect *) node)->arg) == RECORDOID) ||
		   expression_tree_walker(node, selects_record_field, context);
}

static char *
expr_text(const Describer *describer, const void *expr)
{
	/* ruleutils would look for the record's definition in a range table that is not there. */
	if (selects_record_field((Node *) expr, NULL))
		return "(field of a record)";
	return deparse_expression(name_columns((Node *) expr, unconstify(Describer *, describer)),
							  describer->context, true, false);
}

static void
append_list(StringInfo line, const Describer *describer, const char *lead, List *exprs,
			const char *separator)
{
	ListCell *cell;

	foreach(cell, exprs)
		appendStringInfo(line, "%s%s", foreach_current_index(cell) == 0 ? lead : separator,
						 expr_text(describer, lfirst(cell)));
}

static const char *
direction(Oid sortop, bool nulls_first)
{
	bool descending = false;

	if (OidIsValid(sortop))
		(void) ordering_op_family(sortop, &descending);
	if (descending)
		return nulls_first ? " DESC" : " DESC NULLS LAST";
	return nulls_first ? " NULLS FIRST" : "";
}

static const char *
join_prefix(JoinType type)
{
	switch (type)
	{
		case JOIN_LEFT:
			return "Left ";
		case JOIN_SEMI:
			return "Semi ";
		case JOIN_ANTI:
			return "Anti ";
		default:
			return "";
	}
}

static void
append_join(StringInfo line, const Describer *describer, const JoinPlan *plan)
{
	ListCell *cell;

	appendStringInfo(line, "%sJoin synopsis %s%d", join_prefix(plan->join_type), describer->prefix,
					 plan->synopsis + 1);
	append_list(line, describer, plan->coded ? " on the code of " : " on ", plan->keys, ", ");
	if (plan->member != NULL)
		appendStringInfo(line, ", holding %s", expr_text(describer, plan->member));
	foreach(cell, plan->bounds)
	{
		const Bound *bound = lfirst(cell);

		appendStringInfo(line, ", searching %s %s", get_opname(bound->opno),
						 expr_text(describer, bound->value));
	}
	if (plan->distinct)
		appendStringInfoString(line, ", distinct");
	append_list(line, describer, ", where ", plan->quals, " AND ");
}

static void
append_scan(StringInfo line, const ScanPlan *plan)
{
	ListCell *cell;

	appendStringInfoString(line, "Scan");
	foreach(cell, plan->leaves)
		appendStringInfo(line, "%s %s", foreach_current_index(cell) == 0 ? "" : ",",
						 quote_identifier(get_rel_name(linitial_oid(lfirst(cell)))));
}

static void
append_sort(StringInfo line, const Describer *describer, const SortPlan *plan)
{
	ListCell *cell;

	foreach(cell, plan->keys)
	{
		const SortGroupClause *clause = list_nth(plan->clauses, foreach_current_index(cell));

		appendStringInfo(line, "%s%s%s", foreach_current_index(cell) == 0 ? "Sort by " : ", ",
						 expr_text(describer, lfirst(cell)),
						 direction(clause->sortop, clause->nulls_first));
	}
}

static void
append_aggregate(StringInfo line, const Describer *describer, const AggregatePlan *plan)
{
	appendStringInfoString(line, plan->calls || !plan->keys ? "Aggregate" : "Distinct");
	append_list(line, describer, " ", plan->calls, ", ");
	append_list(line, describer, " by ", plan->keys, ", ");
}

static void
append_limit(StringInfo line, const Describer *describer, const LimitPlan *plan)
{
	appendStringInfo(line, "Limit %s", plan->count ? expr_text(describer, plan->count) : "ALL");
	if (plan->offset != NULL)
		appendStringInfo(line, " offset %s", expr_text(describer, plan->offset));
}

static const char *
stock_job(const Query *query)
{
	if (query->setOperations != NULL)
		return ((SetOperationStmt *) query->setOperations)->op == SETOP_EXCEPT ? "except" :
																				 "intersect";
	if (query->hasWindowFuncs)
		return "window functions";
	return query->hasAggs || query->groupClause ? "aggregate" : "function or VALUES";
}

static void
append_operator(StringInfo line, const Describer *describer, const Physical *plan)
{
	switch (plan->kind)
	{
		case PHYSICAL_NOW:
			appendStringInfoString(line, "Now");
			break;
		case PHYSICAL_SCAN:
			append_scan(line, as_scan(plan));
			break;
		case PHYSICAL_UNNEST:
			append_list(line, describer, "Unnest ", list_make1(as_unnest(plan)->array), ", ");
			break;
		case PHYSICAL_SELECT:
			append_list(line, describer, "Select ", as_select(plan)->quals, " AND ");
			break;
		case PHYSICAL_PROJECT:
			append_list(line, describer, "Project ", as_project(plan)->exprs, ", ");
			break;
		case PHYSICAL_JOIN:
			append_join(line, describer, as_join(plan));
			break;
		case PHYSICAL_APPLY:
			appendStringInfo(line, "%sApply", join_prefix(as_apply(plan)->join_type));
			append_list(line, describer, " for each ", as_apply(plan)->arguments, ", ");
			break;
		case PHYSICAL_KEEP:
			appendStringInfoString(line, "Keep for the request");
			break;
		case PHYSICAL_AGGREGATE:
		case PHYSICAL_SAVED_AGGREGATE:
			append_aggregate(line, describer, as_aggregate(plan));
			break;
		case PHYSICAL_SORT:
			append_sort(line, describer, as_sort(plan));
			break;
		case PHYSICAL_LIMIT:
			append_limit(line, describer, as_limit(plan));
			break;
		case PHYSICAL_UNION:
			appendStringInfoString(line, "Union");
			break;
		case PHYSICAL_SPLIT:
			append_list(line, describer, "Split by ", as_split(plan)->keys, ", ");
			break;
		case PHYSICAL_MERGE:
			appendStringInfoString(line, "Union of partitions");
			append_list(line, describer, ", given ", as_merge(plan)->hoisted, ", ");
			break;
		case PHYSICAL_STOCK:
			appendStringInfo(line, "Stock executor: %s", stock_job(as_stock(plan)->query));
			break;
		default:
			elog(ERROR, "unexpected kind of node in a CQL plan: %d", (int) plan->kind);
	}
}

static void
describe_plan(const Describer *describer, const Physical *plan, int depth)
{
	StringInfoData line;
	ListCell *cell;

	check_stack_depth();
	initStringInfo(&line);
	append_operator(&line, describer, plan);
	add_line(describer, depth, line.data);
	foreach(cell, plan->inputs)
		describe_plan(describer, lfirst(cell), depth + 1);
}

static bool
probes_synopsis(Physical *plan, void *number)
{
	return plan->kind == PHYSICAL_JOIN && as_join(plan)->synopsis == *(int *) number;
}

static void
describe_synopsis(const Describer *outer, int number, int depth)
{
	const SynopsisPlan *synopsis = list_nth(outer->program->synopses, number);
	const Program *source = synopsis->source;
	Describer describer = {source, NIL, NULL, naming_context(source), outer->lines};
	int nkeys = list_length(source->outputs) - list_length(synopsis->columns);
	StringInfoData line;
	ListCell *cell;

	initStringInfo(&line);
	appendStringInfo(&line, "Synopsis %s%d, at time 0", outer->prefix, number + 1);
	append_list(&line, &describer, ", keyed by ", list_truncate(list_copy(source->outputs), nkeys),
				", ");
	foreach(cell, synopsis->order)
	{
		const SynopsisOrder *order = lfirst(cell);

		appendStringInfo(&line, "%s%s%s%s",
						 foreach_current_index(cell) == 0 ? ", sorted by " : ", ",
						 OidIsValid(order->sortop) ? "" : "the code of ",
						 expr_text(&describer, list_nth(source->outputs, nkeys + order->column)),
						 direction(order->sortop, order->nulls_first));
	}
	if (outer->prefix[0] == '\0' && synopsis->upkeep == UPKEEP_REBUILD)
		appendStringInfoString(&line, ", rebuilt on change");
	if (synopsis->delta_queries != NIL)
		appendStringInfoString(&line, ", with saved states");
	if (program_find(outer->program, probes_synopsis, &number) == NULL)
		appendStringInfoString(&line, ", to keep others current");
	add_line(outer, depth, line.data);
	describe_program(source, NIL, psprintf("%s%d.", outer->prefix, number + 1), depth + 1,
					 outer->lines);
}

static void
describe_program(const Program *program, List *labels, const char *prefix, int depth,
				 StringInfo lines)
{
	Describer describer = {program, labels, prefix, naming_context(program), lines};
	StringInfoData line;
	ListCell *cell;

	initStringInfo(&line);
	appendStringInfoString(&line, "Project");
	append_list(&line, &describer, " ", program->outputs, ", ");
	add_line(&describer, depth, line.data);
	describe_plan(&describer, program->root, depth + 1);

	foreach(cell, program->columns)
	{
		const PlanColumn *column = lfirst(cell);

		if (column->kind != COLUMN_SUBPLAN || foreach_current_index(cell) >= program->nown_columns)
			continue;
		add_line(&describer, depth,
				 psprintf("Subplan %d: %s", foreach_current_index(cell) + 1,
						  column->output ? expr_text(&describer, column->output) : "exists"));
		describe_plan(&describer, column->plan, depth + 1);
	}
	for (int i = 0; i < list_length(program->synopses); i++)
		describe_synopsis(&describer, i, depth);
}

char *
program_describe(const Program *program, List *labels)
{
	StringInfo lines = makeStringInfo();

	describe_program(program, labels, "", 0, lines);
	return lines->data;
}

List *
program_lines(const Program *program)
{
	List *lines = lcons(NULL, physical_nodes(program->root));

	for (int id = 1; id <= program->nown_columns; id++)
	{
		if (program_column(program, id)->kind == COLUMN_SUBPLAN)
			lines = list_concat(lappend(lines, NULL),
								physical_nodes(program_column(program, id)->plan));
	}
	return lines;
}
