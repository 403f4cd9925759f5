/*
 * plan_order.c
 *	  Hands a subquery's order to the nodes above that depend on it.
 *
 * Operators over signed rows see no order of arrival, so a sort by itself does
 * nothing.  But PostgreSQL gives a subquery's rows to LIMIT, DISTINCT ON, window
 * functions and aggregates in the subquery's order, and queries rely on that.
 * So that order's keys are added to the ORDER BY of such an aggregate, and the
 * other nodes get a sort directly below them, from which they take their keys.
 */
#include "postgres.h"

#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "continuous/planning/stage.h"
#include "plan/algebra/make_expr.h"
#include "plan/algebra/stock_query.h"

static void add_order_of(Logical *order, Logical *rel);

static bool
has_one_row(const Logical *rel)
{
	return rel->kind == LOGICAL_LIMIT && rel->keys == NIL &&
		   constant_count(lsecond(rel->exprs)) == 1;
}

/* A full join is a union too, and has no SetOperationStmt. */
static bool
is_union_all(const Logical *rel)
{
	return rel->kind == LOGICAL_UNION && rel->detail != NULL;
}

static Logical *
only_inner_item(const Logical *join)
{
	Logical *found = NULL;
	int count = 0;
	ListCell *cell;

	foreach(cell, join->items)
	{
		const JoinItem *item = lfirst(cell);

		count += item->type == JOIN_INNER;
		found = item->type == JOIN_INNER ? item->source : found;
	}
	return count == 1 ? found : NULL;
}

/* Do the rows come in the order of an ORDER BY, whichever plan PostgreSQL chooses? */
static bool
has_stated_order(const Logical *rel)
{
	check_stack_depth();
	if (rel == NULL || has_one_row(rel))
		return false;
	if (rel->kind == LOGICAL_JOIN)
		return has_stated_order(only_inner_item(rel));
	if (rel->kind == LOGICAL_WITH)
		return has_stated_order(rel->with->rel);
	if (is_union_all(rel))
		return has_stated_order(linitial(rel->inputs)) || has_stated_order(lsecond(rel->inputs));
	if (rel->keeps_order)
		return sort_below(rel) != NULL;
	if (rel->kind == LOGICAL_LIMIT || rel->kind == LOGICAL_PROJECT ||
		(rel->kind == LOGICAL_WINDOW && rel->keys == NIL))
		return has_stated_order(linitial(rel->inputs));
	return rel->kind == LOGICAL_SORT;
}

static void
add_key(Logical *order, Expr *key, SortGroupClause *clause)
{
	if (IsA(key, Const) || !OidIsValid(clause->sortop) || list_member(order->keys, key))
		return;
	order->keys = lappend(order->keys, key);
	order->clauses = lappend(order->clauses, clause);
}

static void
add_keys(Logical *order, const Logical *keyed)
{
	for (int i = 0; i < list_length(keyed->keys); i++)
		add_key(order, list_nth(keyed->keys, i), list_nth(keyed->clauses, i));
}

static void
add_ordinality(Logical *generator)
{
	RangeTblEntry *rte = (RangeTblEntry *) generator->detail;

	rte->eref->colnames = lappend(rte->eref->colnames, makeString("ordinality"));
	generator->columns = lappend_int(generator->columns,
									 column_make(INT8OID, -1, InvalidOid, "ordinality")->varattno);
	planner_state->ordinalities =
		bms_add_member(planner_state->ordinalities, llast_int(generator->columns));
}

/* Do the query's rows come straight from a set-returning function? */
static bool
expands_sets(const Query *query)
{
	bool found = query->hasTargetSRFs;
	ListCell *cell;

	check_stack_depth();
	foreach(cell,
			query->hasAggs || query->groupClause || query->distinctClause ? NIL : query->rtable)
	{
		const RangeTblEntry *rte = lfirst(cell);

		found |= expression_returns_set((Node *) rte->functions) ||
				 (rte->subquery && expands_sets(rte->subquery));
	}
	return found;
}

