/*
 * access.c
 *	  Chooses how a synopsis of one join item is keyed and sorted.
 *
 * Equalities become the hash key.  Each key's run of rows can have one order,
 * which goes to whichever saves more: the statement's ORDER BY, or a range,
 * prefix or containment test that a binary search can then answer.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_type.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "compat/compat.h"
#include "plan/algebra/estimate.h"
#include "plan/lowering/access.h"

/* A run this short is cheaper to filter than to search, or to probe once for each of a list. */
#define SHORT_RUN 32.0

/* What sorting at each request costs, in rows visited for each row sorted */
#define SORT_COST 3.0

/* Rows that a LIMIT is taken to ask for */
#define WANTED_ROWS 20.0

typedef struct Layout
{
	List *order;
	List *bounds;
	bool meets_hint;
	double visited;
} Layout;

bool
source_is_ordered(const Logical *source)
{
	if (source->kind == LOGICAL_LIMIT || source->kind == LOGICAL_PROJECT)
		return source_is_ordered(linitial(source->inputs));
	return source->kind == LOGICAL_SORT || source->keeps_order;
}

static AccessOrder *
make_order(Expr *expr, Oid sortop, Oid collation, bool nulls_first)
{
	AccessOrder *order = palloc0(sizeof(AccessOrder));

	order->stored.expr = strip_relabel(expr);
	order->sortop = sortop;
	order->collation = collation;
	order->nulls_first = nulls_first;
	return order;
}

static AccessBound *
make_bound(const Comparison *comparison, BoundKind kind, StoredKind stored)
{
	AccessBound *bound = palloc0(sizeof(AccessBound));

	bound->stored.expr = strip_relabel(comparison->stored);
	bound->stored.column.kind = stored;
	bound->kind = kind;
	bound->comparison = *comparison;
	return bound;
}

static Oid
less_than(const BtreeMeaning *meaning)
{
	return get_opfamily_member(meaning->family, meaning->lefttype, meaning->lefttype,
							   BTLessStrategyNumber);
}

static bool
is_prefix_test(const Comparison *comparison)
{
	Oid function = get_opcode(comparison->opno);

	return (function == F_TEXTLIKE || function == F_STARTS_WITH) &&
		   OidIsValid(comparison->collation) && collation_is_bytewise(comparison->collation);
}

/* If this holds for a range, it holds for every range that contains that one. */
static bool
is_hull_test(const Comparison *comparison)
{
	Oid function = get_opcode(comparison->opno);

	return function == F_RANGE_CONTAINS_ELEM || function == F_RANGE_CONTAINS ||
		   function == F_RANGE_OVERLAPS;
}

static Oid
bytewise_less_than(void)
{
	return get_opfamily_member(TEXT_PATTERN_BTREE_FAM_OID, TEXTOID, TEXTOID, BTLessStrategyNumber);
}

/* The order that would let a binary search answer the comparison, or NULL */
static AccessOrder *
order_for(const Comparison *comparison)
{
	List *meanings = btree_meanings(comparison->opno);
	Oid sortop = meanings ? less_than(linitial(meanings)) : InvalidOid;

	if (is_prefix_test(comparison))
		sortop = bytewise_less_than();
	else if (is_hull_test(comparison))
		sortop = lookup_type_cache(exprType((Node *) comparison->stored), TYPECACHE_LT_OPR)->lt_opr;
	return OidIsValid(sortop) ?
			   make_order(comparison->stored, sortop, comparison->collation, false) :
			   NULL;
}

static List *
range_bounds(const Comparison *comparison, const BtreeMeaning *meaning, bool descending)
{
	List *bounds = NIL;

	for (int above = 0; above < 2; above++)
	{
		AccessBound *bound =
			make_bound(comparison, above != descending ? BOUND_SUFFIX : BOUND_PREFIX, STORED_VALUE);

		if (meaning->strategy == BTEqualStrategyNumber)
			bound->comparison.opno = get_opfamily_member(
				meaning->family, meaning->lefttype, meaning->righttype,
				above ? BTGreaterEqualStrategyNumber : BTLessEqualStrategyNumber);
		else if (above != (meaning->strategy > BTEqualStrategyNumber))
			continue;
		if (OidIsValid(bound->comparison.opno))
			bounds = lappend(bounds, bound);
	}
	return bounds;
}

/* The bounds that the comparison puts on a run with this order */
static List *
bounds_in_order(const Comparison *comparison, const AccessOrder *order)
{
	bool descending;
	Oid family = ordering_op_family(order->sortop, &descending);
	ListCell *cell;

	if (!equal(strip_relabel(comparison->stored), order->stored.expr))
		return NIL;
	if (is_prefix_test(comparison) && order->sortop == bytewise_less_than())
		return list_make1(make_bound(
			comparison, get_opcode(comparison->opno) == F_TEXTLIKE ? BOUND_LIKE : BOUND_STARTS_WITH,
			STORED_VALUE));
	if (is_hull_test(comparison))
		return list_make2(make_bound(comparison, BOUND_SUFFIX, STORED_HULL_FORWARD),
						  make_bound(comparison, BOUND_PREFIX, STORED_HULL_BACKWARD));

	foreach(cell, btree_meanings(comparison->opno))
	{
		if (((BtreeMeaning *) lfirst(cell))->family == family &&
			comparison->collation == order->collation)
			return range_bounds(comparison, lfirst(cell), descending);
	}
	return NIL;
}

