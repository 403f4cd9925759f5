/*
 * translate.c
 *	  Translates one query level: its set operations, or its clauses in the
 *	  order in which SQL applies them.
 */
#include "postgres.h"

#include "catalog/pg_aggregate.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "compat/compat.h"
#include "plan/algebra/aggregates.h"
#include "plan/algebra/conditions.h"
#include "plan/translation/translate.h"

static void
check_level(const Query *query, int depth)
{
	if (depth > MAX_STATEMENT_DEPTH)
		refuse_past_limit("levels of nesting", MAX_STATEMENT_DEPTH);

	/* The stock planner's time is cubic in the windows, and it cannot be cancelled meanwhile. */
	if ((statement->nwindows += list_length(query->windowClause)) > MAX_STATEMENT_WINDOWS)
		refuse_past_limit("windows", MAX_STATEMENT_WINDOWS);
	if (query->commandType != CMD_SELECT || query->hasModifyingCTE)
		refuse_with_hint(
			"a data-modifying WITH query",
			"A continuous query only reads. Write to other tables from a trigger on its result.");
	if (query->rowMarks != NIL)
		refuse_with_hint("FOR UPDATE or FOR SHARE",
						 "Leave it out: a continuous query sees whole transactions without locks.");
	if (query->hasRecursive && statement->is_input == NULL)
		refuse("WITH RECURSIVE");
}

/* Gives the node the target entries that the clauses name, as its keys. */
static Logical *
with_keys(Logical *rel, List *clauses, const Query *query, List *targets)
{
	ListCell *cell;

	foreach(cell, clauses)
	{
		const TargetEntry *target = get_sortgroupclause_tle(lfirst(cell), query->targetList);

		rel->keys = lappend(rel->keys, list_nth(targets, target->resno - 1));
		rel->clauses = lappend(rel->clauses, lfirst(cell));
	}
	return rel;
}

static Logical *
keyed_node(LogicalKind kind, Logical *input, List *clauses, const Query *query, List *targets)
{
	return clauses ? with_keys(logical_make(kind, input), clauses, query, targets) : input;
}

/* The parser leaves a branch's columns for the planner to coerce. */
static List *
coerce_outputs(List *outputs, List *types)
{
	List *coerced = NIL;
	ListCell *output;
	ListCell *type;

	forboth(output, outputs, type, types)
		coerced = lappend(coerced,
						  coerce_to_common_type(NULL, lfirst(output), lfirst_oid(type), "UNION"));
	return coerced;
}

/* Tests whether the least or the greatest side among a group's rows is the given one. */
static Expr *
side_test(Logical *groups, Oid extreme, Var *side, int32 wanted)
{
	Aggref *call = aggregate_make(extreme, INT4OID, list_make1(side));

	return make_comparison(Int4EqualOperator,
						   (Expr *) logical_define(groups, (Expr *) call, get_func_name(extreme)),
						   integer_constant(wanted), InvalidOid);
}

/* Without ALL, a set operation groups both sides' rows and looks at which sides each group has. */
static Logical *
group_sides(Logical *both, const SetOperationStmt *operation, List *outputs)
{
	Logical *groups = logical_make(LOGICAL_AGGREGATE, both);
	Var *side;

	if (outputs == NIL)
		refuse_with_hint("a set operation on no columns", "Select a constant on both sides.");
	groups->keys = outputs;
	groups->clauses = operation->groupClauses;
	if (operation->op == SETOP_UNION)
		return groups;

	side = column_make(INT4OID, -1, InvalidOid, "side");
	both->columns = lappend_int(both->columns, side->varattno);
	linitial(both->exprs) = lappend(linitial(both->exprs), integer_constant(0));
	lsecond(both->exprs) = lappend(lsecond(both->exprs), integer_constant(1));
	return logical_filter(
		groups, list_make2(side_test(groups, F_MIN_INT4, side, 0),
						   side_test(groups, F_MAX_INT4, side, operation->op == SETOP_INTERSECT)));
}

