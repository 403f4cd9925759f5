/*
 * refiller.c
 *	  From a message to the parts that it reaches, and to their new rows.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "engine/synopses/refiller.h"
#include "engine/driver.h"
#include "storage/table_version.h"

/*
 * Following a message may read WORK_FOR_A_ROW rows for each that the statement holds, plus
 * MIN_WORK.
 */
#define WORK_FOR_A_ROW 4
#define MIN_WORK 1000000

static List *
compile_subprograms(const Program *program, List *subprograms, const Contents *contents)
{
	List *executables = NIL;
	ListCell *cell;

	foreach(cell, subprograms)
		executables = lappend(executables, executable_for_loader(program, lfirst(cell), contents));
	return executables;
}

static bool
searches_old_rows(const SynopsisPlan *plan)
{
	return plan->upkeep == UPKEEP_RECOMPUTE || plan->markers != NIL;
}

static Bitmapset *
occupied_codes(const Patcher *patcher)
{
	int domain = patcher->plan->domain;
	Code ncodes = domain == NO_DOMAIN ? KEYLESS_CODE : patcher->contents->domains[domain]->ncodes;
	Bitmapset *codes = NULL;

	for (Code code = ncodes; code > 0; code--)
	{
		Run run = synopsis_run(patcher->synopsis, code, PG_UINT64_MAX);

		CHECK_FOR_INTERRUPTS();
		if (run.start < run.end)
			codes = bms_add_member(codes, (int) code);
	}
	return codes;
}

void
refiller_init(Refiller *refiller, const Program *program, const Patcher *patcher)
{
	const SynopsisPlan *plan = patcher->plan;

	*refiller = (Refiller){.patcher = patcher, .plan = plan, .context = CurrentMemoryContext};
	refiller->refill = executable_for_loader(program, plan->refill, patcher->contents);
	refiller->finders = compile_subprograms(program, plan->finders, patcher->contents);
	refiller->delta_queries = compile_subprograms(program, plan->delta_queries, patcher->contents);
	key_codec_init(&refiller->codec, plan->part_keys, false);
	saved_states_init(&refiller->saved_states, patcher->synopsis, patcher->region, &refiller->codec,
					  refiller->refill->fed);
	if (searches_old_rows(plan))
		refiller->occupied = occupied_codes(patcher);
}

static void
begin_message(Refiller *refiller, List *whole_tables)
{
	const Executable *refill = refiller->refill;
	ListCell *cell;

	key_table_init(&refiller->seen, &refiller->codec, CurrentMemoryContext);
	rows_init(&refiller->keys, CurrentMemoryContext, refill->fed, refill->nfed);
	refiller->saved_states.changes = NULL;
	refiller->allowance = MIN_WORK;
	for (int i = 0; i < list_length(refill->program->synopses); i++)
		refiller->allowance += WORK_FOR_A_ROW * refill->contents->synopses[i]->rows.nrows;
	refiller->whole_tables = whole_tables;
	foreach(cell, whole_tables)
		refiller->allowance += WORK_FOR_A_ROW * ((ScanInput *) lfirst(cell))->table->live_rows;
}

static Executable *
prepared(Refiller *refiller, Executable *executable, List *inputs, uint64 sequence)
{
	executable->loader->inputs = inputs;
	executable->sequence = sequence;
	executable->loader->earlier_sequence = sequence - 1;
	executable->loader->allowance = &refiller->allowance;
	return executable;
}

/* No probe can find a null key, so a synopsis has no rows for it, and it gets no code here. */
static void
note_keys(Refiller *refiller, Vector *const *keys, int count)
{
	Code known = refiller->seen.ncodes;
	Code codes[BATCH_ROWS];
	RowIndex rows[BATCH_ROWS];

	key_table_insert(&refiller->seen, &refiller->codec, keys, count, codes);
	rows_append(&refiller->keys, keys,
				(Selection){first_sightings(codes, count, known, rows), rows});
}

