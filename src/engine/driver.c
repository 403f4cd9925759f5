/*
 * driver.c
 *	  Makes a program's operators, and runs one request through them.
 */
#include "postgres.h"

#include "engine/driver.h"
#include "engine/monitor.h"
#include "engine/operators/op.h"

/* The loader holds rows uncompressed while it sorts them. */
#define TIME_ZERO_MEMORY_FACTOR 8

static void
compile_subprogram(Executable *executable, const Subprogram *subprogram)
{
	MemoryContext previous = MemoryContextSwitchTo(executable->context);

	executable->nfed = list_length(subprogram->scalars);
	executable->fed = op_scalars(executable, subprogram->scalars);
	executable->root = op_create(executable, subprogram->root,
								 vectors_used(executable->program, subprogram->outputs));
	executable->noutputs = list_length(subprogram->outputs);
	executable->evaluators = evaluators_compile(executable, executable->root, subprogram->outputs);
	executable->outputs = evaluator_results(executable->evaluators, executable->noutputs);
	executable->scratch = executable_add_context(executable);
	MemoryContextSwitchTo(previous);
}

void
executable_compile(Executable *executable)
{
	Subprogram whole = {executable->program->root, executable->program->outputs, NIL};

	for (int id = 1; id <= executable->program->nparameters; id++)
		whole.scalars = lappend_int(whole.scalars, id);
	compile_subprogram(executable, &whole);
}

Executable *
executable_for_loader(const Program *program, const Subprogram *subprogram,
					  const Contents *contents)
{
	Executable *executable = executable_create(program, contents, CurrentMemoryContext);

	executable->loader = palloc0(sizeof(LoaderRun));
	executable->memory_limit =
		Max(arena_bytes * TIME_ZERO_MEMORY_FACTOR, (Size) maintenance_work_mem * 1024);
	if (subprogram != NULL)
		compile_subprogram(executable, subprogram);
	else
		executable_compile(executable);
	return executable;
}

void
executable_compile_share(Executable *executable, const MergePlan *merge, List *columns)
{
	MemoryContext previous = MemoryContextSwitchTo(executable->context);
	Bitmapset *needed = NULL;
	ListCell *cell;

	executable->nfed = list_length(merge->shipped);
	executable->fed = op_scalars(executable, merge->shipped);
	foreach(cell, columns)
		needed = bms_add_member(needed, lfirst_int(cell));
	executable->root = op_create(executable, linitial(merge->physical.inputs), needed);
	executable->outputs = palloc(sizeof(Vector *) * list_length(columns));
	foreach(cell, columns)
		executable->outputs[executable->noutputs++] = op_vector(executable->root, lfirst_int(cell));
	MemoryContextSwitchTo(previous);
}

void
executable_feed(Executable *executable, const NullableDatum *batch, int nrows)
{
	executable->batch = batch;
	executable->batch_rows = nrows;
	executable->batch_serial++;
}

void
executable_begin(Executable *executable, int row)
{
	executable->tick++;
	executable->batch_row = row;
	monitor_begin(executable);
	executable_load_row(executable, row);
	op_rewind(executable->root, ALL_ROWS);
}

int
executable_next(Executable *executable)
{
	int count = op_next(executable->root);
	MemoryContext previous;

	if (count == 0 || executable->evaluators == NULL)
		return count;
	MemoryContextReset(executable->scratch);
	previous = MemoryContextSwitchTo(executable->scratch);
	count = op_evaluate(executable->root, executable->evaluators, executable->noutputs, count);
	MemoryContextSwitchTo(previous);
	return count;
}

void
executable_end(Executable *executable)
{
	ListCell *cell;

	foreach(cell, executable->request_contexts)
		context_empty(lfirst(cell));
}
