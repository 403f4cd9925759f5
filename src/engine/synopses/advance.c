/*
 * advance.c
 *	  Incremental messages.  A table's signed rows go through the operators
 *	  that plan/upkeep/upkeep.c chose.  A table that did not change sends nothing, and
 *	  a synopsis that reads only such tables is not touched.
 */
#include "postgres.h"

#include "common/pg_prng.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "catalog/invalidation.h"
#include "catalog/settings.h"
#include "engine/synopses/advance.h"
#include "engine/synopses/refiller.h"
#include "engine/driver.h"
#include "storage/fold.h"

typedef struct Keeper
{
	Patcher patcher;
	List *tables;		/* OIDs of all that it is computed from */
	Executable *source; /* if it takes signed rows */
	Refiller refiller;	/* otherwise */
} Keeper;

/* What the loader keeps for a statement between messages */
typedef struct Upkeeper
{
	MemoryContext context;
	uint64 build_serial;
	uint64 generation; /* of the contents */
	uint64 code_generation;
	int nkeepers;
	Keeper *keepers;
} Upkeeper;

/* By statement number */
static Upkeeper **upkeepers;

static bool
note_scanned_tables(Physical *plan, void *context)
{
	List **tables = context;
	ListCell *cell;

	foreach(cell, plan->kind == PHYSICAL_SCAN ? as_scan(plan)->leaves : NIL)
		*tables = list_append_unique_oid(*tables, linitial_oid(lfirst(cell)));
	return false;
}

static void
find_tables(const Program *source, List **tables)
{
	ListCell *cell;

	check_stack_depth();
	(void) program_find(source, note_scanned_tables, tables);
	foreach(cell, source->synopses)
		find_tables(((SynopsisPlan *) lfirst(cell))->source, tables);
}

static void
init_keeper(Keeper *keeper, const Program *program)
{
	const SynopsisPlan *plan = keeper->patcher.plan;

	find_tables(plan->source, &keeper->tables);
	if (plan->upkeep == UPKEEP_SIGNED)
		keeper->source = executable_for_loader(plan->source, NULL, NULL);
	else if (plan->upkeep != UPKEEP_REBUILD)
		refiller_init(&keeper->refiller, program, &keeper->patcher);
}

static Upkeeper *
make_upkeeper(StatementBuild *build)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "weir upkeep", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(context);
	Program *program = program_from_string(build->program);
	KeyCodec *codecs = palloc(sizeof(KeyCodec) * list_length(program->domains));
	Upkeeper *upkeeper = palloc(sizeof(Upkeeper));

	*upkeeper = (Upkeeper){context,
						   build->serial,
						   build->contents.generation,
						   code_generation,
						   list_length(program->synopses),
						   NULL};
	upkeeper->keepers = palloc0(sizeof(Keeper) * upkeeper->nkeepers);
	for (int i = 0; i < list_length(program->domains); i++)
		key_codec_init(&codecs[i], ((Domain *) list_nth(program->domains, i))->keys, false);
	for (int i = 0; i < upkeeper->nkeepers; i++)
	{
		patcher_init(&upkeeper->keepers[i].patcher, program, &build->contents, i, codecs,
					 region_of_root(build));
		init_keeper(&upkeeper->keepers[i], program);
	}
	MemoryContextSwitchTo(previous);
	return upkeeper;
}

/* Like an executable, it belongs to the current memory context while in use. */
static Upkeeper *
acquire_upkeeper(StatementBuild *build)
{
	Upkeeper *upkeeper;

	if (upkeepers == NULL)
		upkeepers =
			MemoryContextAllocZero(TopMemoryContext, sizeof(Upkeeper *) * weir_max_statements);
	upkeeper = upkeepers[build->number];
	upkeepers[build->number] = NULL;
	if (upkeeper != NULL)
		MemoryContextSetParent(upkeeper->context, CurrentMemoryContext);
	if (upkeeper == NULL || upkeeper->build_serial != build->serial ||
		upkeeper->generation != build->contents.generation ||
		upkeeper->code_generation != code_generation)
		upkeeper = make_upkeeper(build);
	return upkeeper;
}

static void
release_upkeeper(const StatementBuild *build, Upkeeper *upkeeper)
{
	MemoryContextSetParent(upkeeper->context, TopMemoryContext);
	upkeepers[build->number] = upkeeper;
}

static List *
signed_rows(const List *deltas, int sign)
{
	List *inputs = NIL;
	ListCell *cell;

	foreach(cell, deltas)
	{
		const TableDelta *delta = lfirst(cell);
		ScanInput *input = palloc(sizeof(ScanInput));

		*input = (ScanInput){delta->version, sign < 0 ? delta->removed : delta->added,
							 sign < 0 ? delta->nremoved : delta->nadded};
		inputs = lappend(inputs, input);
	}
	return inputs;
}

static bool
is_reached(const Keeper *keeper, const List *deltas)
{
	ListCell *cell;

	foreach(cell, deltas)
	{
		const TableDelta *delta = lfirst(cell);

		if (delta->nadded + delta->nremoved > 0 &&
			list_member_oid(keeper->tables, delta->version->stamp.relid))
			return true;
	}
	return false;
}