/* Makes the subquery SELECT *, row_number() OVER () AS n FROM (subquery) ORDER BY n. */
static void
number_subquery(Logical *generator)
{
	RangeTblEntry *rte = (RangeTblEntry *) generator->detail;
	Query *query = make_select();
	WindowClause *window = makeNode(WindowClause);
	WindowFunc *number = makeNode(WindowFunc);
	SortGroupClause *clause = default_clause(INT8OID);

	query->jointree->fromlist = list_make1(add_range_entry(query, copyObject(rte)));
	for (int i = 0; i < list_length(generator->columns); i++)
		(void) add_target(
			query, (Node *) makeVarFromTargetEntry(1, list_nth(rte->subquery->targetList, i)),
			false);
	window->frameOptions = FRAMEOPTION_DEFAULTS;
	number->winfnoid = F_ROW_NUMBER;
	number->wintype = INT8OID;
	number->winref = window->winref = 1;
	add_target(query, (Node *) number, false)->ressortgroupref = clause->tleSortGroupRef = 1;
	query->hasWindowFuncs = true;
	query->windowClause = list_make1(window);
	query->sortClause = list_make1(clause);
	rte->subquery = query;
	add_ordinality(generator);
}

/* A subquery on tables is run whole by PostgreSQL, so it must show the keys that it sorts by. */
static void
add_subquery_order(Logical *order, Logical *generator)
{
	RangeTblEntry *rte = (RangeTblEntry *) generator->detail;
	ListCell *cell;

	if (rte->rtekind != RTE_SUBQUERY)
		return;
	if (rte->subquery->sortClause == NIL && expands_sets(rte->subquery))
		number_subquery(generator);
	foreach(cell, rte->subquery->sortClause)
	{
		int place = get_sortgroupclause_tle(lfirst(cell), rte->subquery->targetList)->resno;

		while (list_length(generator->columns) < place)
		{
			TargetEntry *junk =
				list_nth(rte->subquery->targetList, list_length(generator->columns));

			junk->resjunk = false;
			rte->eref->colnames = lappend(rte->eref->colnames, makeString("?"));
			generator->columns =
				lappend_int(generator->columns, column_like((Node *) junk->expr, NULL)->varattno);
		}
		add_key(order, (Expr *) column_at(list_nth_int(generator->columns, place - 1))->var,
				lfirst(cell));
	}
}

/* A function's rows are numbered, as by WITH ORDINALITY.  weir.hop has an operator of its own. */
static void
add_function_order(Logical *order, Logical *generator)
{
	RangeTblEntry *rte = (RangeTblEntry *) generator->detail;
	const FuncExpr *call;

	if (!expression_returns_set((Node *) rte->functions))
		return;
	call = (FuncExpr *) linitial_node(RangeTblFunction, rte->functions)->funcexpr;
	if (!rte->funcordinality)
	{
		if (list_length(rte->functions) == 1 && IsA(call, FuncExpr) &&
			is_weir_function(call->funcid, "hop"))
			return;
		rte->funcordinality = true;
		add_ordinality(generator);
	}
	planner_state->ordinalities =
		bms_add_member(planner_state->ordinalities, llast_int(generator->columns));
	add_key(order, (Expr *) column_at(llast_int(generator->columns))->var, default_clause(INT8OID));
}

/* As nested loops in the order of the FROM clause would give them */
static void
add_join_order(Logical *order, const Logical *join)
{
	ListCell *cell;

	foreach(cell, join->items)
	{
		const JoinItem *item = lfirst(cell);

		if (item->source->kind == LOGICAL_GENERATOR)
		{
			if (item->type != JOIN_INNER && item->type != JOIN_LEFT)
				continue;
			add_subquery_order(order, item->source);
			add_function_order(order, item->source);
		}
		else if (item->type == JOIN_INNER)
			add_order_of(order, item->source);
	}
}

static Expr *
add_union_column(Logical *both, Expr *left, Expr *right)
{
	Var *column = column_like((Node *) (IsA(left, Const) ? right : left), NULL);

	both->columns = lappend_int(both->columns, column->varattno);
	both->exprs = list_make2(lappend(list_copy(linitial(both->exprs)), left),
							 lappend(list_copy(lsecond(both->exprs)), right));
	return (Expr *) column;
}

/* One branch follows the other.  Each one's keys are null in the other's rows. */
static void
add_union_order(Logical *order, Logical *both)
{
	add_key(order, add_union_column(both, integer_constant(LEFT), integer_constant(RIGHT)),
			default_clause(INT4OID));
	for (int side = LEFT; side <= RIGHT; side++)
	{
		Logical *branch = logical_make(LOGICAL_SORT, NULL);

		add_order_of(branch, list_nth(both->inputs, side));
		for (int i = 0; i < list_length(branch->keys); i++)
		{
			Node *key = list_nth(branch->keys, i);
			Expr *pair[2];

			pair[side] = (Expr *) key;
			pair[!side] =
				(Expr *) makeNullConst(exprType(key), exprTypmod(key), exprCollation(key));
			add_key(order, add_union_column(both, pair[LEFT], pair[RIGHT]),
					list_nth(branch->clauses, i));
		}
	}
}

