/*
 * join_build.c
 *	  Fills a hash join's table, or splits its inputs into spill batches that fit.
 */
#include "postgres.h"

#include "engine/operators/hash_join.h"

#define SPILL_BITS 5
#define SPILL_FANOUT (1 << SPILL_BITS)
#define MAX_DEPTH 5
#define MAX_CODED_VALUES 2048

/* What the table and its making take for each row, beside the buffer */
#define TABLE_BYTES_PER_ROW 24
#define MIN_BUILD_BYTES ((Size) 256 * 1024)

/* An input may be showing a child's buffers, and one of those as two of its columns. */
static Vector **
vectors_to_fill(const JoinSide *side)
{
	for (int i = 0; i < side->input->ncolumns; i++)
		*side->input->vectors[i] = side->own_vectors[i];
	return side->input->vectors;
}

int
join_side_next(JoinBuild *join, JoinSide *side, Selection *keyed, RowIndex *buffer)
{
	Op *input = side->input;
	int count;

	if (join->spilled == NULL)
		count = op_next(input);
	else if (!input->is_holding || (count = op_give_held_rows(input)) == 0)
	{
		MemoryContext previous = MemoryContextSwitchTo(input->scratch);

		CHECK_FOR_INTERRUPTS();
		context_empty(input->scratch);
		count = spill_read(side == &join->probe ? &join->spilled->probe : &join->spilled->build,
						   vectors_to_fill(side), input->ncolumns);
		MemoryContextSwitchTo(previous);
	}
	count = op_evaluate(input, side->keys, join->codec.ncolumns, count);
	*keyed = first_rows(count);
	if (count == 0)
		return 0;

	side->words = side->key_vectors[0]->values;
	if (join->codec.ncolumns > 1 || !join->codec.exact || side->key_vectors[0]->mask == 0)
	{
		key_words(&join->codec, side->key_vectors, count, side->hashes);
		side->words = side->hashes;
	}
	for (int i = 0; i < join->codec.ncolumns; i++)
		*keyed = vector_rows_present(side->key_vectors[i], *keyed, buffer);
	return count;
}

/* Writes each of the rows in the side's vectors to the file that its key's word selects. */
static void
spill_rows(JoinBuild *join, JoinSide *side, SpillBatch **batches, const Datum *words,
		   Selection rows)
{
	RowIndex members[SPILL_FANOUT][BATCH_ROWS];
	int counts[SPILL_FANOUT] = {0};

	for (int k = 0; k < rows.count; k++)
	{
		int i = hash_word(words[rows.rows[k]]) >> SPILL_BITS * (batches[0]->depth - 1) &
				(SPILL_FANOUT - 1);

		members[i][counts[i]++] = rows.rows[k];
	}
	for (int i = 0; i < SPILL_FANOUT; i++)
	{
		if (counts[i] > 0)
			spill_write(side == &join->probe ? &batches[i]->probe : &batches[i]->build, join->files,
						side->input->vectors, side->input->ncolumns,
						(Selection){counts[i], members[i]});
	}
}

static void
split_buffered(JoinBuild *join, SpillBatch **batches)
{
	int ncolumns = join->build.input->ncolumns;
	Vector **vectors = vectors_to_fill(&join->build);
	uint32 done = 0;
	int count;

	while ((count = rows_next_batch(&join->rows, NULL, join->rows.nrows, &done, vectors, ncolumns)))
	{
		CHECK_FOR_INTERRUPTS();
		spill_rows(join, &join->build, batches, join->rows.columns[ncolumns].values + done - count,
				   first_rows(count));
	}
	context_empty(join->state);
}

static void
split_side(JoinBuild *join, JoinSide *side, SpillBatch **batches, MemoryContext scratch)
{
	RowIndex buffer[BATCH_ROWS];
	Selection rows;
	int count;

	while ((count = join_side_next(join, side, &rows, buffer)) > 0)
	{
		spill_rows(join, side, batches, side->words,
				   side == &join->probe ? first_rows(count) : rows);
		context_empty(scratch);
	}
}

static void
split_inputs(JoinBuild *join)
{
	MemoryContext scratch = MemoryContextSwitchTo(join->files);
	SpillBatch *batches[SPILL_FANOUT];
	int64 total = 0;

	for (int i = 0; i < SPILL_FANOUT; i++)
	{
		batches[i] = palloc0(sizeof(SpillBatch));
		batches[i]->depth = join->spilled ? join->spilled->depth + 1 : 1;
		join->waiting_batches = lappend(join->waiting_batches, batches[i]);
	}
	MemoryContextSwitchTo(scratch);
	split_buffered(join, batches);
	split_side(join, &join->build, batches, scratch);
	split_side(join, &join->probe, batches, scratch);

	for (int i = 0; i < SPILL_FANOUT; i++)
		total += batches[i]->build.nrows;
	for (int i = 0; i < SPILL_FANOUT; i++)
		batches[i]->is_final = batches[i]->depth == MAX_DEPTH || batches[i]->build.nrows == total;
	join->nbatches += SPILL_FANOUT;
}

