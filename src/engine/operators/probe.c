/*
 * probe.c
 *	  From keys to codes to runs, and by binary search to ranges within runs.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "column/like.h"
#include "engine/operators/probe.h"

/* Prefetching more lines than this would only push out the first. */
#define MAX_PREFETCHES 512

typedef struct Prefix
{
	const char *bytes;
	int length;
} Prefix;

/* A test that, once true of a row of a run, is true of all later rows */
typedef bool (*RowTest)(BoundSearch *search, uint32 position, Datum operand);

static void
init_search(BoundSearch *search, const Prober *prober, const Bound *bound,
			const SynopsisOrder *order)
{
	search->kind = (BoundKind) bound->kind;
	search->column = &prober->synopsis->rows.columns[bound->column];
	search->collation = bound->collation;
	fmgr_info(get_opcode(bound->opno), &search->function);

	/* A running column is null only until it meets a value. */
	search->nulls_first =
		bound->column == order->column ? order->nulls_first : bound->kind == BOUND_SUFFIX;
}

void
prober_init(Prober *prober, Executable *executable, const JoinPlan *join, const Op *input)
{
	const Program *program = executable->program;
	const SynopsisPlan *plan = list_nth(program->synopses, join->synopsis);
	const SynopsisOrder *order = plan->order ? linitial(plan->order) : NULL;
	ListCell *cell;

	*prober = (Prober){.synopsis = executable->contents->synopses[join->synopsis]};
	prober->nkeys = list_length(join->keys);
	prober->sequence =
		join->earlier ? &executable->loader->earlier_sequence : &executable->sequence;
	prober->keys = evaluators_compile(executable, input, join->keys);
	prober->key_vectors = evaluator_results(prober->keys, prober->nkeys);
	if (plan->domain != NO_DOMAIN && !join->coded)
	{
		prober->domain = executable->contents->domains[plan->domain];
		key_codec_init(&prober->codec, ((Domain *) list_nth(program->domains, plan->domain))->keys,
					   false);
	}
	if (order == NULL)
		return;

	prober->sort_codes = &prober->synopsis->rows.columns[order->column];
	prober->member = input ? evaluator_compile(executable, input, join->member) : NULL;
	prober->searches = palloc0(sizeof(BoundSearch) * list_length(join->bounds));
	foreach(cell, join->bounds)
	{
		BoundSearch *search = &prober->searches[prober->nsearches++];

		init_search(search, prober, lfirst(cell), order);
		search->value = evaluator_compile(executable, input, ((Bound *) lfirst(cell))->value);
	}
}

/* The first position of the run at which the test's result is "wanted", or the run's end */
static pg_attribute_always_inline uint32
first_where(BoundSearch *search, Run run, RowTest test, Datum operand, bool wanted)
{
	while (run.start < run.end)
	{
		uint32 middle = run.start + (run.end - run.start) / 2;

		if (test(search, run_position(run, middle), operand) == wanted)
			run.end = middle;
		else
			run.start = middle + 1;
	}
	return run.start;
}

static bool
is_null(BoundSearch *search, uint32 position, Datum unused)
{
	return column_is_null(search->column, position);
}

static bool
operator_holds(BoundSearch *search, uint32 position, Datum value)
{
	return DatumGetBool(FunctionCall2Coll(&search->function, search->collation,
										  column_value(search->column, position), value));
}

/* Zero if the row starts with the prefix */
static int
compare_with_prefix(const BoundSearch *search, uint32 position, const Prefix *prefix)
{
	const char *value = DatumGetPointer(column_value(search->column, position));
	int length = (int) VARSIZE_ANY_EXHDR(value);
	int result = memcmp(VARDATA_ANY(value), prefix->bytes, Min(length, prefix->length));

	return result != 0 ? result : -(length < prefix->length);
}

static bool
reaches_prefix(BoundSearch *search, uint32 position, Datum prefix)
{
	return compare_with_prefix(search, position, (Prefix *) DatumGetPointer(prefix)) >= 0;
}