/*
 * For "start <= v AND finish > v" over rows sorted by start.  The running maximum of finish is
 * sorted too, so a binary search can skip the rows where it does not exceed v.
 */
static AccessBound *
interval_bound(List *comparisons, const AccessOrder *order)
{
	ListCell *cell;

	foreach(cell, comparisons)
	{
		const Comparison *comparison = lfirst(cell);
		List *meanings = btree_meanings(comparison->opno);
		const BtreeMeaning *meaning = meanings ? linitial(meanings) : NULL;
		AccessBound *bound;

		if (meaning == NULL || meaning->strategy <= BTEqualStrategyNumber ||
			!OidIsValid(less_than(meaning)) ||
			!comparison_ops_agree(comparison->opno, order->sortop))
			continue;
		bound = make_bound(comparison, BOUND_SUFFIX, STORED_RUNNING_MAX);
		bound->stored.column.sortop = less_than(meaning);
		bound->stored.column.collation = comparison->collation;
		return bound;
	}
	return NULL;
}

static Layout
make_layout(List *order, List *comparisons, double run)
{
	Layout layout = {order, NIL, false, run};
	bool limited[BOUND_STARTS_WITH + 1] = {false};
	AccessBound *interval;
	ListCell *cell;

	foreach(cell, comparisons)
		layout.bounds = list_concat(layout.bounds, bounds_in_order(lfirst(cell), linitial(order)));
	foreach(cell, layout.bounds)
		limited[((AccessBound *) lfirst(cell))->kind] = true;

	if (limited[BOUND_PREFIX] && !limited[BOUND_SUFFIX] &&
		(interval = interval_bound(comparisons, linitial(order))) != NULL)
	{
		layout.bounds = lappend(layout.bounds, interval);
		layout.visited *= 2;
		limited[BOUND_SUFFIX] = true;
	}
	if ((limited[BOUND_PREFIX] && limited[BOUND_SUFFIX]) || limited[BOUND_LIKE] ||
		limited[BOUND_STARTS_WITH])
		layout.visited *= NARROW_SELECTIVITY;
	else if (layout.bounds != NIL)
		layout.visited *= RANGE_SELECTIVITY;
	return layout;
}

List *
order_of_keys(List *keys, List *clauses)
{
	List *order = NIL;
	ListCell *key;
	ListCell *clause;

	forboth(key, keys, clause, clauses)
		order = lappend(order, make_order(lfirst(key), lfirst_node(SortGroupClause, clause)->sortop,
										  exprCollation(lfirst(key)),
										  lfirst_node(SortGroupClause, clause)->nulls_first));
	return order;
}

static List *
hinted_order(const PlanMode *mode, const OrderHint *hint, const Bitmapset *columns)
{
	if (hint == NULL || !bms_is_subset(expr_columns(hint->keys), columns) ||
		!expr_is_precomputable(mode, list_make2(hint->keys, hint->clauses)))
		return NIL;
	return order_of_keys(hint->keys, hint->clauses);
}

static List *
searchable_comparisons(const PlanMode *mode, List *quals, const Bitmapset *columns)
{
	List *all = list_copy(quals);
	List *comparisons = NIL;
	ListCell *cell;

	foreach(cell, quals)
		all = list_concat(all, implied_quals(lfirst(cell)));
	foreach(cell, all)
	{
		Comparison *comparison = palloc(sizeof(Comparison));

		if (as_comparison(lfirst(cell), columns, comparison) && !comparison->is_list &&
			op_strict(comparison->opno) && expr_is_precomputable(mode, comparison->stored))
			comparisons = lappend(comparisons, comparison);
	}
	return comparisons;
}

/* Layout 0 is unsorted, and layout n is sorted for the nth comparison. */
static Layout
chosen_layout(Choices *choices, Layout usual, List *comparisons, int site, double run)
{
	List *numbers = usual.order ? list_make1_int(0) : NIL;
	int chosen;
	ListCell *cell;

	foreach(cell, choices ? comparisons : NIL)
	{
		if (order_for(lfirst(cell)) != NULL)
			numbers = lappend_int(numbers, foreach_current_index(cell) + 1);
	}
	if ((chosen = choose_number(choices, RULES_LAYOUT, Max(site, 0), numbers, -1)) < 0)
		return usual;
	if (chosen == 0)
		return (Layout){NIL, NIL, false, run};
	return make_layout(list_make1(order_for(list_nth(comparisons, chosen - 1))), comparisons, run);
}

