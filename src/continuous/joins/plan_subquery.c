/*
 * plan_subquery.c
 *	  Joins the subqueries in an expression to a stage, so that each is a column.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "utils/fmgroids.h"

#include "continuous/joins/joins.h"
#include "plan/algebra/aggregates.h"
#include "plan/algebra/conditions.h"
#include "plan/algebra/rewrite.h"
#include "plan/rewriting/rename.h"

bool
has_one_row_at_most(const Logical *rel)
{
	const Node *count = rel->kind == LOGICAL_LIMIT ? lsecond(rel->exprs) : NULL;

	if (rel->kind == LOGICAL_AGGREGATE)
		return rel->keys == NIL;
	return count != NULL && rel->keys == NIL && rel->partition == NIL && constant_count(count) == 1;
}

bool
quals_need_both_sides(List *quals, const Logical *source)
{
	Bitmapset *defined = logical_defined(source);
	ListCell *cell;

	foreach(cell, expr_subqueries(quals))
	{
		Bitmapset *free = expr_columns(((Subquery *) lfirst(cell))->column);

		if (bms_overlap(free, defined) && !bms_is_subset(free, defined))
			return true;
	}
	return false;
}

/* Looks through what cannot change whether there is a row */
static Logical *
deciding_rows(Logical *rel)
{
	for (;; rel = linitial(rel->inputs))
	{
		rel = sole_source(rel);
		if (rel->kind != LOGICAL_SORT && rel->kind != LOGICAL_PROJECT &&
			!(rel->kind == LOGICAL_AGGREGATE && rel->keys != NIL) &&
			!(rel->kind == LOGICAL_LIMIT && linitial(rel->exprs) == NULL &&
			  constant_count(lsecond(rel->exprs)) > 0))
			return rel;
	}
}

static Expr *
join_exists(Stage *stage, const Subquery *subquery, List *reached_if, const Bitmapset *needed)
{
	JoinItem *item = join_item_make(JOIN_ANTI, deciding_rows(subquery->rel), NIL);

	hoist_quals(item);
	item->mark = column_make(BOOLOID, -1, InvalidOid, NULL);
	stage_attach(stage, item, reached_if, bms_union(needed, expr_columns(item->quals)));
	return (Expr *) item->mark;
}

/*
 * Counts the rows, and shows one of them.  Too many are an error only when the value is used, so
 * the rows of keys that no outer row has do no harm.
 */
static Logical *
count_rows(Logical *rows, Expr **has_row)
{
	static const Oid count_type = INT8OID;
	Logical *counted = logical_make(LOGICAL_AGGREGATE, rows);
	Var *count = logical_define(counted, (Expr *) aggregate_make(F_COUNT_, INT8OID, NIL), "count");

	counted->keys = list_make1(makeBoolConst(true, false));
	counted->clauses = list_make1(default_clause(BOOLOID));
	counted->by_primary_key = true;
	*has_row =
		(Expr *) makeFuncExpr(weir_function("one_row", 1, &count_type), BOOLOID, list_make1(count),
							  InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);
	return counted;
}

static Expr *
join_scalar(Stage *stage, const Subquery *subquery, List *reached_if, const Bitmapset *needed)
{
	Logical *source = sole_source(subquery->rel);
	Node *output = (Node *) subquery->output;
	Expr *has_row = NULL;

	if (subquery->is_opaque ||
		(source->kind == LOGICAL_GENERATOR && planner_state->options->format == QUERY_FORMAT_0_1))
	{
		plan_lookup(stage, source, JOIN_INNER, NIL, bms_union(needed, expr_columns(output)));
		return (Expr *) output;
	}
	if (!has_one_row_at_most(source))
		source = count_rows(source, &has_row);
	else if (source->kind == LOGICAL_LIMIT && planner_state->options->format == QUERY_FORMAT_0_1)
		output = (Node *) logical_define(source = logical_make(LOGICAL_PROJECT, source),
										 (Expr *) output, NULL);
	else if (source->kind == LOGICAL_LIMIT &&
			 !bms_is_member(expr_as_column((Expr *) output), logical_defined(source)))
		has_row = (Expr *) logical_define(source = logical_make(LOGICAL_PROJECT, source),
										  (Expr *) makeBoolConst(true, false), NULL);

	/* Without a row the output is null, whatever it is. */
	if (has_row != NULL)
		output = (Node *) case_when(
			has_row, (Expr *) output,
			(Expr *) makeNullConst(exprType(output), exprTypmod(output), exprCollation(output)));
	stage_attach(stage, join_item_make(JOIN_LEFT, source, NIL), reached_if,
				 bms_union(needed, expr_columns(output)));
	return (Expr *) output;
}

/*
 * A subquery's column is written out wherever its value is used, so it can be joined at several
 * places of one plan.  Each of those gets columns of its own.
 */
void
stage_join_subquery(Stage *stage, Var *column, const Bitmapset *needed)
{
	const Subquery *subquery = column_at(column->varattno)->subquery;
	bool is_current = planner_state->options->format > QUERY_FORMAT_0_1;
	List *reached_if = NIL;
	Expr *value;

	if (is_current)
		subquery = subquery_clone(subquery);
	if (is_current && is_timeless(subquery->reached_if) &&
		bms_is_subset(expr_columns(subquery->reached_if), stage->defined))
		reached_if = subquery->reached_if;
	value = subquery->kind == EXISTS_SUBLINK ? join_exists(stage, subquery, reached_if, needed) :
											   join_scalar(stage, subquery, reached_if, needed);
	value = stage_repeatable(stage, value, needed);

	/* What can fail is computed only where it is used. */
	if (!is_current || !is_timeless(value) || !expr_may_fail(value, expr_columns(value)))
		value = (Expr *) stage_column(stage, value);
	stage_substitute(stage, (Expr *) column, value);
}
