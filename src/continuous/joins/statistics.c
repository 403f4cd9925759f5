/*
 * statistics.c
 *	  Estimates rows for the order of joins.  What concerns one table is asked of
 *	  PostgreSQL's planner, which knows its histograms and its unique indexes.
 */
#include "postgres.h"

#include <math.h>

#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"

#include "capture/family.h"
#include "catalog/inner_query.h"
#include "continuous/joins/statistics.h"
#include "plan/algebra/stock_query.h"
#include "plan/translation/translate.h"

/* A stream outgrows any table, whatever it holds now. */
#define STREAM_ROWS 1e9

/* Of a function, or the outer values of a subquery */
#define FEW_ROWS 100.0

/* Of a semi join, or a condition on what is no table, such as HAVING */
#define UNKNOWN_SELECTIVITY 0.1

int
decide_once(int nchoices, int (*decide)(const void *), const void *arg)
{
	const QueryOptions *options = planner_state->options;
	List **decisions = &planner_state->result->decisions;
	int choice = 0;

	if (options->consults_statistics)
		choice = decide(arg);
	else if (list_length(*decisions) < list_length(options->decisions))
		choice = list_nth_int(options->decisions, list_length(*decisions));
	*decisions = lappend_int(*decisions, choice);
	return choice > 0 && choice < nchoices ? choice : 0;
}

bool
joins_followed_table(const Logical *join)
{
	ListCell *cell;

	foreach(cell, join->items)
	{
		const Logical *source = ((JoinItem *) lfirst(cell))->source;

		if (source->kind == LOGICAL_TABLE && is_followed_table(source->relid))
			return true;
	}
	return false;
}

static Node *
to_attributes(Node *node, void *context)
{
	const Logical *table = context;
	const Var *var = (Var *) node;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, to_attributes, context);
	return (Node *) makeVar(1, (AttrNumber) (var->varattno - table->first_column), var->vartype,
							var->vartypmod, var->varcollid, 0);
}

/* Of SELECT FROM table WHERE quals [GROUP BY key] */
static double
ask_planner(const Logical *table, List *quals, Var *key)
{
	Query *query = select_all_from(&(RangeTblEntry){.relid = table->relid, .inh = table->inherit});
	void *context = unconstify(Logical *, table);

	query->targetList = NIL;
	if (quals != NIL)
		query->jointree->quals = to_attributes((Node *) make_ands_explicit(quals), context);
	if (key != NULL)
	{
		SortGroupClause *clause = default_clause(key->vartype);

		add_target(query, to_attributes((Node *) key, context), false)->ressortgroupref =
			clause->tleSortGroupRef = 1;
		query->groupClause = list_make1(clause);
	}
	return clamp_row_est(inner_query_plan(query, inner_query_text())->planTree->plan_rows);
}

static double
table_rows(const Logical *table, List *quals)
{
	Bitmapset *attributes = bms_del_member(logical_defined(table), table->first_column);
	List *own = NIL;
	ListCell *cell;

	if (is_input_stream(table->relid))
		return STREAM_ROWS;
	if (is_followed_table(table->relid))
		family_check_member(table->relid, table->relid);

	/* The planner would give the owner's operators values of hidden rows, from the statistics. */
	foreach(cell, table->policies == NIL ? quals : NIL)
	{
		if (expr_subqueries(lfirst(cell)) == NIL &&
			bms_is_subset(expr_columns(lfirst(cell)), attributes))
			own = lappend(own, lfirst(cell));
	}
	return ask_planner(table, own, NULL);
}

/* The table whose statistics tell of the column, or NULL */
static const Logical *
table_of(int id)
{
	const LogicalColumn *column = column_at(id);

	return column->table != NULL && !is_input_stream(column->table->relid) &&
				   id != column->table->first_column &&
				   default_clause(column->var->vartype)->hashable ?
			   column->table :
			   NULL;
}