static void
find_keys(Refiller *refiller, List *inputs, uint64 sequence)
{
	ListCell *cell;

	foreach(cell, refiller->finders)
	{
		Executable *finder = prepared(refiller, lfirst(cell), inputs, sequence);
		int count;

		executable_begin(finder, 0);
		while ((count = executable_next(finder)) > 0)
		{
			note_keys(refiller, finder->outputs, count);
			executable_check_memory(finder, refiller->keys.context);
		}
		executable_end(finder);
	}
}

/* A source that is not divided is one part, whose key is 0. */
static void
note_only_key(Refiller *refiller)
{
	vector_set_scalar(refiller->refill->fed[0], Int32GetDatum(0), false);
	note_keys(refiller, refiller->refill->fed, 1);
}

static bool
changes_any(List *inputs, List *tables)
{
	ListCell *cell;

	foreach(cell, inputs)
	{
		const ScanInput *input = lfirst(cell);

		if (input->count > 0 && list_member_oid(tables, input->table->stamp.relid))
			return true;
	}
	return false;
}

/*
 * Table by table, and removals first, so that after each step the states are those of a join of
 * some real contents of the tables.
 */
static void
run_delta_queries(Refiller *refiller, SignedInputs inputs, uint64 sequence)
{
	SavedStates *saved_states = &refiller->saved_states;
	ListCell *cell;

	if (saved_states->saved == NIL || changes_any(inputs.removed, refiller->plan->without_delta) ||
		changes_any(inputs.added, refiller->plan->without_delta))
		return;
	saved_states_begin_changes(saved_states, linitial(refiller->delta_queries));
	foreach(cell, refiller->delta_queries)
	{
		saved_states_add_changes(saved_states,
								 prepared(refiller, lfirst(cell), inputs.removed, sequence), -1);
		saved_states_add_changes(saved_states,
								 prepared(refiller, lfirst(cell), inputs.added, sequence), 1);
	}
	saved_states_sort_changes(saved_states);
}

static void
feed_key(const Refiller *refiller, uint32 row, NullableDatum *key)
{
	CHECK_FOR_INTERRUPTS();
	for (int i = 0; i < refiller->keys.ncolumns; i++)
		key[i] = buffered_value(&refiller->keys.columns[i], row);
	executable_feed(refiller->refill, key, 1);
	executable_load_row(refiller->refill, 0);
}

/* Adds the rows of the part that was fed: as it was if the sign is negative, else as it is now. */
static void
compute_part(Refiller *refiller, RowBuffer *rows, int sign, uint64 sequence)
{
	Executable *refill =
		prepared(refiller, refiller->refill, refiller->whole_tables, sequence - (sign < 0));
	SavedStateRequest request =
		saved_states_request(&refiller->saved_states, refill->fed, sign > 0);

	if (sign > 0 && refiller->delta_queries != NIL)
		request.result = makeStringInfo();

	/* The saved aggregate of an undivided source is the only one to scan tables. */
	request.lacks_input =
		refiller->plan->upkeep == UPKEEP_RECOMPUTE && refiller->whole_tables == NIL;
	refill->loader->saved_request = &request;
	if (rows != NULL)
		patcher_add_rows(refiller->patcher, rows, refill, sign);
	else
	{
		executable_begin(refill, 0);
		while (executable_next(refill) > 0)
			continue;
		executable_end(refill);
	}
	refill->loader->saved_request = NULL;
	if (request.result != NULL)
		saved_states_store(&refiller->saved_states, refill->fed, request.result);
}

static void
refill_run(Refiller *refiller, uint64 sequence)
{
	const Patcher *patcher = refiller->patcher;
	KeyTable *domain = unconstify(KeyTable *, patcher->contents->domains[patcher->plan->domain]);
	RowBuffer rows;
	Code code;

	key_table_insert(domain, &patcher->codecs[patcher->plan->domain], refiller->refill->fed, 1,
					 &code);
	patcher_begin_rows(patcher, &rows);
	compute_part(refiller, &rows, 1, sequence);
	patch_refill(patcher, code, &rows, sequence);
}

