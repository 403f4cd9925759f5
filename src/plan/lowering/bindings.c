/*
 * bindings.c
 *	  Lowers expressions, by following each column to where it is bound.
 */
#include "postgres.h"

#include "compat/compat.h"
#include "plan/lowering/lower.h"

void
bind_column(int id, Binding binding)
{
	column_at(id)->binding = memcpy(palloc(sizeof(Binding)), &binding, sizeof(Binding));
}

static Var *
add_named_column(Lowerer *lowerer, PlanColumnKind kind, int id)
{
	const LogicalColumn *logical = column_at(id);
	Var *var = program_add_column(lowerer->program, kind, (Node *) logical->var);

	program_column(lowerer->program, var->varattno)->qualifier = logical->qualifier;
	program_column(lowerer->program, var->varattno)->name = logical->name;
	return var;
}

void
bind_output(Lowerer *lowerer, Physical *plan, int id)
{
	Var *var = add_named_column(lowerer, COLUMN_VECTOR, id);

	plan->columns = lappend_int(plan->columns, var->varattno);
	bind_column(id, (Binding){.lowered = (Expr *) var});
}

void
begin_correlation(Lowerer *lowerer, Correlation *correlation, const Bitmapset *free)
{
	ListCell *cell;

	*correlation =
		(Correlation){.scan_first = lowerer->scan_first, .correlated = lowerer->correlated};
	for (int id = statement->nparameters; (id = bms_next_member(free, id)) >= 0;)
	{
		correlation->ids = lappend_int(correlation->ids, id);
		correlation->arguments =
			lappend(correlation->arguments, lower_expr(lowerer, column_at(id)->var));
	}
	foreach(cell, correlation->ids)
	{
		Var *scalar = add_named_column(lowerer, COLUMN_SCALAR, lfirst_int(cell));

		correlation->argument_columns =
			lappend_int(correlation->argument_columns, scalar->varattno);
		correlation->saved = lappend(correlation->saved, column_at(lfirst_int(cell))->binding);
		bind_column(lfirst_int(cell), (Binding){.lowered = (Expr *) scalar});
	}
	lowerer->scan_first = false;
	lowerer->correlated = true;
}

void
end_correlation(Lowerer *lowerer, const Correlation *correlation)
{
	ListCell *id;
	ListCell *saved;

	forboth(id, correlation->ids, saved, correlation->saved)
		column_at(lfirst_int(id))->binding = lfirst(saved);
	lowerer->scan_first = correlation->scan_first;
	lowerer->correlated = correlation->correlated;
}

static Expr *
lower_subquery(Lowerer *lowerer, const LogicalColumn *logical)
{
	const Subquery *subquery = logical->subquery;
	Var *var = program_add_column(lowerer->program, COLUMN_SUBPLAN, (Node *) logical->var);
	PlanColumn *column = program_column(lowerer->program, var->varattno);
	Correlation correlation;

	begin_correlation(lowerer, &correlation, expr_columns(logical->var));
	column->sublink = subquery->kind;
	column->plan = lower_rel(lowerer, subquery->rel, expr_columns(subquery->output), NULL).plan;
	column->output = lower_expr(lowerer, subquery->output);
	column->argument_columns = correlation.argument_columns;
	column->arguments = correlation.arguments;
	end_correlation(lowerer, &correlation);
	return (Expr *) var;
}

static Node *
lower_node(Node *node, void *context)
{
	const LogicalColumn *column;
	Binding *binding;

	if (node == NULL)
		return NULL;
	if (!IsA(node, Var))
		return expression_tree_mutator(node, lower_node, context);

	column = column_at(((Var *) node)->varattno);
	if (column->subquery != NULL)
		return (Node *) lower_subquery(context, column);
	if ((binding = column->binding) == NULL)
		elog(ERROR, "column %d is not bound", column->var->varattno);
	if (binding->lowered == NULL && binding->probe != NULL)
		binding->lowered =
			probe_read(context, binding->probe, &(StoredExpr){.expr = (Expr *) node});
	else if (binding->lowered == NULL)
	{
		int nodes = 0;

		binding->lowered = lower_expr(context, binding->definition);
		count_expansion(binding->lowered, &nodes);
	}
	return (Node *) binding->lowered;
}

Expr *
lower_expr(Lowerer *lowerer, const void *expr)
{
	Node *lowered = lower_node((Node *) expr, lowerer);

	fix_opfuncids(lowered);
	return (Expr *) lowered;
}

List *
lower_exprs(Lowerer *lowerer, List *exprs)
{
	return (List *) lower_expr(lowerer, exprs);
}
