/*
 * evaluator.c
 *	  Compiles expressions, and evaluates their leaves.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "engine/expressions/evaluator.h"

typedef struct VectorSearch
{
	const Program *program;
	Bitmapset *found;
} VectorSearch;

static bool
find_vectors(Node *node, void *context)
{
	VectorSearch *search = context;
	const PlanColumn *column;

	if (node == NULL)
		return false;
	if (!IsA(node, Var))
		return expression_tree_walker(node, find_vectors, context);
	column = program_column(search->program, ((Var *) node)->varattno);
	if (column->kind == COLUMN_VECTOR)
		search->found = bms_add_member(search->found, ((Var *) node)->varattno);
	else if (column->kind == COLUMN_STORED)
		search->found = bms_add_member(search->found, column->position);
	return find_vectors((Node *) column->arguments, context);
}

Bitmapset *
vectors_used(const Program *program, const void *expr)
{
	VectorSearch search = {program, NULL};

	(void) find_vectors((Node *) expr, &search);
	return search.found;
}

void *
evaluator_make(Compiler *compiler, Size size, Oid type, List *args)
{
	Evaluator *evaluator = palloc0(size);
	bool is_scalar = true;
	ListCell *cell;

	evaluator->args = palloc(sizeof(Evaluator *) * list_length(args));
	foreach(cell, args)
	{
		Evaluator *arg = compile_expr(compiler, lfirst(cell));

		evaluator->args[evaluator->nargs++] = arg;
		is_scalar &= evaluator_is_scalar(arg);
		compiler->portion->allocates |= !arg->result->type.by_value;
	}
	evaluator->result =
		is_scalar ? vector_create_scalar(value_type(type)) : vector_create(value_type(type));
	evaluator->portion = compiler->portion;
	return evaluator;
}

/* Makes the selected rows null from that one on, so that nothing reads what they held before. */
void
evaluator_leave_out(Evaluator *self, Selection selection, int first)
{
	bool *nulls = vector_allow_nulls(self->result, BATCH_ROWS);

	for (int k = first; k < selection.count; k++)
		nulls[selection.rows[k]] = true;
}

Evaluator *
evaluator_of_vector(const Vector *vector)
{
	Evaluator *evaluator = palloc0(sizeof(Evaluator));

	evaluator->result = unconstify(Vector *, vector);
	return evaluator;
}

Evaluator *
compile_expr(Compiler *compiler, Expr *expr)
{
	Evaluator *evaluator;

	check_stack_depth();
	if (IsA(expr, Var))
		return compile_column(compiler, ((Var *) expr)->varattno);
	if (IsA(expr, RelabelType))
		return compile_expr(compiler, ((RelabelType *) expr)->arg);
	if (compiler->executable->compile_own != NULL &&
		(evaluator = compiler->executable->compile_own(compiler, expr)) != NULL)
		return evaluator;
	if (IsA(expr, CaseTestExpr))
		return evaluator_of_vector(compiler->case_value);
	if (IsA(expr, Const))
	{
		const Const *constant = (Const *) expr;

		evaluator = evaluator_of_vector(vector_create_scalar(value_type(constant->consttype)));
		vector_set_scalar(evaluator->result,
						  datum_normalized(constant->constvalue, evaluator->result->type),
						  constant->constisnull);
		return evaluator;
	}
	if ((evaluator = compile_logic(compiler, expr)) != NULL ||
		(evaluator = compile_list_test(compiler, expr)) != NULL ||
		(evaluator = compile_call(compiler, expr)) != NULL)
		return evaluator;
	return compile_stock(compiler, expr);
}

static Evaluator *
compile_root(Executable *executable, const struct Op *input, Expr *expr, Portion *portion)
{
	Evaluator *root = compile_expr(&(Compiler){executable, input, NULL, portion}, expr);

	root->portion = portion;
	return root;
}

Evaluator *
evaluator_compile(Executable *executable, const struct Op *input, Expr *expr)
{
	return expr ? compile_root(executable, input, expr, portion_create()) : NULL;
}

Evaluator **
evaluators_compile(Executable *executable, const struct Op *input, List *exprs)
{
	Evaluator **evaluators = palloc(sizeof(Evaluator *) * list_length(exprs));
	Portion *portion = portion_create();
	ListCell *cell;

	foreach(cell, exprs)
		evaluators[foreach_current_index(cell)] =
			compile_root(executable, input, lfirst(cell), portion);
	return evaluators;
}

Vector **
evaluator_results(Evaluator *const *evaluators, int count)
{
	Vector **vectors = palloc(sizeof(Vector *) * count);

	for (int i = 0; i < count; i++)
		vectors[i] = evaluators[i]->result;
	return vectors;
}

int
vector_rows_true(const Vector *vector, Selection selection, RowIndex *passed)
{
	int count = 0;

	for (int k = 0; k < selection.count; k++)
	{
		RowIndex row = selection.rows[k];

		passed[count] = row;
		count += !vector_is_null(vector, row) & DatumGetBool(vector_value(vector, row));
	}
	return count;
}

int
filter_operand(Evaluator *operand, Selection selection, RowIndex *passed)
{
	check_stack_depth();
	if (operand->filter != NULL)
		return operand->filter(operand, selection, passed);
	return vector_rows_true(evaluate(operand, selection), selection, passed);
}

/* Not inlined, so that a filter that allocates nothing does not pay for the frame */
static pg_noinline int
filter_in_portions(Evaluator *evaluator, Selection rest, RowIndex *passed)
{
	Portion *portion = evaluator->portion;
	MemoryContext previous = MemoryContextSwitchTo(portion_context(portion));
	int size = BATCH_ROWS;
	int count = 0;

	while (rest.count > 0)
	{
		Selection offered = {Min(rest.count, size), rest.rows};
		RowIndex rows[BATCH_ROWS];
		Selection found = {0, rows};
		int end;
		int done;

		portion_open(portion);
		found.count = filter_operand(evaluator, offered, rows);
		end = portion_close(portion);
		context_empty(portion->context);

		done = selection_before(offered, end).count;
		found = selection_before(found, end);
		memcpy(passed + count, rows, sizeof(RowIndex) * found.count);
		count += found.count;
		rest = (Selection){rest.count - done, rest.rows + done};
		size = next_portion_size(offered.count, done);
	}
	MemoryContextSwitchTo(previous);
	return count;
}

int
evaluator_filter(Evaluator *evaluator, Selection selection, RowIndex *passed)
{
	if (evaluator->portion->allocates)
		return filter_in_portions(evaluator, selection, passed);
	return filter_operand(evaluator, selection, passed);
}
