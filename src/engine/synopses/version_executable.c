/*
 * version_executable.c
 *	  Keeps each process's executables for statement versions.
 *
 * An idle executable holds no pin.  Its pointers into the arena are followed
 * only after a version of the same build has been pinned again.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "catalog/invalidation.h"
#include "catalog/settings.h"
#include "engine/synopses/version.h"
#include "engine/driver.h"

/* By statement number */
static Executable **idle;

static Executable *
take_idle(const StatementVersion *version, int merge_id)
{
	Executable *executable;
	StatementRun *run;

	if (idle == NULL)
		idle = MemoryContextAllocZero(TopMemoryContext, sizeof(Executable *) * weir_max_statements);
	if ((executable = idle[version->build->number]) == NULL)
		return NULL;
	idle[version->build->number] = NULL;
	run = executable->statement;
	if (run->build_serial == version->build->serial &&
		run->contents_generation == version->build->holder->contents.generation &&
		run->code_generation == code_generation && (run->merge ? run->merge->id : 0) == merge_id)
	{
		MemoryContextSetParent(executable->context, CurrentMemoryContext);
		run->version = version;
		executable->sequence = version->sequence;
		return executable;
	}
	MemoryContextDelete(executable->context);
	return NULL;
}

static Executable *
make_executable(const StatementVersion *version)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "weir executable", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(context);
	Executable *executable = executable_create(program_from_string(version->build->program),
											   &version->build->holder->contents, context);
	StatementRun *run = palloc0(sizeof(StatementRun));

	executable->statement = run;
	executable->monitor.plan = version->build->serial;
	executable->monitor.lines = program_lines(executable->program);
	MemoryContextSwitchTo(previous);
	run->version = version;
	executable->sequence = version->sequence;
	run->build_serial = version->build->serial;
	run->contents_generation = version->build->holder->contents.generation;
	run->code_generation = code_generation;
	return executable;
}

Executable *
version_acquire(const StatementVersion *version)
{
	Executable *executable = take_idle(version, 0);

	if (executable == NULL)
	{
		executable = make_executable(version);
		executable_compile(executable);
	}
	return executable;
}

static bool
is_merge(Physical *plan, void *merge_id)
{
	return plan->kind == PHYSICAL_MERGE && as_merge(plan)->id == *(int *) merge_id;
}

Executable *
version_acquire_share(const StatementVersion *version, int merge_id, List *columns)
{
	Executable *executable = take_idle(version, merge_id);

	if (executable == NULL)
	{
		executable = make_executable(version);
		executable->statement->merge =
			as_merge(program_find(executable->program, is_merge, &merge_id));
		executable_compile_share(executable, executable->statement->merge, columns);
	}
	return executable;
}

void
version_release(Executable *executable)
{
	int number = executable->statement->version->build->number;

	if (!executable->reusable || idle[number] != NULL)
	{
		MemoryContextDelete(executable->context);
		return;
	}
	executable_end(executable);
	MemoryContextSetParent(executable->context, TopMemoryContext);
	idle[number] = executable;
}
