/*
 * evaluator.c
 *	  Compiles expressions, and evaluates their leaves.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "engine/op.h"

typedef struct StoredReader
{
	Evaluator evaluator;
	const StoredColumn *column;
	const Vector *positions;
} StoredReader;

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
	}
	evaluator->result =
		is_scalar ? vector_create_scalar(value_type(type)) : vector_create(value_type(type));
	return evaluator;
}

static Evaluator *
existing_vector(const Vector *vector)
{
	Evaluator *evaluator = palloc0(sizeof(Evaluator));

	evaluator->result = unconstify(Vector *, vector);
	return evaluator;
}

static void
read_stored(Evaluator *self, Selection selection)
{
	const StoredReader *reader = (StoredReader *) self;

	column_read(reader->column, reader->positions, selection, self->result);
}

static Evaluator *
compile_column(Compiler *compiler, int id)
{
	const Executable *executable = compiler->executable;
	const PlanColumn *column = program_column(executable->program, id);
	StoredReader *reader;

	if (column->kind == COLUMN_VECTOR)
		return existing_vector(op_vector(compiler->input, id));
	if (column->kind == COLUMN_SCALAR)
		return existing_vector(executable_scalar(compiler->executable, id));
	if (column->kind == COLUMN_SUBPLAN)
		return compile_subplan(compiler, column);

	reader = palloc0(sizeof(StoredReader));
	reader->column =
		&executable->contents->synopses[column->synopsis]->rows.columns[column->stored];
	reader->positions = op_vector(compiler->input, column->position);
	reader->evaluator.evaluate = read_stored;
	reader->evaluator.result = vector_create(value_type(column->type));
	return &reader->evaluator;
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
		return existing_vector(compiler->case_value);
	if (IsA(expr, Const))
	{
		const Const *constant = (Const *) expr;

		evaluator = existing_vector(vector_create_scalar(value_type(constant->consttype)));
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

Evaluator *
evaluator_compile(Executable *executable, const Op *input, Expr *expr)
{
	Compiler compiler = {executable, input, NULL};

	return expr ? compile_expr(&compiler, expr) : NULL;
}

Evaluator **
evaluators_compile(Executable *executable, const Op *input, List *exprs)
{
	Evaluator **evaluators = palloc(sizeof(Evaluator *) * list_length(exprs));
	ListCell *cell;

	foreach(cell, exprs)
		evaluators[foreach_current_index(cell)] =
			evaluator_compile(executable, input, lfirst(cell));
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
evaluator_filter(Evaluator *evaluator, Selection selection, RowIndex *passed)
{
	check_stack_depth();
	if (evaluator->filter != NULL)
		return evaluator->filter(evaluator, selection, passed);
	return vector_rows_true(evaluate(evaluator, selection), selection, passed);
}
