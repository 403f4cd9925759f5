/*
 * batch.c
 *	  Stores a block, and reads back the columns that are asked for.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"

#include "miscadmin.h"
#include "utils/datum.h"

#include "compat/assertion.h"
#include "stream/format/batch.h"
#include "stream/format/row_list.h"

/* A larger image gets pages, and only its headings, or the first of them, stay in the record. */
#define MAX_INLINE_BYTES 1920
#define MAX_PREFIX_COLUMNS 40

/* A heap tuple's header and line pointer, a Chunk, and an index entry */
#define RECORD_OVERHEAD 68

BatchId
batch_new_id(void)
{
	static BatchId last;
	FullTransactionId writer = GetTopFullTransactionId();

	last.serial = FullTransactionIdEquals(last.writer, writer) ? last.serial + 1 : 0;
	last.writer = writer;
	return last;
}

static const BlockImage *
batch_prefix(const Batch *batch)
{
	return (const BlockImage *) &batch->runs[batch->nruns];
}

static Size
batch_size(const Batch *batch)
{
	return offsetof(Batch, runs) + batch->nruns * sizeof(PageRun) + batch->prefix_bytes;
}

static Batch *
make_batch(const Batch *head, const PageRun *runs, const BlockImage *image, Size prefix_bytes)
{
	Batch *batch =
		palloc(offsetof(Batch, runs) + head->nruns * sizeof(PageRun) + prefix_bytes + PACKED_SLACK);

	memcpy(batch, head, offsetof(Batch, runs));
	if (head->nruns > 0)
		memcpy(batch->runs, runs, head->nruns * sizeof(PageRun));
	memcpy(&batch->runs[head->nruns], image, prefix_bytes);
	memset((char *) &batch->runs[head->nruns] + prefix_bytes, 0, PACKED_SLACK);
	return batch;
}

static void
describe_image(Batch *head, BatchId id, const BlockImage *image, Size value_bytes)
{
	weir_assert(image->nrows > 0 && image->nrows <= BLOCK_ROWS);
	*head = (Batch){.writer = id.writer,
					.serial = id.serial,
					.rows = image->nrows,
					.image_bytes = image_bytes(image),
					.value_bytes = value_bytes,
					.watermark = DT_NOBEGIN};
}

static int
count_erased(const ColumnValues *notes, int rows)
{
	int erased = 0;

	for (int row = 0; notes != NULL && row < rows; row++)
		erased += !notes->nulls[row] && (int64) notes->values[row] == ERASED_NOTE;
	return erased;
}

Batch *
batch_write_image(Relation rel, BatchId id, const BlockImage *image, Size value_bytes)
{
	PageRun runs[MAX_PAGE_RUNS];
	Batch head;

	describe_image(&head, id, image, value_bytes);
	if (head.image_bytes <= MAX_INLINE_BYTES)
		head.prefix_bytes = head.image_bytes;
	else
	{
		head.nruns = pages_write(rel, id, (const char *) image, head.image_bytes, runs);
		head.prefix_bytes = image_headings_bytes(Min(image->ncolumns, MAX_PREFIX_COLUMNS));

		/* A smaller image is not cached: it would waste most of a chunk, and is soon merged. */
		if (head.image_bytes >= PAGE_PAYLOAD)
			recent_remember(RelationGetRelid(rel), id, image, head.image_bytes + PACKED_SLACK);
	}
	return make_batch(&head, runs, image, head.prefix_bytes);
}

Batch *
batch_write(Relation rel, BatchId id, const ColumnValues *columns, int natts, int rows,
			const ColumnValues *notes)
{
	int erased = count_erased(notes, rows);
	Size value_bytes;
	BlockImage *image = image_encode(columns, natts + (notes != NULL), rows, &value_bytes);
	Batch *batch = batch_write_image(rel, id, image, value_bytes);

	batch->erased = erased;
	batch->has_notes = notes != NULL;
	pfree(image);
	return batch;
}

Batch *
batch_in_memory(BatchId id, const ColumnValues *columns, int natts, int rows)
{
	Size value_bytes;
	BlockImage *image = image_encode(columns, natts, rows, &value_bytes);
	Batch head;
	Batch *batch;

	describe_image(&head, id, image, value_bytes);
	batch = make_batch(&head, NULL, image, head.image_bytes);
	pfree(image);
	return batch;
}

Record
batch_record(RecordKind kind, int64 number, Batch *batch)
{
	return (Record){.kind = kind, .number = number, .size = batch_size(batch), .data = batch};
}

int64
batch_bytes(const Batch *batch)
{
	return (int64) batch_pages(batch) * BLCKSZ + (int64) batch_size(batch) + RECORD_OVERHEAD;
}

static const Batch *
encode_rows(const OpenBatch *open)
{
	MemoryContext previous = MemoryContextSwitchTo(unconstify(void *, open->maker));
	const Batch *listed = open->batch;
	ColumnValues columns[ROW_LIST_COLUMNS];
	int natts = row_list_read((const RowList *) listed->runs, listed->rows, columns);
	Batch *batch = batch_in_memory(batch_id(listed), columns, natts, listed->rows);

	batch->watermark = listed->watermark;
	batch->first_sealed = listed->first_sealed;
	batch->last_sealed = listed->last_sealed;
	MemoryContextSwitchTo(previous);
	return batch;
}