static Translation
translate_set_operation(Scope *scope, Node *tree)
{
	SetOperationStmt *operation = (SetOperationStmt *) tree;
	Translation result = {NULL, NIL};
	Translation left;
	Translation right;

	check_stack_depth();
	if (IsA(tree, RangeTblRef))
	{
		RangeTblEntry *rte = list_nth(scope->query->rtable, ((RangeTblRef *) tree)->rtindex - 1);

		return translate_query(rte->subquery, scope);
	}

	/* A chain of set operations nests as deep as it is long, and is slow to plan. */
	if (++statement->nset_operations > MAX_STATEMENT_SET_OPERATIONS)
		refuse_past_limit("set operations", MAX_STATEMENT_SET_OPERATIONS);
	left = translate_set_operation(scope, operation->larg);
	right = translate_set_operation(scope, operation->rarg);
	result.rel = logical_make(
		operation->op != SETOP_UNION && operation->all ? LOGICAL_SETOP : LOGICAL_UNION, NULL);
	result.rel->inputs = list_make2(left.rel, right.rel);
	result.rel->exprs = list_make2(coerce_outputs(left.outputs, operation->colTypes),
								   coerce_outputs(right.outputs, operation->colTypes));
	result.rel->detail = tree;
	for (int i = 0; i < list_length(operation->colTypes); i++)
	{
		Var *column = column_make(list_nth_oid(operation->colTypes, i),
								  list_nth_int(operation->colTypmods, i),
								  list_nth_oid(operation->colCollations, i), NULL);

		result.rel->columns = lappend_int(result.rel->columns, column->varattno);
		result.outputs = lappend(result.outputs, column);
	}

	if (!operation->all)
		result.rel = group_sides(result.rel, operation, result.outputs);
	return result;
}

Translation
translate_branch(Query *query, const SetOperationStmt *operation, Node *side, Scope *parent)
{
	Scope scope = {.parent = parent, .query = query, .depth = parent->depth + 1};
	Translation branch;

	check_level(query, scope.depth);
	branch = translate_set_operation(&scope, side);
	branch.outputs = coerce_outputs(branch.outputs, operation->colTypes);
	return branch;
}

static Logical *
add_windows(Scope *scope, Logical *input, List *targets)
{
	Logical *window = scope->window;
	ListCell *cell;

	window->inputs = list_make1(input);
	window->detail = (Node *) translate_expr(scope, scope->query->windowClause);
	foreach(cell, scope->query->windowClause)
	{
		const WindowClause *clause = lfirst(cell);

		with_keys(window, clause->partitionClause, scope->query, targets);
		with_keys(window, clause->orderClause, scope->query, targets);
	}
	return window;
}

static List *
translate_targets(Scope *scope)
{
	List *outputs = NIL;
	ListCell *cell;

	foreach(cell, scope->query->targetList)
	{
		const TargetEntry *target = lfirst(cell);
		Expr *output = grouping_sets_target(scope, target);

		if (output == NULL)
			output = translate_random_target(scope, target);
		outputs = lappend(outputs, output ? output : translate_expr(scope, target->expr));
	}
	return outputs;
}

static Logical *
add_groups(Scope *scope, List *targets)
{
	const Query *query = scope->query;
	Logical *groups = with_keys(scope->aggregate, query->groupClause, query, targets);
	List *quals = translate_quals(scope, query->havingQual);

	if (scope->grouping != NULL)
		groups = grouping_sets_end(scope);
	return query->havingQual ? logical_filter(groups, quals) : groups;
}

/* FROM to WINDOW.  The outputs include the junk entries that later clauses name. */
static Translation
translate_select(Scope *scope)
{
	Query *query = scope->query;
	Translation result = {logical_make(LOGICAL_JOIN, NULL), NIL};
	bool is_grouped = query->hasAggs || query->groupClause != NIL || query->groupingSets != NIL ||
					  query->havingQual != NULL;
	SetPlace sets = place_of_set_calls(query);

	if ((sets == SETS_LAST && !query->hasWindowFuncs) || sets == SETS_BEFORE_WINDOWS)
		sets = is_grouped ? SETS_BEFORE_WINDOWS : SETS_BEFORE_GROUPS;
	scope->join = result.rel;
	scope->set_join = sets > SETS_BEFORE_GROUPS ? logical_make(LOGICAL_JOIN, NULL) : result.rel;
	scope->aggregate = logical_make(LOGICAL_AGGREGATE, result.rel);
	scope->aggregate->by_primary_key = query->constraintDeps != NIL;
	scope->window = logical_make(LOGICAL_WINDOW, NULL);
	translate_from(scope, (Node *) query->jointree, result.rel);
	if (query->groupingSets != NIL)
		grouping_sets_begin(scope);
	result.outputs = translate_targets(scope);

	if (is_grouped)
		result.rel = add_groups(scope, result.outputs);
	if (sets == SETS_BEFORE_WINDOWS)
		result.rel = join_set_calls(scope, result.rel);
	if (query->hasWindowFuncs)
		result.rel = add_windows(scope, result.rel, result.outputs);
	if (sets == SETS_LAST)
		result.rel = join_set_calls(scope, result.rel);
	return result;
}

