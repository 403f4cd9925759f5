/*
 * estimate.c
 *	  Estimates row counts.  ANALYZE need not have run, as the loader counts
 *	  each table's rows and distinct values itself.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "compat/compat.h"
#include "plan/conditions.h"
#include "plan/estimate.h"
#include "storage/table_version.h"

/* For a table that is not in memory, when a plan is only checked or shown */
#define UNKNOWN_ROWS 100000.0
#define UNKNOWN_DISTINCT 10000.0

#define GENERATOR_ROWS 10.0
#define LIMIT_ROWS 10.0

static void
add_leaf_figures(Logical *table, Oid leaf)
{
	const TableVersion *version = NULL;
	BuildStatus status;

	(void) table_entry_inspect(leaf, &status, (const void **) &version);
	table->rows += version ? (double) version->live_rows : UNKNOWN_ROWS;
	column_at(table->first_column)->distinct = table->rows;
	for (int attno = 1; attno < list_length(table->columns); attno++)
	{
		LogicalColumn *column = column_at(table->first_column + attno);
		int stored = leaf == table->relid ? attno : get_attnum(leaf, column->name);

		if (version != NULL && stored > 0 && stored < version->rows.ncolumns)
			column->distinct += version->distinct[stored];
		else
			column->distinct += UNKNOWN_DISTINCT;
	}
}

void
estimate_begin(void)
{
	ListCell *table;
	ListCell *leaf;

	foreach(table, statement->tables)
	{
		Logical *rel = lfirst(table);
		bool unsettled = false;

		foreach(leaf, relation_leaves(rel->relid, rel->inherit, &unsettled))
			add_leaf_figures(rel, lfirst_oid(leaf));
	}
}

double
estimate_distinct(Expr *expr, double rows)
{
	Bitmapset *columns = expr_columns(expr);
	double distinct = 1;

	for (int id = -1; (id = bms_next_member(columns, id)) >= 0;)
		distinct *= column_at(id)->table ? Max(column_at(id)->distinct, 1) : rows;
	return Max(Min(distinct, rows), 1);
}

static bool
is_equality(Oid opno)
{
	ListCell *cell;

	foreach(cell, btree_meanings(opno))
	{
		if (((BtreeMeaning *) lfirst(cell))->strategy == BTEqualStrategyNumber)
			return true;
	}
	return false;
}

static double
qual_selectivity(Expr *qual, const Bitmapset *varying, double rows)
{
	const OpExpr *call = (OpExpr *) qual;
	Comparison comparison;

	if (as_comparison(qual, varying, &comparison))
	{
		if (!is_equality(comparison.opno))
			return RANGE_SELECTIVITY;
		return Min(1, (comparison.is_list ? DEFAULT_LIST_LENGTH : 1) /
						  estimate_distinct(comparison.stored, rows));
	}
	if (!bms_overlap(expr_columns(qual), varying))
		return 1;
	if (IsA(qual, OpExpr) && is_equality(call->opno))
		return 1 / Max(estimate_distinct(linitial(call->args), rows),
					   estimate_distinct(lsecond(call->args), rows));
	return DEFAULT_SELECTIVITY;
}

double
estimate_selectivity(List *quals, const Bitmapset *varying, double rows)
{
	double selectivity = 1;
	ListCell *cell;

	foreach(cell, quals)
		selectivity *= qual_selectivity(lfirst(cell), varying, rows);
	return selectivity;
}

static double
join_rows(const Logical *join)
{
	double rows = 1;
	double largest = 1;
	ListCell *cell;

	foreach(cell, join->items)
	{
		const JoinItem *item = lfirst(cell);
		double own;

		if (item->type == JOIN_SEMI || item->type == JOIN_ANTI)
			continue;
		own = estimate_rows(item->source);
		largest = Max(largest, own);
		rows *= Max(own * estimate_selectivity(item->quals, logical_defined(item->source), own), 1);
	}
	return rows * estimate_selectivity(join->quals, logical_defined(join), largest);
}

static double
group_rows(const Logical *aggregate)
{
	double rows = estimate_rows(linitial(aggregate->inputs));
	double groups = 1;
	ListCell *cell;

	foreach(cell, aggregate->keys)
		groups *= estimate_distinct(lfirst(cell), rows);
	return Min(groups, rows);
}

double
estimate_rows(const Logical *rel)
{
	double rows = 0;
	ListCell *cell;

	check_stack_depth();
	switch (rel->kind)
	{
		case LOGICAL_TABLE:
			return clamp_row_est(rel->rows);
		case LOGICAL_GENERATOR:
			return GENERATOR_ROWS;
		case LOGICAL_JOIN:
			return clamp_row_est(join_rows(rel));
		case LOGICAL_AGGREGATE:
			return clamp_row_est(group_rows(rel));
		default:
			foreach(cell, rel->inputs)
				rows += estimate_rows(lfirst(cell));
			return rel->kind == LOGICAL_LIMIT && lsecond(rel->exprs) ? Min(rows, LIMIT_ROWS) : rows;
	}
}

/* Below a join, how much of each table is read depends on the join's quals. */
double
estimate_work(const Logical *rel)
{
	double work = estimate_rows(rel);
	ListCell *cell;

	foreach(cell, logical_children(rel))
	{
		const Logical *child = lfirst(cell);

		if (rel->kind != LOGICAL_JOIN || !bms_is_empty(logical_free(child)))
			work = fmax(work, estimate_work(child));
	}
	return work;
}