bool
join_next_spill_batch(JoinBuild *join)
{
	if (join->spilled != NULL)
	{
		spill_close(&join->spilled->probe);
		spill_close(&join->spilled->build);
	}
	if (join->waiting_batches == NIL)
		return false;
	join->spilled = llast(join->waiting_batches);
	join->waiting_batches = list_delete_last(join->waiting_batches);
	return true;
}

/* Groups and decimals above then work on each value once, and not on each row. */
static CodedColumn
code_by_hashing(const BufferedColumn *column, uint32 nrows, MemoryContext context)
{
	const RowBuffer rows = {.ncolumns = 1, .columns = unconstify(BufferedColumn *, column)};
	Vector *vector = vector_create(column->type);
	uint16 *coded = MemoryContextAllocHuge(context, sizeof(uint16) * nrows);
	Code codes[BATCH_ROWS];
	KeyCodec codec;
	KeyTable values;
	uint32 done = 0;
	int count;

	key_codec_init_for_images(&codec, &vector, 1);
	codec.nulls_equal = false;
	key_table_init(&values, &codec, context);
	while ((count = rows_next_batch(&rows, NULL, nrows, &done, &vector, 1)) > 0)
	{
		CHECK_FOR_INTERRUPTS();
		key_table_insert(&values, &codec, &vector, count, codes);
		if (values.ncodes > MAX_CODED_VALUES)
			break;
		for (int row = 0; row < count; row++)
			coded[done - count + row] = (uint16) (Max(codes[row], 1) - 1);
	}
	if (values.ncodes > 0 && values.ncodes <= MAX_CODED_VALUES)
		return (CodedColumn){dictionary_of(values.keys.columns[0].values, (int) values.ncodes),
							 coded, NULL};
	pfree(coded);
	return (CodedColumn){0};
}

static CodedColumn
code_by_range(const BufferedColumn *column, uint32 nrows, MemoryContext context)
{
	int64 min = PG_INT64_MAX;
	int64 max = PG_INT64_MIN;
	Datum *entries;
	uint16 *codes;

	for (uint32 row = 0; row < nrows; row++)
	{
		if (buffered_is_null(column, row))
			continue;
		min = Min(min, (int64) column->values[row]);
		max = Max(max, (int64) column->values[row]);
	}
	if (min > max || (uint64) max - (uint64) min >= MAX_CODED_VALUES)
		return (CodedColumn){0};
	entries = MemoryContextAlloc(context, sizeof(Datum) * (max - min + 1));
	codes = MemoryContextAllocHuge(context, sizeof(uint16) * nrows);
	for (int code = 0; code <= max - min; code++)
		entries[code] = (Datum) (min + code);
	for (uint32 row = 0; row < nrows; row++)
		codes[row] = buffered_is_null(column, row) ? 0 : (uint16) (column->values[row] - min);
	return (CodedColumn){dictionary_of(entries, (int) (max - min + 1)), codes, NULL};
}

static CodedColumn
code_column(const BufferedColumn *column, uint32 nrows, MemoryContext context)
{
	CodedColumn coded = {0};

	if (column->type.by_value)
		coded = code_by_range(column, nrows, context);
	else if (column->type.length == -1)
		coded = code_by_hashing(column, nrows, context);
	if (coded.codes == NULL || coded.dictionary.count > PG_UINT8_MAX + 1)
		return coded;
	coded.small_codes = (uint8 *) coded.codes;
	for (uint32 row = 0; row < nrows; row++)
		coded.small_codes[row] = (uint8) coded.codes[row];
	coded.codes = NULL;
	return coded;
}

static void
finish_table(JoinBuild *join)
{
	RowBuffer *rows = &join->rows;
	MemoryContext previous = MemoryContextSwitchTo(join->state);
	uint32 *order =
		join_table_build(&join->table, rows->columns[rows->ncolumns - 1].values, rows->nrows);

	MemoryContextSwitchTo(previous);
	if (order != NULL)
	{
		rows_keep(rows, order, rows->nrows);
		pfree(order);
	}
	for (int i = 0; i < rows->ncolumns - 1; i++)
	{
		if (join->is_shown[i])
			join->coded[i] = code_column(&rows->columns[i], rows->nrows, join->state);
	}
	join->table.is_ready = join->spilled == NULL;
}

static bool
is_too_large(const JoinBuild *join)
{
	return MemoryContextMemAllocated(join->state, true) +
				   (Size) join->rows.nrows * TABLE_BYTES_PER_ROW >
			   Max(get_hash_memory_limit(), MIN_BUILD_BYTES) &&
		   (join->spilled == NULL || !join->spilled->is_final);
}

/* It empties the current memory context. */
bool
join_build(JoinBuild *join)
{
	RowIndex buffer[BATCH_ROWS];
	Selection keyed;

	join->table.is_ready = false;
	context_empty(join->state);
	rows_init(&join->rows, join->state, join->buffered, join->build.input->ncolumns + 1);
	while (join_side_next(join, &join->build, &keyed, buffer) > 0)
	{
		join->buffered[join->rows.ncolumns - 1]->values = unconstify(uint64 *, join->build.words);
		rows_append(&join->rows, join->buffered, keyed);
		context_empty(CurrentMemoryContext);
		if (is_too_large(join))
		{
			split_inputs(join);
			return false;
		}
	}
	finish_table(join);
	return true;
}
