/*
 * rewrite.c
 *	  Rules that turn logical plans into equal ones.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"

#include "compat/compat.h"
#include "plan/algebra/aggregates.h"
#include "plan/algebra/conditions.h"
#include "plan/algebra/rewrite.h"

static Logical *simplify(Logical *rel, const Bitmapset *needed);

static void
simplify_subqueries(const void *expr)
{
	ListCell *cell;

	foreach(cell, expr_subqueries(expr))
	{
		Subquery *subquery = lfirst(cell);

		simplify_subqueries(subquery->output);
		subquery->rel = simplify(subquery->rel, expr_columns(subquery->output));
		subquery->free_known = false;
	}
}

static List *
keep_needed(List *values, List *columns, const Bitmapset *needed)
{
	List *kept = NIL;
	ListCell *cell;

	foreach(cell, values)
	{
		if (!bms_is_member(list_nth_int(columns, foreach_current_index(cell)), needed))
			continue;
		kept = IsA(values, IntList) ? lappend_int(kept, lfirst_int(cell)) :
									  lappend(kept, lfirst(cell));
	}
	return kept;
}

static void
drop_unused_columns(Logical *rel, const Bitmapset *needed)
{
	ListCell *cell;

	if (rel->kind == LOGICAL_UNION)
	{
		foreach(cell, rel->exprs)
			lfirst(cell) = keep_needed(lfirst(cell), rel->columns, needed);
	}
	else if (rel->kind == LOGICAL_PROJECT || rel->kind == LOGICAL_AGGREGATE ||
			 rel->kind == LOGICAL_WINDOW)
		rel->exprs = keep_needed(rel->exprs, rel->columns, needed);
	else
		return;
	rel->columns = keep_needed(rel->columns, rel->columns, needed);
}

/* Is the qual sure not to be true when these columns are all null? */
static bool
rejects_nulls(Expr *qual, const Bitmapset *columns)
{
	List *operands = NIL;
	ListCell *cell;

	if (IsA(qual, OpExpr) && op_strict(((OpExpr *) qual)->opno))
		operands = ((OpExpr *) qual)->args;
	else if (IsA(qual, ScalarArrayOpExpr) && ((ScalarArrayOpExpr *) qual)->useOr &&
			 op_strict(((ScalarArrayOpExpr *) qual)->opno))
		operands = ((ScalarArrayOpExpr *) qual)->args;
	else if (IsA(qual, NullTest) && ((NullTest *) qual)->nulltesttype == IS_NOT_NULL)
		operands = list_make1(((NullTest *) qual)->arg);

	foreach(cell, operands)
	{
		if (bms_is_member(expr_as_column(lfirst(cell)), columns))
			return true;
	}
	return false;
}

bool
quals_reject_nulls(List *quals, const Bitmapset *columns)
{
	ListCell *cell;

	foreach(cell, quals)
	{
		if (rejects_nulls(lfirst(cell), columns))
			return true;
	}
	return false;
}

void
hoist_quals(JoinItem *item)
{
	while (item->source->kind == LOGICAL_JOIN)
	{
		Logical *inner = item->source;
		const JoinItem *only = list_length(inner->items) == 1 ? linitial(inner->items) : NULL;

		item->quals = list_concat(item->quals, inner->quals);
		inner->quals = NIL;
		if (only == NULL || only->type != JOIN_INNER)
			break;
		item->source = only->source;
	}
}

static void
flatten_join(Logical *join)
{
	List *items = NIL;

	/* Backwards, since a left join that turns inner can make an earlier one do so. */
	for (int i = list_length(join->items) - 1; i >= 0; i--)
	{
		JoinItem *item = list_nth(join->items, i);

		hoist_quals(item);
		if (item->type == JOIN_LEFT &&
			quals_reject_nulls(join->quals, logical_defined(item->source)))
			item->type = JOIN_INNER;
		if (item->type == JOIN_INNER)
		{
			join->quals = list_concat(join->quals, item->quals);
			item->quals = NIL;
		}
		if (item->type == JOIN_INNER && item->source->kind == LOGICAL_JOIN)
			items = list_concat_copy(item->source->items, items);
		else
			items = lcons(item, items);
	}
	join->items = items;
}

static Logical *
simplify(Logical *rel, const Bitmapset *needed)
{
	Bitmapset *below;
	ListCell *cell;

	check_stack_depth();
	drop_unused_columns(rel, needed);
	simplify_subqueries(logical_exprs(rel));
	below = bms_union(needed, expr_columns(logical_exprs(rel)));
	foreach(cell, rel->inputs)
		lfirst(cell) = simplify(lfirst(cell), below);

	/* Backwards, since a lateral item uses those before it. */
	for (int i = list_length(rel->items) - 1; i >= 0; i--)
	{
		JoinItem *item = list_nth(rel->items, i);

		item->source = simplify(item->source, below);
		below = bms_join(below, logical_free(item->source));
	}

	if (rel->kind == LOGICAL_JOIN)
		flatten_join(rel);
	if ((rel->kind == LOGICAL_PROJECT || rel->kind == LOGICAL_WINDOW) && rel->columns == NIL)
		return linitial(rel->inputs);
	return rel;
}

