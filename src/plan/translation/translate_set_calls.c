/*
 * translate_set_calls.c
 *	  Translates the set-returning functions of a select list into items of a join.
 *
 * PostgreSQL runs the calls that are nested equally deep side by side, and pads the
 * shorter sets with nulls.  ROWS FROM does the same.  So each depth is one generator,
 * whose arguments may read those before it.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "compat/compat.h"
#include "plan/translation/translate.h"

bool
is_set_call(const Node *node)
{
	return (IsA(node, FuncExpr) && ((FuncExpr *) node)->funcretset) ||
		   (IsA(node, OpExpr) && ((OpExpr *) node)->opretset);
}

Expr *
set_call_make(Oid function, Oid type, List *arguments)
{
	FuncExpr *call =
		makeFuncExpr(function, type, arguments, InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);

	call->funcretset = true;
	return (Expr *) call;
}

/* In FROM a null row and a row of nulls are the same, so only fields can be taken from there. */
static bool
uses_whole_rows(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, FieldSelect) && is_set_call((Node *) ((FieldSelect *) node)->arg))
		return expression_tree_walker((Node *) ((FieldSelect *) node)->arg, uses_whole_rows, NULL);
	return (is_set_call(node) && type_is_rowtype(exprType(node))) ||
		   expression_tree_walker(node, uses_whole_rows, NULL);
}

/* A grouping key may be only a reference to its expression. */
static Node *
target_expression(const Query *query, const TargetEntry *target)
{
	const Var *var = (Var *) target->expr;
	Node *grouped = NULL;

	if (IsA(var, Var) && var->varlevelsup == 0 && var->varattno > 0)
		grouped = grouped_expression(list_nth(query->rtable, var->varno - 1), var->varattno);
	return grouped ? grouped : (Node *) target->expr;
}

static bool
is_named_by(const TargetEntry *target, List *clauses)
{
	return get_sortgroupref_clause_noerr(target->ressortgroupref, clauses) != NULL;
}

static SetPlace
place_of_target(const Query *query, const TargetEntry *target)
{
	ListCell *cell;

	if (is_named_by(target, query->groupClause))
		return SETS_BEFORE_GROUPS;
	foreach(cell, query->windowClause)
	{
		const WindowClause *window = lfirst(cell);

		if (is_named_by(target, window->partitionClause) ||
			is_named_by(target, window->orderClause))
			return SETS_BEFORE_WINDOWS;
	}
	return SETS_LAST;
}

SetPlace
place_of_set_calls(const Query *query)
{
	SetPlace place = SETS_NOWHERE;
	bool is_sorted_by = false;
	ListCell *cell;

	foreach(cell, query->hasTargetSRFs ? query->targetList : NIL)
	{
		const TargetEntry *target = lfirst(cell);
		Node *expr = target_expression(query, target);

		if (!expression_returns_set(expr))
			continue;
		if (uses_whole_rows(expr, NULL))
			refuse_with_hint("a function that returns a set of rows in the select list",
							 "Call it in FROM, or select its fields, as in (json_each(doc)).key.");
		if (place != SETS_NOWHERE && place != place_of_target(query, target))
			refuse_with_hint("set-returning functions both in keys and in other columns",
							 "Call those that it groups or partitions by in FROM.");
		place = place_of_target(query, target);
		is_sorted_by |= is_named_by(target, query->sortClause);
	}

	/* PostgreSQL then calls them after the sort, and so after DISTINCT ON. */
	if (place == SETS_LAST && query->hasDistinctOn && query->sortClause != NIL && !is_sorted_by)
		refuse_with_hint("a set-returning function beside DISTINCT ON",
						 "Put DISTINCT ON in a subquery, and call the function outside it.");
	return place;
}

/* The first generator that comes after all those whose columns the call reads */
static Logical *
generator_for(Scope *scope, const Expr *call)
{
	int depth = list_length(scope->set_generators);
	RangeTblEntry *rte;
	Logical *generator;

	while (depth > 0 &&
		   !expr_reads(call, logical_defined(list_nth(scope->set_generators, depth - 1))))
		depth--;
	if (depth < list_length(scope->set_generators))
		return list_nth(scope->set_generators, depth);
	rte = makeNode(RangeTblEntry);
	rte->rtekind = RTE_FUNCTION;
	rte->eref = makeAlias("?", NIL);
	generator = logical_make(LOGICAL_GENERATOR, NULL);
	generator->detail = (Node *) rte;
	scope->set_generators = lappend(scope->set_generators, generator);
	scope->set_join->items =
		lappend(scope->set_join->items, join_item_make(JOIN_INNER, generator, NIL));
	return generator;
}

static void
add_column(Logical *generator, Oid type, int32 typmod, Oid collation)
{
	Alias *names = ((RangeTblEntry *) generator->detail)->eref;

	names->colnames = lappend(names->colnames, makeString("?"));
	generator->columns =
		lappend_int(generator->columns, column_make(type, typmod, collation, NULL)->varattno);
}

/* Returns how many of the generator's columns come before the call's. */
static int
add_call(Logical *generator, Expr *call, TupleDesc fields)
{
	RangeTblEntry *rte = (RangeTblEntry *) generator->detail;
	RangeTblFunction *function = makeNode(RangeTblFunction);
	int first = 0;
	ListCell *cell;

	foreach(cell, rte->functions)
	{
		budget_step();
		if (equal(lfirst_node(RangeTblFunction, cell)->funcexpr, call))
			return first;
		first += lfirst_node(RangeTblFunction, cell)->funccolcount;
	}
	function->funcexpr = (Node *) call;
	function->funccolcount = fields ? fields->natts : 1;
	rte->functions = lappend(rte->functions, function);
	if (fields == NULL)
		add_column(generator, exprType((Node *) call), exprTypmod((Node *) call),
				   exprCollation((Node *) call));
	for (int i = 0; fields != NULL && i < fields->natts; i++)
	{
		Form_pg_attribute field = TupleDescAttr(fields, i);

		if (field->attisdropped)
			refuse_dropped_result_column();
		add_column(generator, field->atttypid, field->atttypmod, field->attcollation);
	}
	return first;
}

void
refuse_dropped_result_column(void)
{
	refuse_with_hint("a function whose result type has a dropped column",
					 "Declare the function with RETURNS TABLE, or with a type that is made anew.");
}

Expr *
translate_set_call(Scope *scope, Expr *call)
{
	Logical *generator = generator_for(scope, call);
	Oid type = exprType((Node *) call);
	TupleDesc fields = type_is_rowtype(type) ? get_expr_result_tupdesc((Node *) call, false) : NULL;
	int first = add_call(generator, call, fields);
	RowExpr *row;

	if (fields == NULL)
		return (Expr *) column_at(list_nth_int(generator->columns, first))->var;
	row = makeNode(RowExpr);
	for (int i = 0; i < fields->natts; i++)
	{
		row->args = lappend(row->args, column_at(list_nth_int(generator->columns, first + i))->var);
		row->colnames = lappend(row->colnames, makeString("?"));
	}
	row->row_typeid = RECORDOID;
	row->row_format = COERCE_IMPLICIT_CAST;
	row->location = -1;
	return (Expr *) row;
}

Logical *
join_set_calls(const Scope *scope, Logical *input)
{
	Logical *join = scope->set_join;

	join->items = lcons(join_item_make(JOIN_INNER, input, NIL), join->items);
	return join;
}
