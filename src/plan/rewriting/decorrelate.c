/*
 * decorrelate.c
 *	  Removes a node's free columns, by lifting equalities out of it or by
 *	  pushing the outer values into it.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"

#include "compat/compat.h"
#include "plan/algebra/conditions.h"
#include "plan/rewriting/decorrelate.h"
#include "plan/rewriting/rename.h"

static void
partition_windows(Logical *window, SortGroupClause *clause)
{
	ListCell *cell;

	foreach(cell, window->clauses)
		clause->tleSortGroupRef =
			Max(clause->tleSortGroupRef, lfirst_node(SortGroupClause, cell)->tleSortGroupRef + 1);
	clause->tleSortGroupRef = Max(clause->tleSortGroupRef, 1);
	window->detail = copyObject(window->detail);
	foreach(cell, (List *) window->detail)
	{
		WindowClause *each = lfirst(cell);

		each->partitionClause = lappend(each->partitionClause, clause);
	}
}

/* Makes a copy of a node deal with the rows of each value of the key by themselves */
static void
divide_by(Logical *rel, Expr *key, SortGroupClause *clause)
{
	if (rel->kind == LOGICAL_LIMIT)
	{
		rel->partition = lappend(list_copy(rel->partition), key);
		rel->partition_clauses = lappend(list_copy(rel->partition_clauses), clause);
		return;
	}
	if (rel->kind == LOGICAL_WINDOW)
		partition_windows(rel, clause);
	rel->keys = lappend(list_copy(rel->keys), key);
	rel->clauses = lappend(list_copy(rel->clauses), clause);
}

static bool
sees_other_rows(const Logical *rel)
{
	return rel->kind == LOGICAL_AGGREGATE || rel->kind == LOGICAL_WINDOW ||
		   rel->kind == LOGICAL_LIMIT;
}

static bool
is_correlated(const Logical *rel, const Bitmapset *outer)
{
	return bms_overlap(logical_free(rel), outer);
}

static bool
always_has_row(const Logical *rel)
{
	return rel->kind == LOGICAL_AGGREGATE && rel->keys == NIL;
}

static Logical *lift(const Logical *rel, const Bitmapset *outer, List **quals);

static Logical *
lift_input(Logical *rel, const Bitmapset *outer, List **quals)
{
	if (!is_correlated(rel, outer))
		return rel;
	return always_has_row(rel) ? NULL : lift(rel, outer, quals);
}

static Logical *
lift_join(const Logical *rel, const Bitmapset *outer, List **quals)
{
	Logical *join = logical_copy(rel);
	ListCell *cell;

	foreach(cell, join->items = list_copy(rel->items))
	{
		const JoinItem *item = lfirst(cell);
		Logical *source;

		if (item->type != JOIN_INNER)
			source = is_correlated(item->source, outer) || expr_reads(item->quals, outer) ?
						 NULL :
						 item->source;
		else
			source = lift_input(item->source, outer, quals);
		if (source == NULL)
			return NULL;
		lfirst(cell) = join_item_make(item->type, source, item->quals);
	}
	join->quals = quals_not_reading(rel->quals, outer);
	*quals = list_concat(*quals, list_difference_ptr(rel->quals, join->quals));
	return join;
}

/* A qual can go above a node that sees other rows if it keeps or drops its groups whole. */
static bool
divide_by_quals(Logical *rel, const Bitmapset *outer, List *quals)
{
	Bitmapset *defined = logical_defined(linitial(rel->inputs));
	ListCell *cell;

	foreach(cell, quals)
	{
		Comparison comparison;
		SortGroupClause *clause;
		KeySpec key;

		if (expr_subqueries(lfirst(cell)) != NIL)
			return false;
		if (bms_is_subset(expr_columns(lfirst(cell)), outer))
			continue;
		if (!as_comparison(lfirst(cell), defined, &comparison) || comparison.is_list ||
			!comparison_key(&comparison, &key))
			return false;
		clause = key_group_clause(&key);

		/* PostgreSQL's own window node wants an order. */
		if (rel->kind == LOGICAL_WINDOW &&
			!OidIsValid(clause->sortop = get_ordering_op_for_equality_op(key.eqop, false)))
			return false;
		divide_by(rel, with_collation(comparison.stored, key.collation), clause);
	}
	return true;
}