static Logical *
simplify_query(Logical *rel, List *outputs)
{
	simplify_subqueries(outputs);
	return simplify(rel, expr_columns(outputs));
}

void
rewrite_statement(void)
{
	ListCell *cell;

	statement->root = simplify_query(statement->root, statement->outputs);
	foreach(cell, statement->with_queries)
	{
		WithQuery *with = lfirst(cell);

		with->rel = simplify_query(with->rel, with->outputs);
	}
}

static Logical *
filtered(Logical *rel, List *quals)
{
	List *rest;

	rel = push_quals(rel, quals, &rest);
	return rest ? logical_filter(rel, rest) : rel;
}

/* Does the key divide all rows of the node into independent groups? */
static bool
key_divides_rows(const Logical *rel, const SortGroupClause *clause)
{
	ListCell *window;

	foreach(window, rel->kind == LOGICAL_AGGREGATE ? NIL : (List *) rel->detail)
	{
		budget_step();
		if (!list_member(lfirst_node(WindowClause, window)->partitionClause, clause))
			return false;
	}
	return true;
}

static bool
compares_key(const Comparison *comparison, Expr *key, const SortGroupClause *clause)
{
	if (is_key_digest(comparison->stored, key, clause))
		return true;
	return equal(strip_relabel(key), strip_relabel(comparison->stored)) &&
		   exprCollation((Node *) key) == comparison->collation &&
		   comparison_ops_agree(clause->eqop, comparison->opno);
}

/*
 * A qual may go below the groups if it keeps or drops each whole: it compares
 * a key with an outside value, and cannot tell apart what the key calls equal.
 */
static bool
selects_whole_groups(const Logical *rel, Expr *qual)
{
	Bitmapset *defined = logical_defined(rel);
	Comparison comparison;
	bool compares = as_comparison(qual, defined, &comparison);
	ListCell *cell;

	bms_free(defined);
	if (!compares)
		return false;
	foreach(cell, rel->kind == LOGICAL_SETOP ? rel->columns : NIL)
	{
		List *clauses = castNode(SetOperationStmt, rel->detail)->groupClauses;

		if (compares_key(&comparison, (Expr *) column_at(lfirst_int(cell))->var,
						 list_nth(clauses, foreach_current_index(cell))))
			return true;
	}
	foreach(cell, rel->keys)
	{
		const SortGroupClause *clause = list_nth(rel->clauses, foreach_current_index(cell));

		budget_step();
		if (compares_key(&comparison, lfirst(cell), clause) && key_divides_rows(rel, clause))
			return true;
	}
	return false;
}

static bool
can_push(const Logical *rel, Expr *qual)
{
	switch (rel->kind)
	{
		case LOGICAL_JOIN:
		case LOGICAL_SORT:
			return true;
		case LOGICAL_PROJECT:
		case LOGICAL_UNION:
			return expr_subqueries(qual) == NIL;
		case LOGICAL_AGGREGATE:
		case LOGICAL_WINDOW:
			return !rel->saves_states && selects_whole_groups(rel, qual);
		case LOGICAL_SETOP:
			return expr_subqueries(qual) == NIL && selects_whole_groups(rel, qual);
		default:
			return false;
	}
}

static Node *
in_terms_of_input(const Logical *rel, int input, const void *expr)
{
	if (rel->kind == LOGICAL_PROJECT)
		return substitute_columns(expr, rel->columns, rel->exprs);
	if (rel->kind == LOGICAL_UNION || rel->kind == LOGICAL_SETOP)
		return substitute_columns(expr, rel->columns, list_nth(rel->exprs, input));
	return (Node *) expr;
}

List *
quals_for_input(const Logical *rel, int input, List *quals)
{
	Bitmapset *defined = logical_defined(rel);
	List *kept = NIL;
	ListCell *cell;

	foreach(cell, quals)
	{
		if (!expr_reads(lfirst(cell), defined) || can_push(rel, lfirst(cell)))
			kept = lappend(kept, in_terms_of_input(rel, input, lfirst(cell)));
	}
	bms_free(defined);
	return kept;
}

Logical *
push_quals(Logical *rel, List *quals, List **rest)
{
	List *pushed = NIL;
	ListCell *cell;

	check_stack_depth();
	*rest = NIL;
	foreach(cell, quals)
	{
		if (can_push(rel, lfirst(cell)))
			pushed = lappend(pushed, lfirst(cell));
		else
			*rest = lappend(*rest, lfirst(cell));
	}
	if (pushed == NIL)
		return rel;
	if (rel->kind == LOGICAL_JOIN)
		return logical_filter(rel, pushed);

	rel = logical_copy(rel);
	rel->inputs = list_copy(rel->inputs);
	foreach(cell, rel->inputs)
		lfirst(cell) = filtered(
			lfirst(cell), (List *) in_terms_of_input(rel, foreach_current_index(cell), pushed));
	return rel;
}