/* Without "rows", a part is a run to be replaced. */
static void
compute_parts(Refiller *refiller, RowBuffer *rows, uint64 sequence)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "weir refill", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(scratch);

	for (uint32 row = 0; row < refiller->keys.nrows; row++)
	{
		NullableDatum key[MAX_KEY_COLUMNS];

		feed_key(refiller, row, key);
		if (rows == NULL)
			refill_run(refiller, sequence);
		else
		{
			if (!searches_old_rows(refiller->plan))
				compute_part(refiller, rows, -1, sequence);
			compute_part(refiller, rows, 1, sequence);
		}
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(previous);
}

/* Adds the run's rows whose markers are among the keys reached, to be taken away. */
static void
find_marked_rows(const Refiller *refiller, Code code, RowBuffer *rows, uint64 sequence)
{
	const Patcher *patcher = refiller->patcher;
	Run run = synopsis_run(patcher->synopsis, code, sequence);

	while (run.start < run.end)
	{
		Run piece = run_take(&run, BATCH_ROWS);
		Vector *markers[MAX_KEY_COLUMNS];
		Code found[BATCH_ROWS];

		CHECK_FOR_INTERRUPTS();
		for (int i = 0; i < list_length(refiller->plan->markers); i++)
			markers[i] =
				patcher_read_column(patcher, piece, list_nth_int(refiller->plan->markers, i));
		key_table_lookup(&refiller->seen, &refiller->codec, markers,
						 (int) (piece.end - piece.start), found);
		for (uint32 position = piece.start; position < piece.end; position++)
		{
			if (found[position - piece.start] != NO_CODE)
				patcher_add_removal(patcher, rows, code, position);
		}
	}
}

static void
note_occupied(Refiller *refiller, const RowBuffer *rows)
{
	MemoryContext previous = MemoryContextSwitchTo(refiller->context);

	for (uint32 row = 0; row < rows->nrows; row++)
	{
		Code code = patcher_row_code(refiller->patcher, rows, row);

		if (code != NO_CODE)
			refiller->occupied = bms_add_member(refiller->occupied, (int) code);
	}
	MemoryContextSwitchTo(previous);
}

static void
replace_parts(Refiller *refiller, uint64 sequence)
{
	RowBuffer rows;

	patcher_begin_rows(refiller->patcher, &rows);
	compute_parts(refiller, &rows, sequence);
	if (searches_old_rows(refiller->plan))
		note_occupied(refiller, &rows);
	if (refiller->plan->upkeep == UPKEEP_RECOMPUTE)
	{
		patch_all(refiller->patcher, refiller->occupied, &rows, sequence);
		return;
	}
	for (int code = -1; (code = bms_next_member(refiller->occupied, code)) >= 0;)
		find_marked_rows(refiller, code, &rows, sequence);
	patch_signed(refiller->patcher, &rows, sequence);
}

int64
refiller_apply(Refiller *refiller, SignedInputs inputs, uint64 sequence)
{
	int64 allowance;

	begin_message(refiller, inputs.whole);
	allowance = refiller->allowance;

	/* A row that went joined with the old state of the others; one that came, with the new. */
	find_keys(refiller, inputs.removed, sequence - 1);
	find_keys(refiller, inputs.added, sequence);
	if (refiller->plan->upkeep == UPKEEP_RECOMPUTE)
		note_only_key(refiller);

	run_delta_queries(refiller, inputs, sequence);
	if (refiller->plan->upkeep == UPKEEP_REFILL)
		compute_parts(refiller, NULL, sequence);
	else if (refiller->keys.nrows > 0)
		replace_parts(refiller, sequence);
	return allowance - refiller->allowance;
}

void
refiller_prime(Refiller *refiller, SignedInputs sample, uint64 sequence)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "weir refill", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous;

	begin_message(refiller, sample.whole);
	refiller->allowance = PG_INT64_MAX;
	find_keys(refiller, sample.added, sequence);
	if (refiller->plan->upkeep == UPKEEP_RECOMPUTE)
		note_only_key(refiller);

	previous = MemoryContextSwitchTo(scratch);
	for (uint32 row = 0; row < refiller->keys.nrows; row++)
	{
		NullableDatum key[MAX_KEY_COLUMNS];

		feed_key(refiller, row, key);
		compute_part(refiller, NULL, 1, sequence);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(previous);
	saved_states_limit_space(&refiller->saved_states);
}
