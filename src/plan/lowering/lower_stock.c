/*
 * lower_stock.c
 *	  Hands a node that weir has no operator for to PostgreSQL's own nodes.
 */
#include "postgres.h"

#include "plan/algebra/stock_query.h"
#include "plan/lowering/lower.h"

Physical *
lower_to_stock(Lowerer *lowerer, Logical *rel, const Bitmapset *needed)
{
	StockPlan *plan = physical_make(PHYSICAL_STOCK, NULL);
	StockQuery stock = {.query = make_select()};
	List *outputs = rel->columns;
	List *input_values = rel->exprs;
	ListCell *input;
	ListCell *values;

	if (rel->kind == LOGICAL_GENERATOR)
		make_generator(&stock, rel);
	else if (rel->kind == LOGICAL_SETOP)
		make_set_operation(&stock, rel);
	else
	{
		outputs = make_grouping(&stock, rel, needed);
		input_values = list_make1(stock.inputs);
	}

	forboth(input, rel->inputs, values, input_values)
	{
		plan->physical.inputs =
			lappend(plan->physical.inputs,
					lower_rel(lowerer, lfirst(input), expr_columns(lfirst(values)), NULL).plan);
		plan->input_exprs = lappend(plan->input_exprs, lower_exprs(lowerer, lfirst(values)));
	}
	plan->arguments = lower_exprs(lowerer, stock.arguments);
	plan->query = stock.query;
	foreach(values, outputs)
		bind_output(lowerer, &plan->physical, lfirst_int(values));
	return &plan->physical;
}
