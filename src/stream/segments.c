/*
 * segments.c
 *	  Turns inbox records into segments.
 *
 * A large batch keeps its pages and only gets a new record.  Small ones are
 * copied into full blocks.  What does not fill one stays in the tail: a few
 * segments, each over twice the size of the next, so that a trickle of rows is
 * copied a logarithmic number of times.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "compat/assertion.h"
#include "stream/format/builder.h"
#include "stream/tick.h"
#include "stream/watermark.h"

/* Rows expire by the block, so a block spans at most this fraction of the retention or the size. */
#define BLOCKS_PER_RETENTION 8

typedef struct Sealing
{
	Tick *tick;
	MemoryContext context; /* of "waiting" */
	MemoryContext scratch;
	TupleTableSlot *slot;

	/* Records not yet copied: the tail, then small batches of this tick */
	List *waiting;
	int tail_length;
	int64 waiting_rows;
	int64 waiting_bytes;

	/* Rows that follow the last segment, and come before those waiting */
	Builder *builder;
	TimestampTz first_sealed;
	TimestampTz last_sealed;
} Sealing;

static const Batch *
waiting_batch(const Sealing *sealing, int n)
{
	return ((const Record *) list_nth(sealing->waiting, n))->data;
}

static void
add_waiting(Sealing *sealing, const Record *record)
{
	MemoryContext previous = MemoryContextSwitchTo(sealing->context);
	Record *copy = palloc(sizeof(Record));
	Size size = record->size + PACKED_SLACK;

	*copy = *record;
	copy->data = memcpy(palloc(size), record->data, size);
	sealing->waiting = lappend(sealing->waiting, copy);
	sealing->waiting_rows += ((const Batch *) copy->data)->rows;
	sealing->waiting_bytes += ((const Batch *) copy->data)->value_bytes;
	MemoryContextSwitchTo(previous);
}

static void
clear_waiting(Sealing *sealing)
{
	MemoryContextReset(sealing->context);
	sealing->waiting = NIL;
	sealing->tail_length = 0;
	sealing->waiting_rows = sealing->waiting_bytes = 0;
}

static void
append_segment(Tick *tick, Batch *batch)
{
	Record record = batch_record(RECORD_SEGMENT, tick->state.next_offset + batch->rows - 1, batch);

	directory_insert(&tick->directory, &record, GetCurrentCommandId(true));
	tick->state.next_offset += batch->rows;
	tick->state.bytes += batch_bytes(batch);
	tick->state.erased += batch->erased;
}

static void
write_block(Sealing *sealing)
{
	Tick *tick = sealing->tick;
	bool is_full = builder_is_full(sealing->builder);
	Batch *batch;

	if (sealing->builder->rows == 0)
		return;
	batch = builder_write(sealing->builder, tick->directory.stream, batch_new_id());
	batch->first_sealed = sealing->first_sealed;
	batch->last_sealed = sealing->last_sealed;
	append_segment(tick, batch);
	if (is_full)
		tick->state.open_offset = tick->state.next_offset;
}

static void
copy_batch(Sealing *sealing, const Record *record)
{
	const Batch *batch = record->data;
	MemoryContext previous = MemoryContextSwitchTo(sealing->scratch);
	OpenBatch open;

	batch_open(&open, sealing->tick->directory.stream, batch, NULL);
	batch_open_columns(&open, NULL);
	sealing->last_sealed = batch->last_sealed;
	for (int row = 0; row < batch->rows; row++)
	{
		CHECK_FOR_INTERRUPTS();
		if (sealing->builder->rows == 0)
			sealing->first_sealed = batch->first_sealed;
		builder_copy(sealing->builder, &open, row, false, sealing->slot);
		if (builder_is_full(sealing->builder))
			write_block(sealing);
	}
	tick_delete(sealing->tick, record, false);
	MemoryContextSwitchTo(previous);
	MemoryContextReset(sealing->scratch);
}

/* Leaves the tail's segments before "first" as they are */
static void
copy_waiting(Sealing *sealing, int first)
{
	for (int n = first; n < sealing->tail_length; n++)
		sealing->tick->state.next_offset -= waiting_batch(sealing, n)->rows;
	for (int n = first; n < list_length(sealing->waiting); n++)
		copy_batch(sealing, list_nth(sealing->waiting, n));
	clear_waiting(sealing);
}

static bool
tail_is_closed(const Sealing *sealing)
{
	const int64 *options = sealing->tick->options.values;
	int64 bytes = 0;

	for (int n = 0; n < sealing->tail_length; n++)
		bytes += batch_bytes(waiting_batch(sealing, n));
	return (options[OPTION_MAX_SIZE] != OPTION_UNSET &&
			bytes > options[OPTION_MAX_SIZE] / BLOCKS_PER_RETENTION) ||
		   (options[OPTION_RETENTION] != OPTION_UNSET &&
			sealing->tick->now - waiting_batch(sealing, 0)->first_sealed >
				options[OPTION_RETENTION] / BLOCKS_PER_RETENTION);
}