static Logical *
add_order_and_limit(Scope *scope, Logical *rel, List *targets)
{
	const Query *query = scope->query;

	if (query->hasDistinctOn)
		rel = keyed_node(LOGICAL_SORT, rel, query->sortClause, query, targets);
	rel = keyed_node(LOGICAL_AGGREGATE, rel, query->distinctClause, query, targets);
	if (query->hasDistinctOn)
		rel->keeps_order = true;
	else
		rel = keyed_node(LOGICAL_SORT, rel, query->sortClause, query, targets);

	if (query->limitOffset == NULL && query->limitCount == NULL)
		return rel;
	rel = logical_make(LOGICAL_LIMIT, rel);
	rel->exprs = list_make2(translate_expr(scope, query->limitOffset),
							translate_expr(scope, query->limitCount));
	if (query->limitOption == LIMIT_OPTION_WITH_TIES)
		with_keys(rel, query->sortClause, query, targets);
	return rel;
}

static Translation
translate_level(Query *query, Scope *parent, Logical *random_values)
{
	Scope scope = {.parent = parent,
				   .query = query,
				   .depth = parent ? parent->depth + 1 : 1,
				   .random_values = random_values};
	Translation result;
	int visible = 0;
	ListCell *cell;

	statement->nties += may_break_ties((Node *) query, NULL);
	if (is_opaque(query))
		return translate_opaque(query, parent);
	check_level(query, scope.depth);
	scope.entries = palloc0(sizeof(List *) * (list_length(query->rtable) + 1));
	if (query->setOperations != NULL)
		result = translate_set_operation(&scope, query->setOperations);
	else
		result = translate_select(&scope);
	result.rel = add_order_and_limit(&scope, result.rel, result.outputs);

	foreach(cell, query->targetList)
		visible += !lfirst_node(TargetEntry, cell)->resjunk;
	result.outputs = list_truncate(list_copy(result.outputs), visible);
	return result;
}

Translation
translate_query(Query *query, Scope *parent)
{
	return translate_level(query, parent, NULL);
}

Translation
translate_evaluated_once(Query *query, Scope *parent)
{
	Logical *random_values = logical_make(LOGICAL_PROJECT, NULL);
	Translation result = translate_level(query, parent, random_values);

	if (random_values->columns == NIL)
		return result;
	random_values->inputs = list_make1(result.rel);
	return (Translation){random_values, result.outputs};
}

static void
set_root(Translation top)
{
	statement->root = top.rel;
	statement->outputs = top.outputs;
}

void
translate_continuous_query(Query *query, InputTest is_input, bool is_as_in_0_1)
{
	statement = palloc0(sizeof(Statement));
	statement->is_input = is_input;
	statement->is_as_in_0_1 = is_as_in_0_1;
	budget_begin();
	set_root(translate_evaluated_once(query, NULL));
	if (statement->tables == NIL)
		refuse_for_no_input(query);
}

void
translate_statement(Query *query, List *parameter_types)
{
	ListCell *cell;

	statement = palloc0(sizeof(Statement));
	budget_begin();
	if (list_length(parameter_types) > MAX_STATEMENT_PARAMETERS)
		refuse_past_limit("parameters", MAX_STATEMENT_PARAMETERS);
	statement->nparameters = list_length(parameter_types);
	foreach(cell, parameter_types)
		(void) column_make(lfirst_oid(cell), -1, get_typcollation(lfirst_oid(cell)), NULL);

	set_root(translate_query(query, NULL));
	if (statement->tables == NIL)
		refuse("no table");
}