static Layout
choose_layout(const PlanMode *mode, const Access *access, const Bitmapset *columns,
			  const OrderHint *hint, double run)
{
	List *comparisons = searchable_comparisons(mode, access->residual, columns);
	List *wanted = access->list_key ? NIL : hinted_order(mode, hint, columns);
	Layout best = {NIL, NIL, false, run};
	double best_cost = run;
	ListCell *cell;

	if (wanted != NIL)
	{
		best = make_layout(wanted, comparisons, run);
		best.meets_hint = true;
		best_cost = best.visited;
	}
	foreach(cell, comparisons)
	{
		AccessOrder *order = order_for(lfirst(cell));
		Layout layout;
		double cost;

		if (order == NULL || (run <= SHORT_RUN && access->keys != NIL))
			continue;
		layout = make_layout(list_make1(order), comparisons, run);
		cost = layout.visited * (wanted ? SORT_COST : 1);

		/* Under a LIMIT, the wanted order is better than a range unless that is narrow. */
		if (best.meets_hint && hint->limited && layout.visited > run * NARROW_SELECTIVITY * 2)
			continue;
		if (cost < best_cost)
		{
			best = layout;
			best_cost = cost;
		}
	}
	if (best.meets_hint && hint->limited)
		best.visited = Min(best.visited, WANTED_ROWS);
	return chosen_layout(mode->choices, best, comparisons, bms_next_member(columns, -1), run);
}

static AccessKey *
as_key(const PlanMode *mode, Expr *qual, const Bitmapset *columns)
{
	AccessKey *key = palloc(sizeof(AccessKey));

	if (as_comparison(qual, columns, &key->comparison) &&
		expr_is_precomputable(mode, key->comparison.stored) &&
		comparison_key(&key->comparison, &key->spec))
		return key;
	return NULL;
}

/* Returns the rows in one run. */
static double
choose_keys(const PlanMode *mode, Access *access, List *quals, const Bitmapset *columns,
			double rows)
{
	double run = rows;
	AccessKey *list_key = NULL;
	ListCell *cell;

	foreach(cell, quals)
	{
		AccessKey *key = as_key(mode, lfirst(cell), columns);

		if (key != NULL && !key->comparison.is_list &&
			list_length(access->keys) < MAX_KEY_COLUMNS - 1)
		{
			access->keys = lappend(access->keys, key);
			run /= estimate_distinct(key->comparison.stored, rows);
			continue;
		}
		access->residual = lappend(access->residual, lfirst(cell));
		if (key != NULL && key->comparison.is_list &&
			(list_key == NULL || estimate_distinct(key->comparison.stored, rows) >
									 estimate_distinct(list_key->comparison.stored, rows)))
			list_key = key;
	}

	if (list_key != NULL && (access->keys == NIL || run > SHORT_RUN))
	{
		access->list_key = list_key;
		access->keys = lappend(access->keys, list_key);
		access->residual = list_delete_ptr(access->residual, list_key->comparison.qual);
		run /= estimate_distinct(list_key->comparison.stored, rows);
	}
	return run;
}

/*
 * As a filter at time 0, "x > (SELECT ...)" would make every stored row depend on the subquery's
 * tables.  It is searched for at each request instead.
 */
static bool
searches_for_subquery(Expr *qual, const Bitmapset *columns)
{
	Comparison comparison;

	return as_comparison(qual, columns, &comparison) && !comparison.is_list &&
		   expr_subqueries(comparison.value) != NIL && btree_meanings(comparison.opno) != NIL;
}

Access *
choose_access(const PlanMode *mode, Logical *source, List *quals, const OrderHint *hint)
{
	Access *access = palloc0(sizeof(Access));
	Bitmapset *columns = logical_defined(source);
	double rows = estimate_rows(source);
	List *dynamic = NIL;
	double run;
	ListCell *cell;

	foreach(cell, quals)
	{
		if (bms_is_subset(expr_columns(lfirst(cell)), columns) &&
			expr_is_precomputable(mode, lfirst(cell)) &&
			!searches_for_subquery(lfirst(cell), columns))
			access->filters = lappend(access->filters, lfirst(cell));
		else
			dynamic = lappend(dynamic, lfirst(cell));
	}
	run = choose_keys(mode, access, dynamic, columns, rows) *
		  estimate_selectivity(access->filters, columns, rows);

	access->visited = run;
	if (!source_is_ordered(source))
	{
		Layout layout = choose_layout(mode, access, columns, hint, run);

		access->order = layout.order;
		access->bounds = layout.bounds;
		access->meets_hint = layout.meets_hint;
		access->visited = layout.visited;
	}
	access->visited = Max(access->visited, 1) * (access->list_key ? DEFAULT_LIST_LENGTH : 1);
	access->returned = access->visited;
	if (list_length(access->residual) > list_length(access->bounds))
		access->returned *= DEFAULT_SELECTIVITY;
	return access;
}