static bool
passes_prefix(BoundSearch *search, uint32 position, Datum prefix)
{
	return compare_with_prefix(search, position, (Prefix *) DatumGetPointer(prefix)) > 0;
}

static Run
narrow_to_prefix(BoundSearch *search, Run run, Datum value)
{
	const struct varlena *text = varlena_flat(value);
	Prefix prefix = {VARDATA_ANY(text), (int) VARSIZE_ANY_EXHDR(text)};

	if (search->kind == BOUND_LIKE)
	{
		char *fixed = palloc(prefix.length);

		prefix = (Prefix){fixed, like_fixed_prefix(prefix.bytes, prefix.length, fixed)};
	}
	run.start = first_where(search, run, reaches_prefix, PointerGetDatum(&prefix), true);
	run.end = first_where(search, run, passes_prefix, PointerGetDatum(&prefix), true);
	return run;
}

static Run
narrow(BoundSearch *search, Run run, Datum value)
{
	if (search->column->has_nulls && search->nulls_first)
		run.start = first_where(search, run, is_null, 0, false);
	else if (search->column->has_nulls)
		run.end = first_where(search, run, is_null, 0, true);

	if (search->kind == BOUND_SUFFIX)
		run.start = first_where(search, run, operator_holds, value, true);
	else if (search->kind == BOUND_PREFIX)
		run.end = first_where(search, run, operator_holds, value, false);
	else
		run = narrow_to_prefix(search, run, value);
	return run;
}

/* A bound is computed only for the rows that have a run to narrow. */
static int
narrow_runs(BoundSearch *search, int count, Run *runs)
{
	RowIndex rows[BATCH_ROWS];
	int found = 0;
	const Vector *values = search->value->result;
	int end;

	for (int row = 0; row < count; row++)
	{
		if (runs[row].start < runs[row].end)
			rows[found++] = (RowIndex) row;
	}
	end = evaluate_some(&search->value, 1, (Selection){found, rows});
	count = Min(count, end);
	for (int row = 0; row < count; row++)
	{
		if (runs[row].start < runs[row].end)
			runs[row] = vector_is_null(values, row) ?
							EMPTY_RUN :
							narrow(search, runs[row], vector_value(values, row));
	}
	return count;
}

static void
find_codes(Prober *prober, int count, Code *codes)
{
	if (prober->domain != NULL)
	{
		key_table_lookup(prober->domain, &prober->codec, prober->key_vectors, count, codes);
		return;
	}

	/* A null code reads as NO_CODE. */
	for (int row = 0; row < count; row++)
		codes[row] =
			prober->nkeys > 0 ? (Code) vector_value(prober->key_vectors[0], row) : KEYLESS_CODE;
}

int
prober_find_runs(Prober *prober, int count, Run *runs)
{
	Code codes[BATCH_ROWS];
	int end = evaluate_some(prober->keys, prober->nkeys, first_rows(count));

	count = Min(count, end);
	find_codes(prober, count, codes);
	for (int row = 0; row < count; row++)
		runs[row] = synopsis_run(prober->synopsis, codes[row], *prober->sequence);

	if (prober->member != NULL)
	{
		const Vector *members = evaluate(prober->member, first_rows(count));

		for (int row = 0; row < count; row++)
			runs[row] =
				run_with_code(prober->sort_codes, runs[row], (Code) vector_value(members, row));
	}
	for (int i = 0; i < prober->nsearches; i++)
		count = narrow_runs(&prober->searches[i], count, runs);
	return count;
}

void
prefetch_runs(const Synopsis *synopsis, const Run *runs, int count)
{
	const BlockSet *rows = &synopsis->rows;

	for (int row = 0; row < count && row * rows->ncolumns < MAX_PREFETCHES; row++)
	{
		uint32 start = run_position(runs[row], runs[row].start);

		for (int i = 0; runs[row].start < runs[row].end && i < rows->ncolumns; i++)
			__builtin_prefetch(block_address(column_block(&rows->columns[i], start), start));
	}
}