/* It goes from segment to segment backwards, since a scan would meet all that were merged away. */
static void
read_tail(Sealing *sealing)
{
	const Tick *tick = sealing->tick;
	StreamState *state = &sealing->tick->state;
	int64 end = state->next_offset;
	List *tail = NIL;
	Record record;
	ListCell *cell;

	while (end > state->open_offset &&
		   directory_find(&tick->directory, tick->snapshot, RECORD_SEGMENT, end - 1, &record))
	{
		tail = lcons(memcpy(palloc(sizeof(record)), &record, sizeof(record)), tail);
		end -= ((const Batch *) record.data)->rows;
	}
	foreach(cell, tail)
		add_waiting(sealing, lfirst(cell));
	sealing->tail_length = list_length(sealing->waiting);
	if (sealing->waiting_rows != state->next_offset - state->open_offset)
		report_damage(sealing->tick->directory.stream, "One of its last blocks is missing.");
	if (sealing->tail_length > 0 && tail_is_closed(sealing))
	{
		clear_waiting(sealing);
		state->open_offset = state->next_offset;
	}
}

static void
begin_sealing(Sealing *sealing, Tick *tick)
{
	TupleDesc desc = RelationGetDescr(tick->directory.stream);

	*sealing = (Sealing){
		.tick = tick,
		.context = AllocSetContextCreate(CurrentMemoryContext, "weir tail", ALLOCSET_DEFAULT_SIZES),
		.scratch =
			AllocSetContextCreate(CurrentMemoryContext, "weir merge", ALLOCSET_DEFAULT_SIZES),
		.slot = MakeSingleTupleTableSlot(desc, &TTSOpsVirtual),
		.builder = builder_create(desc)};
	sealing->builder->event_time = tick->options.event_time;
	read_tail(sealing);
	tick->state.ticks++;
	tick->state.last_arrival = tick->now;
}

static void
adopt_batch(Sealing *sealing, const Record *record)
{
	if (list_length(sealing->waiting) > 1 || sealing->tail_length == 0)
		copy_waiting(sealing, 0);
	clear_waiting(sealing);
	write_block(sealing);
	append_segment(sealing->tick, record->data);
	sealing->tick->state.open_offset = sealing->tick->state.next_offset;
	tick_delete(sealing->tick, record, true);
}

static void
seal_batch(Sealing *sealing, const Record *record)
{
	Tick *tick = sealing->tick;
	Batch *batch = record->data;
	OpenBatch open;

	batch_open(&open, tick->directory.stream, batch, NULL);
	watermark_note_batch(&tick->state, &tick->options, &open, tick->now);
	batch->first_sealed = batch->last_sealed = tick->now;
	batch->watermark = tick->state.watermark;
	if (batch->rows >= BLOCK_ROWS / 2 || batch->value_bytes >= BLOCK_BYTES / 2)
	{
		adopt_batch(sealing, record);
		return;
	}
	add_waiting(sealing, record);
	if (sealing->builder->rows > 0 || sealing->waiting_rows >= BLOCK_ROWS ||
		sealing->waiting_bytes >= BLOCK_BYTES)
		copy_waiting(sealing, 0);
}

static void
end_sealing(Sealing *sealing)
{
	int first = sealing->tail_length;
	int64 rows = 0;

	for (int n = first; n < list_length(sealing->waiting); n++)
		rows += waiting_batch(sealing, n)->rows;
	while (first > 0 && waiting_batch(sealing, first - 1)->rows <= 2 * rows)
		rows += waiting_batch(sealing, --first)->rows;
	copy_waiting(sealing, first);
	write_block(sealing);
	ExecDropSingleTupleTableSlot(sealing->slot);
}

void
tick_seal(Tick *tick)
{
	MemoryContext outer = CurrentMemoryContext;
	MemoryContext each = AllocSetContextCreate(outer, "weir inbox record", ALLOCSET_DEFAULT_SIZES);
	int64 end = tick->state.next_offset;
	Sealing sealing = {0};
	DirectoryScan scan;
	Record record;

	directory_scan_begin(&scan, &tick->directory, tick->snapshot, RECORD_INBOX,
						 tick->state.inbox_start);
	for (MemoryContextSwitchTo(each); directory_scan_next(&scan, &record); MemoryContextReset(each))
	{
		tick->memory->batches++;
		tick->arrivals++;
		tick_mark_batch(tick, &record, end);
		end += ((const Batch *) record.data)->rows;
		if (sealing.tick == NULL)
		{
			MemoryContextSwitchTo(outer);
			begin_sealing(&sealing, tick);
			MemoryContextSwitchTo(each);
		}
		seal_batch(&sealing, &record);
	}
	MemoryContextSwitchTo(outer);
	if (sealing.tick != NULL)
		end_sealing(&sealing);

	/* However the blocks were merged, each row has got exactly one offset. */
	weir_assert(tick->state.next_offset == end);
}
