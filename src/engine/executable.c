/*
 * executable.c
 *	  An executable's scalars and memory.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "engine/executable.h"

/* Below this, a tiny work_mem is no reason to give a request up. */
#define MIN_WORKING_BYTES ((Size) 8 * 1024 * 1024)

/* Below this, a continuous query would flush or spill after every batch. */
#define MIN_CLAIM_BYTES ((Size) 256 * 1024)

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
	executable->share.count = 1;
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

	/* A continuous query never stops for memory, since nothing else could do its work. */
	if (executable->flow != NULL)
		return;
	executable->gave_up =
		executable->may_give_up && used > Max(get_hash_memory_limit(), MIN_WORKING_BYTES);
	if (executable->gave_up || used > executable->memory_limit)
		ereport(ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("the statement needs more working memory than weir.memory allows"),
				errhint("Raise weir.memory, or leave the statement to the stock planner."));
}

void
executable_claim_work_memory(Executable *executable)
{
	executable->work_claims++;
}

/*
 * What one claim may fill, in this process.  Tables and contexts grow by doubling, so that is half
 * of its part.
 */
Size
executable_work_memory(const Executable *executable)
{
	Size parts = (Size) Max(executable->work_claims, 1) * executable->share.count;

	return Max(executable->memory_limit / 4 / parts / 2, MIN_CLAIM_BYTES);
}

bool
executable_work_is_full(const Executable *executable, MemoryContext context)
{
	return MemoryContextMemAllocated(context, true) > executable_work_memory(executable);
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