/* Of the columns together, as if they were independent; 0 if that is not known */
static double
distinct_values(const Bitmapset *columns)
{
	double product = 1;

	for (int id = -1; (id = bms_next_member(columns, id)) >= 0;)
	{
		LogicalColumn *column = column_at(id);

		if (column->distinct == 0 && table_of(id) != NULL)
			column->distinct = ask_planner(column->table, NIL, column->var);
		product = Min(product * column->distinct, STREAM_ROWS);
	}
	return product;
}

double
expected_groups(List *keys, double rows)
{
	double values = distinct_values(expr_columns(keys));

	return values == 0 ? rows : clamp_row_est(values * -expm1(-rows / values));
}

static bool
has_own_qual(const Logical *source, List *quals)
{
	Bitmapset *defined = logical_defined(source);
	ListCell *cell;

	foreach(cell, quals)
	{
		if (bms_is_subset(expr_columns(lfirst(cell)), defined))
			return true;
	}
	return false;
}

/* A join is taken to be by foreign keys: its largest item, less what any filter leaves out. */
double
expected_rows(const Logical *rel, List *quals)
{
	double selectivity = 1;
	double rows = 0;
	ListCell *cell;

	check_stack_depth();
	if (rel->kind == LOGICAL_TABLE)
		return table_rows(rel, quals);
	foreach(cell, rel->inputs)
		rows += expected_rows(lfirst(cell), NIL);
	foreach(cell, rel->items)
	{
		const JoinItem *item = lfirst(cell);
		double all = item->type == JOIN_INNER ? expected_rows(item->source, NIL) : 0;

		rows = fmax(rows, all);
		if (item->type == JOIN_INNER && item->source->kind == LOGICAL_TABLE)
			selectivity *= table_rows(item->source, list_concat_copy(quals, rel->quals)) / all;
		else if (item->type == JOIN_SEMI ||
				 (item->type == JOIN_INNER && has_own_qual(item->source, rel->quals)))
			selectivity *= UNKNOWN_SELECTIVITY;
	}
	rows *= selectivity;
	if (rel->kind == LOGICAL_AGGREGATE)
		return expected_groups(rel->keys, clamp_row_est(rows));
	if (rel->kind == LOGICAL_LIMIT && rel->partition == NIL)
		return Min(rows, FEW_ROWS);
	return rows > 0 ? clamp_row_est(rows) : FEW_ROWS;
}

/* A key of several columns has no more values than the smaller of its two tables has rows. */
static double
rows_of_keyed_table(const Bitmapset *columns)
{
	const Logical *table = table_of(bms_next_member(columns, -1));

	return table != NULL && bms_is_subset(columns, logical_defined(table)) ?
			   ask_planner(table, NIL, NULL) :
			   STREAM_ROWS;
}

double
expected_join_rows(Bitmapset *const *columns, const double *rows, List *quals)
{
	Bitmapset *keyed[2] = {NULL, NULL};
	double values;
	ListCell *cell;

	foreach(cell, quals)
	{
		Expr *keys[2];
		KeySpec specs[2];

		budget_step();
		if (expr_subqueries(lfirst(cell)) != NIL ||
			!as_join_key(lfirst(cell), columns, keys, specs))
			continue;
		for (int side = LEFT; side <= RIGHT; side++)
			keyed[side] = bms_join(keyed[side], expr_columns(keys[side]));
	}
	if (bms_is_empty(keyed[LEFT]) || bms_is_empty(keyed[RIGHT]))
		return -1;
	values = fmax(distinct_values(keyed[LEFT]), distinct_values(keyed[RIGHT]));
	for (int side = LEFT; side <= RIGHT; side++)
	{
		if (bms_num_members(keyed[side]) > 1)
			values = fmin(values, rows_of_keyed_table(keyed[side]));
	}
	return values == 0 ? Max(rows[LEFT], rows[RIGHT]) :
						 clamp_row_est(rows[LEFT] * rows[RIGHT] / values);
}
