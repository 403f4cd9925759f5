/*
 * program.c
 *	  Makes and walks CQL plans.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"

#include "compat/compat.h"
#include "plan/algebra/algebra.h"
#include "plan/lowering/program.h"

PlanColumn *
program_column(const Program *program, int id)
{
	return list_nth(program->columns, id - 1);
}

Var *
program_add_column(Program *program, PlanColumnKind kind, const Node *like)
{
	PlanColumn *column = palloc0(sizeof(PlanColumn));

	if (list_length(program->columns) >= MAX_STATEMENT_COLUMNS)
		refuse_past_limit("columns in its plan", MAX_STATEMENT_COLUMNS);
	column->kind = kind;
	column->type = exprType(like);
	program->columns = lappend(program->columns, column);
	return makeVar(1, (AttrNumber) list_length(program->columns), column->type, exprTypmod(like),
				   exprCollation(like), 0);
}

static Physical *
find_below(Physical *plan, PhysicalVisitor visit, void *context)
{
	Physical *found = NULL;

	check_stack_depth();
	if (visit(plan, context))
		return plan;
	for (int i = 0; found == NULL && i < list_length(plan->inputs); i++)
		found = find_below(list_nth(plan->inputs, i), visit, context);
	return found;
}

Physical *
program_find(const Program *program, PhysicalVisitor visit, void *context)
{
	Physical *found = find_below(program->root, visit, context);

	for (int id = 1; found == NULL && id <= program->nown_columns; id++)
	{
		if (program_column(program, id)->kind == COLUMN_SUBPLAN)
			found = find_below(program_column(program, id)->plan, visit, context);
	}
	return found;
}