void
batch_open(OpenBatch *open, Relation rel, const Batch *batch, BufferAccessStrategy strategy)
{
	*open = (OpenBatch){.rel = rel,
						.desc = RelationGetDescr(rel),
						.batch = batch,
						.strategy = strategy,
						.image = batch->nruns == 0 ? batch_prefix(batch) : NULL};

	/* See row_list.h. */
	if (batch->image_bytes == 0)
	{
		open->make = encode_rows;
		open->maker = CurrentMemoryContext;
	}
}

static void
read_range(OpenBatch *open, Size start, Size end)
{
	const Batch *batch = open->batch;

	if (open->has_page == NULL || start == end)
		return;
	if (open->recent != NULL)
	{
		memcpy((char *) open->image + start, open->recent + start, end - start);
		return;
	}
	for (uint32 index = start / PAGE_PAYLOAD; index < pages_for(end); index++)
	{
		CHECK_FOR_INTERRUPTS();
		if (!open->has_page[index])
			page_read(open->rel, batch_id(batch), batch->runs, index, (char *) open->image,
					  batch->image_bytes, open->strategy);
		open->has_page[index] = true;
	}
}

/* Afterwards the image has all its headings. */
static void
fetch_image(OpenBatch *open)
{
	const Batch *batch = open->batch;
	Size headings = image_headings_bytes(batch_prefix(batch)->ncolumns);
	char *image;

	if (open->image != NULL)
		return;
	open->recent = recent_pin(batch_id(batch), CurrentMemoryContext);
	image = palloc(batch->image_bytes + PACKED_SLACK);
	memcpy(image, batch_prefix(batch), batch->prefix_bytes);
	open->image = (const BlockImage *) image;
	open->has_page = palloc0(batch_pages(batch));
	if (headings > batch->prefix_bytes)
		read_range(open, 0, headings);
}

static void
make_real(OpenBatch *open)
{
	if (open->make == NULL)
		return;
	open->batch = open->make(open);
	open->image = batch_prefix(open->batch);
	open->make = NULL;
}

const BlockImage *
batch_read_image(OpenBatch *open)
{
	make_real(open);
	fetch_image(open);
	read_range(open, 0, open->batch->image_bytes);
	return open->image;
}

/* How many of the attributes it has */
static int
stored_attributes(OpenBatch *open)
{
	make_real(open);
	return batch_prefix(open->batch)->ncolumns - (open->batch->has_notes != 0);
}

const ColumnHeading *
batch_heading(OpenBatch *open, AttrNumber column)
{
	if (column > stored_attributes(open))
		return NULL;
	if (image_headings_bytes(column) <= open->batch->prefix_bytes)
		return &batch_prefix(open->batch)->columns[column - 1];
	fetch_image(open);
	return &open->image->columns[column - 1];
}

static void
open_stored_column(OpenBatch *open, int number, bool by_value, BlockColumn *block)
{
	fetch_image(open);
	read_range(open, image_body_start(open->image, number), open->image->columns[number].end);
	image_open_column(open->image, number, by_value, block);
}

static void
open_added_column(TupleDesc desc, int number, BlockColumn *block)
{
	Form_pg_attribute attribute = TupleDescAttr(desc, number);
	bool is_null;
	Datum value = getmissingattr(desc, number + 1, &is_null);

	if (!is_null)
		value = datumCopy(value, attribute->attbyval, attribute->attlen);
	block_of_constant(block, value, is_null);
}

void
batch_open_columns(OpenBatch *open, const bool *wanted)
{
	TupleDesc desc = open->desc;
	int stored = stored_attributes(open);

	open->columns = palloc(sizeof(BlockColumn) * desc->natts);
	for (int i = 0; i < desc->natts; i++)
	{
		if (TupleDescAttr(desc, i)->attisdropped || (wanted != NULL && !wanted[i]))
			block_of_constant(&open->columns[i], (Datum) 0, true);
		else if (i < stored)
			open_stored_column(open, i, TupleDescAttr(desc, i)->attbyval, &open->columns[i]);
		else
			open_added_column(desc, i, &open->columns[i]);
	}
	if (open->batch->has_notes)
		open_stored_column(open, stored, true, &open->notes);
}

void
batch_read_row(const OpenBatch *open, int row, TupleTableSlot *slot)
{
	weir_assert(row >= 0 && row < open->batch->rows);
	ExecClearTuple(slot);
	for (int i = 0; i < slot->tts_tupleDescriptor->natts; i++)
	{
		slot->tts_isnull[i] = block_is_null(&open->columns[i], row);
		slot->tts_values[i] = slot->tts_isnull[i] ? 0 : block_value(&open->columns[i], row);
	}
	ExecStoreVirtualTuple(slot);
}
