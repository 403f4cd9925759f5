/*
 * executable.c
 *	  Sets up a program's operators, and runs one request through them.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "engine/operators/op.h"

/* The loader holds rows uncompressed while it sorts them. */
#define TIME_ZERO_MEMORY_FACTOR 8

/* Below this, a tiny work_mem is no reason to give a request up. */
#define MIN_WORKING_BYTES ((Size) 8 * 1024 * 1024)

Executable *
executable_create(const Program *program, const Contents *contents, MemoryContext context)
{
	Executable *executable = MemoryContextAllocZero(context, sizeof(Executable));

	executable->context = context;
	executable->program = program;
	executable->contents = contents;
	executable->scalars =
		MemoryContextAllocZero(context, sizeof(Vector *) * (list_length(program->columns) + 1));
	executable->memory_limit = arena_bytes;
	executable->reusable = true;
	executable->nshares = 1;
	return executable;
}

Vector *
executable_scalar(Executable *executable, int id)
{
	if (executable->scalars[id] == NULL)
		executable->scalars[id] =
			vector_create_scalar(value_type(program_column(executable->program, id)->type));
	return executable->scalars[id];
}

MemoryContext
executable_add_context(Executable *executable)
{
	/* The first block stays through resets, and is enough for a light request. */
	MemoryContext context = AllocSetContextCreate(executable->context, "weir operator", 0,
												  16 * 1024, ALLOCSET_DEFAULT_MAXSIZE);

	executable->request_contexts = lappend(executable->request_contexts, context);
	executable_note_memory(executable, context);
	return context;
}

void
executable_note_memory(Executable *executable, MemoryContext context)
{
	executable->holdings = lappend(executable->holdings, context);
	executable->holders = lappend(executable->holders, unconstify(Physical *, executable->making));
}

void
executable_check_memory(Executable *executable, MemoryContext context)
{
	Size used = MemoryContextMemAllocated(context, true);

	executable->gave_up =
		executable->may_give_up && used > Max(get_hash_memory_limit(), MIN_WORKING_BYTES);
	if (executable->flow != NULL && used > executable->memory_limit)
		ereport(
			ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
			errmsg(
				"the query needs more memory than its weir.max_memory or weir.max_state_per_role allows"),
			errhint("Raise the option with ALTER TABLE, or the setting, and call weir.resume."));
	if (executable->gave_up || used > executable->memory_limit)
		ereport(ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("the statement needs more working memory than weir.memory allows"),
				errhint("Raise weir.memory, or leave the statement to the stock planner."));
}

static void
compile_part(Executable *executable, const Subprogram *part)
{
	MemoryContext previous = MemoryContextSwitchTo(executable->context);

	executable->nfed = list_length(part->scalars);
	executable->fed = op_scalars(executable, part->scalars);
	executable->root =
		op_create(executable, part->root, vectors_used(executable->program, part->outputs));
	executable->noutputs = list_length(part->outputs);
	executable->evaluators = evaluators_compile(executable, executable->root, part->outputs);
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
	compile_part(executable, &whole);
}

Executable *
executable_for_loader(const Program *program, const Subprogram *part, const Contents *contents)
{
	Executable *executable = executable_create(program, contents, CurrentMemoryContext);

	executable->memory_limit =
		Max(arena_bytes * TIME_ZERO_MEMORY_FACTOR, (Size) maintenance_work_mem * 1024);
	if (part != NULL)
		compile_part(executable, part);
	else
		executable_compile(executable);
	return executable;
}

void
executable_compile_share(Executable *executable, const Physical *merge, List *columns)
{
	MemoryContext previous = MemoryContextSwitchTo(executable->context);
	Bitmapset *needed = NULL;
	ListCell *cell;

	executable->merge = as_merge(merge);
	executable->nfed = list_length(executable->merge->shipped);
	executable->fed = op_scalars(executable, executable->merge->shipped);
	foreach(cell, columns)
		needed = bms_add_member(needed, lfirst_int(cell));
	executable->root = op_create(executable, linitial(merge->inputs), needed);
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
executable_load_row(Executable *executable, int row)
{
	for (int i = 0; i < executable->nfed; i++)
	{
		const NullableDatum *value = &executable->batch[(Size) row * executable->nfed + i];

		vector_set_scalar(executable->fed[i], value->value, value->isnull);
	}
}

void
executable_begin(Executable *executable, int row)
{
	executable->tick++;
	executable->worker_requests = 0;
	executable->batch_row = row;
	monitor_begin(&executable->monitor, executable);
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