/* The keys become further outputs of the query, and columns of the reference. */
static void
add_with_order(Logical *order, Logical *reference)
{
	WithQuery *with = reference->with;
	Logical *inner = logical_make(LOGICAL_SORT, NULL);

	add_order_of(inner, with->rel);
	for (int i = 0; i < list_length(inner->keys); i++)
	{
		int place = 0;

		with->outputs = list_append_unique(with->outputs, list_nth(inner->keys, i));
		while (!equal(list_nth(with->outputs, place), list_nth(inner->keys, i)))
			place++;
		while (list_length(reference->columns) <= place)
			reference->columns = lappend_int(
				reference->columns,
				column_like(list_nth(with->outputs, list_length(reference->columns)), NULL)
					->varattno);
		add_key(order, (Expr *) column_at(list_nth_int(reference->columns, place))->var,
				list_nth(inner->clauses, i));
	}
}

/* Adds the keys by which PostgreSQL would give the node's rows, as far as they are known */
static void
add_order_of(Logical *order, Logical *rel)
{
	check_stack_depth();
	if (has_one_row(rel))
		return;
	if (rel->kind == LOGICAL_JOIN)
		add_join_order(order, rel);
	else if (rel->kind == LOGICAL_WITH && rel->with->rel != NULL)
		add_with_order(order, rel);
	else if (is_union_all(rel) && has_stated_order(rel))
		add_union_order(order, rel);
	else if (rel->kind == LOGICAL_LIMIT || rel->kind == LOGICAL_PROJECT ||
			 (rel->kind == LOGICAL_WINDOW && rel->keys == NIL) ||
			 (rel->keeps_order && sort_below(rel) != NULL))
		add_order_of(order, linitial(rel->inputs));
	else if (rel->kind == LOGICAL_SORT || rel->keeps_order ||
			 (rel->kind == LOGICAL_WINDOW && list_length((List *) rel->detail) == 1))
	{
		/* These sort by their own keys, and a sort leaves rows that are in order as they are. */
		add_keys(order, rel);
		if (has_stated_order(linitial(rel->inputs)))
			add_order_of(order, linitial(rel->inputs));
	}
}

/*
 * The keys of the input's order beyond "known", or NULL.  For a node that has an order of its own
 * they only break ties.
 */
static Logical *
inherited_order(Logical *input, List *known, bool breaks_ties)
{
	Logical *order = logical_make(LOGICAL_SORT, input);

	if (breaks_ties && !has_stated_order(input))
		return NULL;
	order->keys = list_copy(known);
	add_order_of(order, input);
	order->keys = list_copy_tail(order->keys, list_length(known));
	return order->keys != NIL ? order : NULL;
}

/* Nothing is known of a user's aggregate.  Those built in that collect values are named so. */
static bool
aggregate_sees_order(Oid function)
{
	const char *name = get_func_name(function);

	return function >= FirstGenbkiObjectId ||
		   (strstr(name, "_agg") != NULL && strncmp(name, "range_", strlen("range_")) != 0) ||
		   strcmp(name, "xmlagg") == 0;
}

bool
window_function_sees_order(const WindowFunc *call, const WindowClause *clause)
{
	const int whole = FRAMEOPTION_START_UNBOUNDED_PRECEDING | FRAMEOPTION_END_UNBOUNDED_FOLLOWING;
	Ranking ranking = ranking_of(call->winfnoid);

	if (call->winagg)
		return aggregate_sees_order(call->winfnoid) || ((clause->frameOptions & FRAMEOPTION_ROWS) &&
														(clause->frameOptions & whole) != whole);
	return ranking != RANKING_RANK && ranking != RANKING_DENSE_RANK &&
		   call->winfnoid != F_PERCENT_RANK_ && call->winfnoid != F_CUME_DIST_ &&
		   !is_weir_function(call->winfnoid, "session");
}

