/*
 * op_project.c
 *	  Adds computed columns.  Most projections need no operator: an expression
 *	  is computed where its value is used.
 */
#include "postgres.h"

#include "engine/operators/op.h"

typedef struct ProjectOp
{
	Op op;
	int first_computed;
	Evaluator **exprs;
} ProjectOp;

static int
project_next(Op *self)
{
	const ProjectOp *project = (ProjectOp *) self;
	int count = op_next(self->input);

	count =
		op_evaluate(self->input, project->exprs, self->ncolumns - project->first_computed, count);
	for (int i = project->first_computed; count > 0 && i < self->ncolumns; i++)
		vector_gather(self->vectors[i], project->exprs[i - project->first_computed]->result,
					  every_row, count);
	return count;
}

Op *
project_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	ProjectOp *project = op_make(sizeof(ProjectOp), executable, plan);
	List *exprs = NIL;
	ListCell *column;
	ListCell *expr;

	project->op.next = project_next;
	op_create_input(&project->op, needed);
	op_share_columns(&project->op, needed);
	project->first_computed = project->op.ncolumns;
	forboth(column, plan->columns, expr, as_project(plan)->exprs)
	{
		if (!bms_is_member(lfirst_int(column), needed))
			continue;
		op_add_column(&project->op, lfirst_int(column));
		exprs = lappend(exprs, lfirst(expr));
	}
	project->exprs = evaluators_compile(executable, project->op.input, exprs);
	return &project->op;
}