static Logical *
lift(const Logical *rel, const Bitmapset *outer, List **quals)
{
	List *lifted = NIL;
	Logical *input;
	Logical *copy;

	check_stack_depth();
	if (rel->kind == LOGICAL_JOIN)
		return lift_join(rel, outer, quals);
	if ((!sees_other_rows(rel) && rel->kind != LOGICAL_PROJECT && rel->kind != LOGICAL_SORT) ||
		expr_reads(logical_exprs(rel), outer) ||
		(input = lift_input(linitial(rel->inputs), outer, &lifted)) == NULL)
		return NULL;
	copy = logical_copy(rel);
	copy->inputs = list_make1(input);
	if (sees_other_rows(rel) && !divide_by_quals(copy, outer, lifted))
		return NULL;
	*quals = list_concat(*quals, lifted);
	return copy;
}

Logical *
lift_correlation(const Logical *rel, List **quals)
{
	List *lifted = NIL;
	Logical *result = lift(rel, logical_free(rel), &lifted);

	if (result != NULL)
		*quals = list_concat(*quals, lifted);
	return result;
}

/* NULL unless each qual reads just one side, or is a key.  Sets *links to those that stay outside.
 */
static Logical *
distinct_keys(const JoinItem *item, List **links)
{
	Bitmapset *defined = logical_defined(item->source);
	Bitmapset *outer = bms_difference(expr_columns(item->quals), defined);
	List *own = quals_not_reading(item->quals, outer);
	Logical *distinct = logical_make(LOGICAL_AGGREGATE, logical_filter(item->source, own));

	*links = list_difference_ptr(item->quals, own);
	return bms_is_empty(logical_free(item->source)) && divide_by_quals(distinct, outer, *links) &&
				   distinct->keys != NIL ?
			   distinct :
			   NULL;
}

Logical *
semi_joins_as_inner(Logical *join)
{
	ListCell *cell;

	join = logical_filter(join, NIL);
	foreach(cell, join->items)
	{
		const JoinItem *item = lfirst(cell);
		List *links;
		Logical *distinct = item->type == JOIN_SEMI ? distinct_keys(item, &links) : NULL;

		if (distinct == NULL)
			continue;
		lfirst(cell) = join_item_make(JOIN_INNER, distinct, NIL);
		join->quals = list_concat(join->quals, links);
	}
	return join;
}

typedef struct OuterValues
{
	Bitmapset *columns;
	int number;
} OuterValues;

/* A node without free columns, and what stands for those in it */
typedef struct Bound
{
	Logical *rel;
	List *columns;
	Renaming *renaming;
} Bound;

static Bound bind_node(const OuterValues *outer, const Logical *rel);

static Bound
bound_make(const OuterValues *outer, Logical *rel, List *columns)
{
	Bound bound = {rel, columns, renaming_create()};
	int place = 0;

	for (int id = -1; (id = bms_next_member(outer->columns, id)) >= 0;)
		renaming_add(bound.renaming, id, list_nth(columns, place++));
	return bound;
}

static List *
add_outer_columns(const OuterValues *outer, Logical *rel)
{
	List *columns = NIL;

	for (int id = -1; (id = bms_next_member(outer->columns, id)) >= 0;)
	{
		columns = lappend(columns, column_like((Node *) column_at(id)->var, column_at(id)->name));
		rel->columns = lappend_int(rel->columns, llast_node(Var, columns)->varattno);
	}
	return columns;
}

/* Only identical values count as one, since 1.0 and 1.00 need not give equal results. */
static void
divide_by_values(Logical *rel, List *columns)
{
	ListCell *cell;

	foreach(cell, columns)
		divide_by(rel, lfirst(cell), identity_clause());
}

