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
#include "utils/memutils.h"

#include "compat/compat.h"
#include "plan/algebra/conditions.h"
#include "plan/algebra/estimate.h"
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
	if (!expr_reads(qual, varying))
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

/* All that is asked of a node comes from one pass, since each figure needs those of its inputs. */
typedef struct Estimate
{
	double rows;
	double work;
	Bitmapset *defined;
	Bitmapset *used;
} Estimate;

static Estimate estimate(const Logical *rel);

static void
add_columns(Estimate *whole, const Estimate *input)
{
	whole->defined = bms_join(whole->defined, input->defined);
	whole->used = bms_join(whole->used, input->used);
}

static void
estimate_join(const Logical *join, Estimate *result)
{
	double largest = 1;
	ListCell *cell;

	result->rows = 1;
	foreach(cell, join->items)
	{
		const JoinItem *item = lfirst(cell);
		Estimate own = estimate(item->source);

		if (item->type != JOIN_SEMI && item->type != JOIN_ANTI)
		{
			largest = Max(largest, own.rows);
			result->rows *=
				Max(own.rows * estimate_selectivity(item->quals, own.defined, own.rows), 1);
		}

		/* How much of an item with no free columns is read depends on the join's quals. */
		if (!bms_is_subset(own.used, own.defined))
			result->work = fmax(result->work, own.work);
		add_columns(result, &own);
	}
	result->rows =
		clamp_row_est(result->rows * estimate_selectivity(join->quals, result->defined, largest));
}

static double
group_rows(const Logical *aggregate, double rows)
{
	double groups = 1;
	ListCell *cell;

	foreach(cell, aggregate->keys)
		groups *= estimate_distinct(lfirst(cell), rows);
	return Min(groups, rows);
}

static Estimate
estimate(const Logical *rel)
{
	Estimate result = {.used = expr_columns(logical_exprs(rel))};
	ListCell *cell;

	check_stack_depth();
	foreach(cell, rel->columns)
	{
		budget_step();
		result.defined = bms_add_member(result.defined, lfirst_int(cell));
	}
	foreach(cell, rel->inputs)
	{
		Estimate input = estimate(lfirst(cell));

		result.rows += input.rows;
		result.work = fmax(result.work, input.work);
		add_columns(&result, &input);
	}

	if (rel->kind == LOGICAL_TABLE)
		result.rows = clamp_row_est(rel->rows);
	else if (rel->kind == LOGICAL_GENERATOR)
		result.rows = GENERATOR_ROWS;
	else if (rel->kind == LOGICAL_JOIN)
		estimate_join(rel, &result);
	else if (rel->kind == LOGICAL_AGGREGATE)
		result.rows = clamp_row_est(group_rows(rel, result.rows));
	else if (rel->kind == LOGICAL_LIMIT && lsecond(rel->exprs) != NULL)
		result.rows = Min(result.rows, LIMIT_ROWS);
	result.work = fmax(result.work, result.rows);
	return result;
}

/* Only the numbers outlast the call. */
static Estimate
estimate_in_scratch(const Logical *rel)
{
	MemoryContext previous = MemoryContextSwitchTo(statement->scratch);
	Estimate result = estimate(rel);

	MemoryContextSwitchTo(previous);
	MemoryContextReset(statement->scratch);
	return (Estimate){.rows = result.rows, .work = result.work};
}

double
estimate_rows(const Logical *rel)
{
	return rel->kind == LOGICAL_TABLE ? clamp_row_est(rel->rows) : estimate_in_scratch(rel).rows;
}

double
estimate_work(const Logical *rel)
{
	return estimate_in_scratch(rel).work;
}