static Aggref *
with_order(Aggref *call, const Logical *order)
{
	Index ref = 0;
	ListCell *cell;

	call = copyObject(call);
	foreach(cell, call->args)
		ref = Max(ref, lfirst_node(TargetEntry, cell)->ressortgroupref);
	for (int i = 0; i < list_length(order->keys); i++)
	{
		TargetEntry *key = makeTargetEntry(list_nth(order->keys, i),
										   (AttrNumber) (list_length(call->args) + 1), NULL, true);
		SortGroupClause *clause = copyObject(list_nth_node(SortGroupClause, order->clauses, i));

		key->ressortgroupref = clause->tleSortGroupRef = ++ref;
		call->args = lappend(call->args, key);
		call->aggorder = lappend(call->aggorder, clause);
	}
	return call;
}

/*
 * An ORDER BY would make a user's aggregate keep its rows in place of its state.  Rows that are
 * only added reach it in their function's order anyway.
 */
static bool
needs_order(const Aggref *call, const Logical *order)
{
	return order != NULL &&
		   (call->aggfnoid < FirstGenbkiObjectId || has_stated_order(linitial(order->inputs)) ||
			!bms_is_subset(expr_columns(order->keys), planner_state->ordinalities));
}

static void
order_aggregates(Logical *rel)
{
	ListCell *cell;

	foreach(cell, rel->exprs)
	{
		Aggref *call = lfirst(cell);
		const Logical *order;

		if (call->aggkind == AGGKIND_NORMAL && call->aggdistinct == NIL &&
			aggregate_sees_order(call->aggfnoid) &&
			needs_order(call, order = inherited_order(linitial(rel->inputs), rel->keys,
													  call->aggorder != NIL)))
			lfirst(cell) = with_order(call, order);
	}
}

static void
order_windows(Logical *window)
{
	Logical *input = linitial(window->inputs);
	ListCell *cell;

	foreach(cell, window->exprs)
	{
		const WindowClause *clause = window_clause_of(window, lfirst(cell));
		bool breaks_ties = clause->orderClause != NIL;

		if (window_function_sees_order(lfirst(cell), clause) &&
			inherited_order(input, keys_named(window, clause->partitionClause)->keys, breaks_ties))
		{
			window->inputs = list_make1(inherited_order(input, NIL, breaks_ties));
			return;
		}
	}
}

/* Of a LIMIT or a DISTINCT ON */
static void
order_first_rows(Logical *rel)
{
	Logical *sort = sort_below(rel);
	Logical *input = linitial(sort ? sort->inputs : rel->inputs);
	List *own = rel->keeps_order ? rel->keys : NIL;
	Logical *order;

	if ((rel->kind == LOGICAL_LIMIT && rel->keys != NIL) ||
		(sort == NULL && input->keeps_order && sort_below(input) != NULL))
		return;
	order = inherited_order(input, list_union(own, sort ? sort->keys : NIL),
							sort != NULL && list_difference(sort->keys, own) != NIL);
	if (order != NULL && sort != NULL)
		add_keys(sort, order);
	else if (order != NULL)
		rel->inputs = list_make1(order);
}

Logical *
sort_below(const Logical *rel)
{
	Logical *input = linitial(rel->inputs);

	return input->kind == LOGICAL_SORT ? input : NULL;
}

/* From the top down, so that a sort that is added here is never taken for the query's own */
static void
pass_orders_up(Logical *rel, const void *outputs)
{
	ListCell *cell;

	check_stack_depth();
	if (rel->kind == LOGICAL_LIMIT || rel->keeps_order)
		order_first_rows(rel);
	else if (rel->kind == LOGICAL_AGGREGATE)
		order_aggregates(rel);
	else if (rel->kind == LOGICAL_WINDOW)
		order_windows(rel);
	foreach(cell, expr_subqueries(list_make2(logical_exprs(rel), unconstify(void *, outputs))))
	{
		Subquery *subquery = lfirst(cell);

		if (!list_member_ptr(planner_state->ordered_subqueries, subquery))
		{
			planner_state->ordered_subqueries =
				lappend(planner_state->ordered_subqueries, subquery);
			pass_orders_up(subquery->rel, subquery->output);
		}
	}
	foreach(cell, logical_children(rel))
		pass_orders_up(lfirst(cell), NULL);
}

void
plan_inner_orders(void)
{
	pass_orders_up(statement->root, statement->outputs);
	for (int i = list_length(statement->with_queries) - 1; i >= 0; i--)
	{
		const WithQuery *with = list_nth(statement->with_queries, i);

		pass_orders_up(with->rel, with->outputs);
	}
}