/* "known" says that an expression equals a value; rewrite another equality on that expression. */
static Expr *
with_known_value(Expr *qual, const Comparison *known, const Bitmapset *varying)
{
	const OpExpr *equality = (OpExpr *) qual;

	if (!IsA(qual, OpExpr) || list_length(equality->args) != 2 ||
		equality->inputcollid != known->collation)
		return NULL;
	for (int side = 0; side < 2; side++)
	{
		Expr *other = list_nth(equality->args, 1 - side);
		Oid opno;

		if (!equal(list_nth(equality->args, side), known->stored) || !expr_reads(other, varying))
			continue;
		opno = transitive_equality(equality->opno, side == 0, known->opno);
		if (OidIsValid(opno))
			return make_comparison(opno, other, known->value, known->collation);
	}
	return NULL;
}

/* The places of the quals that may take a known value */
static List *
linking_quals(List *quals, const Bitmapset *varying)
{
	List *places = NIL;
	ListCell *cell;

	foreach(cell, quals)
	{
		List *args = IsA(lfirst(cell), OpExpr) ? ((OpExpr *) lfirst(cell))->args : NIL;

		if (list_length(args) == 2 && expr_reads(linitial(args), varying) &&
			expr_reads(lsecond(args), varying))
			places = lappend_int(places, foreach_current_index(cell));
	}
	return places;
}

List *
propagate_values(List *quals, const Bitmapset *varying)
{
	List *links = linking_quals(quals, varying);
	bool changed = links != NIL;
	ListCell *known_cell;
	ListCell *place;

	quals = list_copy(quals);
	while (changed)
	{
		changed = false;
		foreach(known_cell, quals)
		{
			Comparison known;

			if (!as_comparison(lfirst(known_cell), varying, &known) || known.is_list ||
				expr_subqueries(known.value) != NIL)
				continue;
			foreach(place, links)
			{
				ListCell *cell = list_nth_cell(quals, lfirst_int(place));
				Expr *replacement = with_known_value(lfirst(cell), &known, varying);

				budget_step();
				if (replacement != NULL)
					lfirst(cell) = replacement;
				changed |= replacement != NULL;
			}
		}
	}
	return quals;
}

Logical *
lift_keys(const Logical *aggregate, List **probes)
{
	const Logical *input = linitial(aggregate->inputs);
	Bitmapset *defined = logical_defined(input);
	Logical *lifted = logical_copy(aggregate);
	Logical *join = logical_copy(input);
	ListCell *cell;

	if (input->kind != LOGICAL_JOIN)
		return NULL;
	lifted->inputs = list_make1(join);
	lifted->keys = list_copy(aggregate->keys);
	lifted->clauses = list_copy(aggregate->clauses);
	join->quals = NIL;
	foreach(cell, input->quals)
	{
		Comparison comparison;
		KeySpec key;

		if (bms_is_subset(expr_columns(lfirst(cell)), defined))
		{
			join->quals = lappend(join->quals, lfirst(cell));
			continue;
		}
		if (!as_comparison(lfirst(cell), defined, &comparison) || comparison.is_list ||
			!comparison_key(&comparison, &key))
			return NULL;
		*probes = lappend(*probes, lfirst(cell));
		lifted->keys = lappend(lifted->keys, with_collation(comparison.stored, key.collation));
		lifted->clauses = lappend(lifted->clauses, key_group_clause(&key));
	}

	return *probes != NIL ? lifted : NULL;
}

/* A key that no row has must give what the aggregate gives for no rows. */
static Logical *
with_empty_defaults(const Logical *aggregate, Logical *lifted, List *probes)
{
	Logical *join = logical_make(LOGICAL_JOIN, NULL);
	Logical *project = logical_make(LOGICAL_PROJECT, join);
	ListCell *cell;

	join->items = list_make1(join_item_make(JOIN_LEFT, lifted, probes));
	project->columns = aggregate->columns;
	lifted->columns = lifted->exprs = NIL;
	foreach(cell, aggregate->exprs)
	{
		Aggref *call = lfirst(cell);
		Expr *result =
			(Expr *) logical_define(lifted, (Expr *) call, get_func_name(call->aggfnoid));

		if (call->aggkind == AGGKIND_HYPOTHETICAL)
			return NULL;
		if (aggregate_is_count(call))
			result = value_or(result, bigint_constant(0));
		project->exprs = lappend(project->exprs, result);
	}
	return project;
}

Logical *
probe_lifted(const Logical *aggregate, Logical *lifted, List *probes)
{
	if (aggregate->keys != NIL)
		return logical_filter(lifted, probes);
	return with_empty_defaults(aggregate, lifted, probes);
}
