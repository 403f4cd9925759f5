/*
 * division.c
 *	  Divides rows by TID, and groups by digests of their keys.  Groups whose
 *	  digests collide merely share a part, and a null has a digest like any value.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "parser/parse_oper.h"

#include "compat/compat.h"
#include "plan/algebra/aggregates.h"
#include "plan/algebra/conditions.h"
#include "plan/algebra/estimate.h"
#include "plan/algebra/rewrite.h"
#include "plan/algebra/safety.h"
#include "plan/lowering/program.h"
#include "plan/upkeep/change_paths.h"
#include "plan/upkeep/division.h"

void
division_add(Division *division, Expr *key, KeySpec *spec)
{
	Var *wanted = column_like((Node *) key, "key");

	division->keys = lappend(division->keys, key);
	division->specs = lappend(division->specs, spec);
	division->wanted = lappend(division->wanted, wanted);
	division->quals = lappend(division->quals,
							  make_comparison(spec->eqop, key, (Expr *) wanted, spec->collation));
}

static SortGroupClause *
default_group_clause(Oid type)
{
	Oid eqop;
	bool hashable;

	get_sort_group_operators(type, false, false, false, NULL, &eqop, NULL, &hashable);
	return make_sort_group_clause(0, eqop, InvalidOid, false, OidIsValid(eqop) && hashable);
}

static void
add_integer_key(Division *division, Expr *key)
{
	KeySpec *spec = palloc(sizeof(KeySpec));

	(void) key_spec_for_group(spec, (Node *) key, default_group_clause(exprType((Node *) key)));
	division_add(division, key, spec);
}

Division
division_whole(void)
{
	Division division = {0};

	add_integer_key(&division, integer_constant(0));
	division.quals = NIL;
	return division;
}

/* Takes the keys to which every table leads.  Fewer than all of them only make the parts larger. */
static List *
divide_by_digests(const PlanMode *mode, Logical *rel, List *keys, List *clauses)
{
	Division *division = palloc0(sizeof(Division));
	List *tried = NIL;
	ListCell *key;
	ListCell *clause;

	forboth(key, keys, clause, clauses)
	{
		Expr *digest = key_digest(lfirst(key), lfirst(clause));
		Division alone = {0};
		List *paths;

		if (digest == NULL || !expr_is_safe_at_time_zero(digest, mode->cautious) ||
			list_member(tried, digest) || list_length(division->keys) == MAX_KEY_COLUMNS - 1)
			continue;
		tried = lappend(tried, digest);
		add_integer_key(&alone, digest);
		if (find_change_paths(rel, NIL, alone.quals, &paths))
			add_integer_key(division, digest);
	}
	return division->keys ? list_make1(division) : NIL;
}

static List *
divide_by_columns(const PlanMode *mode, Logical *rel)
{
	List *keys = NIL;
	List *clauses = NIL;
	ListCell *cell;

	foreach(cell, rel->columns)
	{
		Var *column = column_at(lfirst_int(cell))->var;

		keys = lappend(keys, column);
		clauses = lappend(clauses, default_group_clause(column->vartype));
	}
	return divide_by_digests(mode, rel, keys, clauses);
}

static int
larger_first(const ListCell *a, const ListCell *b)
{
	double left = estimate_rows(((JoinItem *) lfirst(a))->source);
	double right = estimate_rows(((JoinItem *) lfirst(b))->source);

	return (left < right) - (left > right);
}

static List *
divide_join(const PlanMode *mode, const Logical *join)
{
	List *items = list_copy(join->items);
	List *divisions = NIL;
	ListCell *cell;

	list_sort(items, larger_first);
	foreach(cell, items)
	{
		if (((JoinItem *) lfirst(cell))->type == JOIN_INNER)
			divisions = list_concat(divisions,
									natural_divisions(mode, ((JoinItem *) lfirst(cell))->source));
	}
	return divisions;
}

List *
natural_divisions(const PlanMode *mode, Logical *rel)
{
	Division *division;

	check_stack_depth();
	switch (rel->kind)
	{
		case LOGICAL_TABLE:
			division = palloc0(sizeof(Division));
			add_integer_key(division, (Expr *) column_at(rel->first_column)->var);
			return list_make1(division);
		case LOGICAL_JOIN:
			return divide_join(mode, rel);
		case LOGICAL_PROJECT:
		case LOGICAL_SORT:
			return natural_divisions(mode, linitial(rel->inputs));
		case LOGICAL_AGGREGATE:
		case LOGICAL_WINDOW:
			return divide_by_digests(mode, rel, rel->keys, rel->clauses);
		case LOGICAL_UNION:
		case LOGICAL_SETOP:
			return divide_by_columns(mode, rel);
		default:
			return NIL;
	}
}

static bool
all_identical_if_equal(List *exprs)
{
	ListCell *cell;

	foreach(cell, exprs)
	{
		if (!equal_means_identical(lfirst(cell)))
			return false;
	}
	return true;
}

static bool
node_is_repeatable(const Logical *rel)
{
	ListCell *cell;

	if (rel->kind == LOGICAL_LIMIT || rel->kind == LOGICAL_WINDOW || rel->keeps_order)
		return false;
	if (rel->kind == LOGICAL_SETOP)
		return all_identical_if_equal(linitial(rel->exprs));
	if (rel->kind != LOGICAL_AGGREGATE)
		return true;
	foreach(cell, rel->exprs)
	{
		if (!aggregate_is_repeatable(lfirst(cell)))
			return false;
	}

	/* A group keeps its first row's columns, and not a computed key, so those could differ. */
	foreach(cell, rel->keys)
	{
		if (expr_as_column(lfirst(cell)) == 0 || expr_subqueries(lfirst(cell)) != NIL)
			return false;
	}
	return all_identical_if_equal(rel->keys);
}

bool
is_repeatable(const Logical *rel, const void *exprs)
{
	ListCell *cell;

	check_stack_depth();
	foreach(cell, expr_subqueries(list_make2(unconstify(void *, exprs), logical_exprs(rel))))
	{
		const Subquery *subquery = lfirst(cell);

		if (subquery->kind == ARRAY_SUBLINK || !is_repeatable(subquery->rel, subquery->output))
			return false;
	}
	foreach(cell, logical_children(rel))
	{
		if (!is_repeatable(lfirst(cell), NULL))
			return false;
	}
	return node_is_repeatable(rel);
}