static Bound
distinct_values(const OuterValues *outer)
{
	Logical *rows = logical_make(LOGICAL_OUTER_ROWS, NULL);
	Logical *distinct = logical_make(LOGICAL_AGGREGATE, rows);
	List *columns = add_outer_columns(outer, rows);

	rows->outer_number = outer->number;
	divide_by_values(distinct, columns ? columns : list_make1(makeBoolConst(true, false)));
	return bound_make(outer, distinct, columns);
}

/* Items that were correlated now depend on the first, and are dealt with when they are joined. */
static Bound
bind_join(const OuterValues *outer, const Logical *rel)
{
	const JoinItem *first = rel->items ? linitial(rel->items) : NULL;
	bool descends =
		first != NULL && first->type == JOIN_INNER && first->source->kind != LOGICAL_GENERATOR &&
		bms_equal(logical_free(first->source), outer->columns) && outer->columns != NULL;
	Bound bound = descends ? bind_node(outer, first->source) : distinct_values(outer);
	Logical *join = logical_copy(rel);

	join->items = list_copy_tail(rel->items, descends);
	join = rename_tree(bound.renaming, join);
	join->items = lcons(join_item_make(JOIN_INNER, bound.rel, NIL), join->items);
	bound.rel = join;
	return bound;
}

static Bound
bind_input(const OuterValues *outer, Logical *input)
{
	if (input->kind == LOGICAL_SORT || input->keeps_order || is_correlated(input, outer->columns))
		return bind_node(outer, input);
	return bind_join(outer, logical_filter(input, NIL));
}

static Bound
bind_set_operation(const OuterValues *outer, const Logical *rel)
{
	Logical *copy = logical_copy(rel);
	List *columns;
	ListCell *cell;

	copy->inputs = copy->exprs = NIL;
	foreach(cell, rel->inputs)
	{
		Bound branch = bind_input(outer, lfirst(cell));
		List *exprs = list_nth(rel->exprs, foreach_current_index(cell));

		copy->inputs = lappend(copy->inputs, branch.rel);
		copy->exprs =
			lappend(copy->exprs, list_concat(rename_expr(branch.renaming, exprs), branch.columns));
	}
	copy->columns = list_copy(rel->columns);
	columns = add_outer_columns(outer, copy);
	copy->detail = copyObject(rel->detail);
	for (int i = 0; rel->kind == LOGICAL_SETOP && i < list_length(columns); i++)
	{
		SetOperationStmt *operation = castNode(SetOperationStmt, copy->detail);

		operation->groupClauses = lappend(operation->groupClauses, identity_clause());
	}
	return bound_make(outer, copy, columns);
}

static Logical *
find_reference(Logical *rel, const WithQuery *with)
{
	Logical *found = rel->kind == LOGICAL_WITH && rel->with == with ? rel : NULL;
	ListCell *cell;

	check_stack_depth();
	foreach(cell, logical_children(rel))
		found = found ? found : find_reference(lfirst(cell), with);
	return found;
}

/* The base starts from all the outer values, and each row hands its own on to those it leads to. */
static Bound
bind_recursion(const OuterValues *outer, const Logical *rel)
{
	Logical *copy = logical_copy(rel);
	Bound base = bind_input(outer, linitial(rel->inputs));
	Bound term = bound_make(outer, NULL, add_outer_columns(outer, &(Logical){0}));
	List *outputs = rename_expr(term.renaming, lsecond(rel->exprs));
	Logical *reference;
	ListCell *cell;

	term.rel = rename_tree(term.renaming, lsecond(rel->inputs));
	reference = find_reference(term.rel, rel->with);
	copy->clauses = list_copy(rel->clauses);
	foreach(cell, term.columns)
	{
		reference->columns = list_insert_nth_int(reference->columns, list_length(outputs) - 1,
												 lfirst_node(Var, cell)->varattno);
		outputs = list_insert_nth(outputs, list_length(outputs) - 1, lfirst(cell));
		copy->clauses = lappend(copy->clauses, identity_clause());
	}
	copy->inputs = list_make2(base.rel, term.rel);
	copy->exprs = list_make2(
		list_concat(rename_expr(base.renaming, linitial(rel->exprs)), base.columns), outputs);
	copy->columns = list_copy(rel->columns);
	return bound_make(outer, copy, add_outer_columns(outer, copy));
}