static void
apply_signed(const Keeper *keeper, SignedInputs inputs, uint64 sequence)
{
	RowBuffer rows;

	patcher_begin_rows(&keeper->patcher, &rows);
	keeper->source->loader->inputs = inputs.removed;
	patcher_add_rows(&keeper->patcher, &rows, keeper->source, -1);
	keeper->source->loader->inputs = inputs.added;
	patcher_add_rows(&keeper->patcher, &rows, keeper->source, 1);
	patch_signed(&keeper->patcher, &rows, sequence);
}

/* A refill probes synopses of single tables, and ones that come after its own. */
static Upkeeper *
apply_all(Upkeeper *upkeeper, StatementBuild *build, Advance *advance)
{
	const List *deltas = advance->deltas;
	SignedInputs inputs = {signed_rows(deltas, -1), signed_rows(deltas, 1),
						   whole_table_inputs(advance->tables)};

	for (int i = 0; i < upkeeper->nkeepers; i++)
	{
		if (upkeeper->keepers[i].source != NULL && is_reached(&upkeeper->keepers[i], deltas))
			apply_signed(&upkeeper->keepers[i], inputs, build->sequence);
	}
	for (int i = upkeeper->nkeepers - 1; i >= 0; i--)
	{
		if (upkeeper->keepers[i].source != NULL || !is_reached(&upkeeper->keepers[i], deltas))
			continue;

		/* One of those may just have ceased to be unique. */
		if (upkeeper->generation != build->contents.generation)
			upkeeper = make_upkeeper(build);
		advance->rows_read +=
			refiller_apply(&upkeeper->keepers[i].refiller, inputs, build->sequence);
	}
	return upkeeper;
}

static List *
next_stamps(const StatementVersion *version, const List *deltas, uint64 *identity)
{
	List *stamps = NIL;

	for (int i = 0; i < version->nstamps; i++)
	{
		const TableStamp *stamp = &version->stamps[i];
		ListCell *cell;

		foreach(cell, deltas)
		{
			if (((TableDelta *) lfirst(cell))->from_serial == version->stamps[i].serial)
				stamp = &((TableDelta *) lfirst(cell))->version->stamp;
		}
		stamps = lappend(stamps, unconstify(TableStamp *, stamp));
		*identity += hash_word(stamp->serial);
	}
	return stamps;
}

static bool
patch_contents(StatementBuild *holder, Advance *advance)
{
	Upkeeper *upkeeper = acquire_upkeeper(holder);

	for (int i = 0; i < upkeeper->nkeepers; i++)
	{
		if (upkeeper->keepers[i].patcher.plan->upkeep == UPKEEP_REBUILD &&
			is_reached(&upkeeper->keepers[i], advance->deltas))
			return false;
	}
	holder->sequence++;
	release_upkeeper(holder, apply_all(upkeeper, holder, advance));
	return true;
}

/* Of the statements that share synopses, the first to get a message patches them for all. */
StatementVersion *
version_advance(const StatementVersion *version, Advance *advance)
{
	StatementBuild *holder = version->build->holder;
	uint64 wanted = version->sequence + 1;
	List *stamps = next_stamps(version, advance->deltas, &wanted);

	if (holder->sequence == version->sequence && patch_contents(holder, advance))
		holder->reached = wanted;

	/* An attempt that failed has left patches under the next number. */
	return holder->reached == wanted ? version_make(version->build, holder->sequence, stamps) :
									   NULL;
}

/* Enough rows, at random, to come upon nearly every part that is worth a saved aggregate */
static ScanInput *
sample_rows(const TableVersion *table, pg_prng_state *random)
{
	const BlockSet *rows = &table->rows;
	int64 nrows = rows->nrows + rows->tail_rows;
	uint32 *positions = palloc(sizeof(uint32) * (nrows / MIN_SAVED_ROWS + 1));
	ScanInput *sample = palloc(sizeof(ScanInput));

	*sample = (ScanInput){table, positions, 0};
	for (int64 first = 0; first < nrows; first += MIN_SAVED_ROWS)
	{
		int64 position =
			(int64) pg_prng_uint64_range(random, first, Min(first + MIN_SAVED_ROWS, nrows) - 1);

		if (position >= rows->nrows)
			position += blockset_tail_start(rows) - rows->nrows;
		if (!table_row_is_removed(table, position))
			positions[sample->count++] = (uint32) position;
	}
	return sample;
}

void
version_prime(const StatementVersion *version, const List *tables)
{
	Upkeeper *upkeeper = acquire_upkeeper(version->build);
	SignedInputs sample = {.whole = whole_table_inputs(tables)};
	pg_prng_state random;
	ListCell *cell;

	pg_prng_seed(&random, 0);
	foreach(cell, tables)
		sample.added = lappend(sample.added, sample_rows(lfirst(cell), &random));
	for (int i = 0; i < upkeeper->nkeepers; i++)
	{
		if (upkeeper->keepers[i].refiller.delta_queries != NIL)
			refiller_prime(&upkeeper->keepers[i].refiller, sample, version->sequence);
	}
	release_upkeeper(version->build, upkeeper);
}
