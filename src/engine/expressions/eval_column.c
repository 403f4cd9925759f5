/*
 * eval_column.c
 *	  A reference to a column: an operator's vector, a scalar, or a synopsis's values.
 */
#include "postgres.h"

#include "engine/operators/op.h"

typedef struct StoredReader
{
	Evaluator evaluator;
	const StoredColumn *column;
	const Vector *positions;
} StoredReader;

static void
read_stored(Evaluator *self, Selection selection)
{
	const StoredReader *reader = (StoredReader *) self;

	column_read(reader->column, reader->positions, selection, self->result);
}

Evaluator *
compile_column(Compiler *compiler, int id)
{
	const Executable *executable = compiler->executable;
	const PlanColumn *column = program_column(executable->program, id);
	StoredReader *reader;

	if (column->kind == COLUMN_VECTOR)
		return evaluator_of_vector(op_vector(compiler->input, id));
	if (column->kind == COLUMN_SCALAR)
		return evaluator_of_vector(executable_scalar(compiler->executable, id));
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