/*
 * An aggregate without keys has a row even for outer values that it finds no input for.  So each
 * value adds one input, which the calls' filters leave out.
 */
static Bound
bind_scalar_aggregate(const OuterValues *outer, const Logical *rel)
{
	Bitmapset *read =
		bms_intersect(expr_columns(rel->exprs), logical_defined(linitial(rel->inputs)));
	Bound input = bind_input(outer, linitial(rel->inputs));
	Bound values = distinct_values(outer);
	Logical *both = logical_make(LOGICAL_UNION, NULL);
	Bound bound = bound_make(outer, NULL, add_outer_columns(outer, both));
	Var *is_input = column_make(BOOLOID, -1, InvalidOid, NULL);
	List *inputs = lappend(list_copy(input.columns), makeBoolConst(true, false));
	List *fillers = lappend(list_copy(values.columns), makeBoolConst(false, false));
	ListCell *cell;

	both->columns = lappend_int(both->columns, is_input->varattno);
	for (int id = -1; (id = bms_next_member(read, id)) >= 0;)
	{
		Var *original = column_at(id)->var;
		Var *column = column_like((Node *) original, column_at(id)->name);

		both->columns = lappend_int(both->columns, column->varattno);
		inputs = lappend(inputs, original);
		fillers =
			lappend(fillers, makeNullConst(column->vartype, column->vartypmod, column->varcollid));
		renaming_add(bound.renaming, id, column);
	}
	both->inputs = list_make2(input.rel, values.rel);
	both->exprs = list_make2(inputs, fillers);
	bound.rel = rename_node(bound.renaming, rel);
	bound.rel->inputs = list_make1(both);
	foreach(cell, bound.rel->exprs)
	{
		Aggref *call = lfirst(cell);

		call->aggfilter = (Expr *) make_and_qual((Node *) is_input, (Node *) call->aggfilter);
	}
	divide_by_values(bound.rel, bound.columns);
	return bound;
}

static Bound
bind_input_of(const OuterValues *outer, const Logical *rel)
{
	Bound bound = bind_input(outer, linitial(rel->inputs));
	Logical *copy = rename_node(bound.renaming, rel);

	copy->inputs = list_make1(bound.rel);
	if (sees_other_rows(rel))
		divide_by_values(copy, bound.columns);
	bound.rel = copy;
	return bound;
}

static Bound
bind_node(const OuterValues *outer, const Logical *rel)
{
	check_stack_depth();
	switch (rel->kind)
	{
		case LOGICAL_AGGREGATE:
			return always_has_row(rel) ? bind_scalar_aggregate(outer, rel) :
										 bind_input_of(outer, rel);
		case LOGICAL_PROJECT:
		case LOGICAL_WINDOW:
		case LOGICAL_SORT:
		case LOGICAL_LIMIT:
			return bind_input_of(outer, rel);
		case LOGICAL_RECURSION:
			return bind_recursion(outer, rel);
		case LOGICAL_UNION:
		case LOGICAL_SETOP:
			return bind_set_operation(outer, rel);
		default:
			return bind_join(outer, logical_filter(unconstify(Logical *, rel), NIL));
	}
}

Logical *
bind_outer_values(const Logical *rel, int number, List **bound)
{
	OuterValues outer = {logical_free(rel), number};
	Bound result;

	if (bms_is_empty(outer.columns))
		outer.columns = NULL;
	result = bind_node(&outer, rel);
	*bound = result.columns;
	return result.rel;
}
