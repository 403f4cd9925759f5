/*
 * log_rows.c
 *	  Turns each block of an extent into batches with the stream's columns.
 */
#include "postgres.h"

#include "stream/format/builder.h"
#include "stream/format/extent.h"
#include "stream/format/log_rows.h"

/*
 * A run's removals all come before its other entries.  A key that is now written differently has
 * one of each, and whoever loads the log takes those for the same row.
 */
typedef struct Pass
{
	const Extent *extent;
	bool takes_removals;
} Pass;

struct LogRows
{
	Relation rel;
	StoresHead head;
	List *passes;

	/* The current batch.  That of the watermark comes before the first pass. */
	int pass;
	int block;
	bool has_begun;
};

static List *
add_passes(List *passes, const List *records, int first, int end, bool takes_removals)
{
	for (int i = first; i < end; i++)
	{
		Pass *pass = palloc(sizeof(Pass));

		*pass = (Pass){((Record *) list_nth(records, i))->data, takes_removals};
		passes = lappend(passes, pass);
	}
	return passes;
}

LogRows *
log_rows_begin(const Directory *directory, Snapshot snapshot)
{
	const List *records;
	LogRows *rows;
	Record head;
	int first = 0;

	if (!directory_find(directory, snapshot, RECORD_EXTENT, STORES_HEAD_NUMBER, &head))
		return NULL;
	rows = palloc(sizeof(LogRows));
	*rows = (LogRows){.rel = directory->stream, .head = *(StoresHead *) head.data};
	records = extents_list(directory, snapshot);
	for (int i = 0; i < list_length(records); i++)
	{
		const Record *record = list_nth(records, i);
		const Extent *extent = record->data;

		first = record->number == extent->run ? i : first;
		if (!extent->is_last || extent->log_store == 0)
			continue;
		rows->passes = add_passes(rows->passes, records, first, i + 1, true);
		rows->passes = add_passes(rows->passes, records, first, i + 1, false);
	}
	return rows;
}

void
log_rows_rewind(LogRows *rows)
{
	rows->has_begun = false;
}

static void
add_row(Builder *builder, int store, int64 count, int64 extra)
{
	static const bool nulls[LOG_VALUES] = {0};
	Datum values[LOG_VALUES] = {Int32GetDatum(store), Int64GetDatum(count), Int64GetDatum(extra)};

	builder_set(builder, 0, values, nulls, LOG_VALUES);
	builder->rows++;
}

static void
add_entries(Builder *builder, Relation rel, const Pass *pass, int block)
{
	const Extent *extent = pass->extent;
	Size start = extent_block_start(extent, block);
	Size size = extent->blocks[block].end - start;
	BlockImage *image = palloc0(size + PACKED_SLACK);
	BlockColumn *columns;

	extent_read(rel, extent, start, size, (char *) image);
	extent_check_block(rel, extent, block, (char *) image);
	if (extent->log_column + image->ncolumns - ENTRY_VALUES > builder->natts)
		report_damage(rel, "It has fewer columns than its query's state.");
	columns = palloc(sizeof(BlockColumn) * image->ncolumns);
	for (int i = 0; i < image->ncolumns; i++)
		image_open_column(image, i,
						  i < ENTRY_VALUES ||
							  builder->columns[extent->log_column + i - ENTRY_VALUES].type.by_value,
						  &columns[i]);
	for (int row = 0; row < image->nrows; row++)
	{
		int64 count = (int64) block_value(&columns[ENTRY_COUNT], row);

		if ((count == 0) != pass->takes_removals)
			continue;
		for (int i = ENTRY_VALUES; i < image->ncolumns; i++)
			builder_set(builder, extent->log_column + i - ENTRY_VALUES,
						&(Datum){block_value(&columns[i], row)},
						&(bool){block_is_null(&columns[i], row)}, 1);
		add_row(builder, extent->log_store, count, (int64) block_value(&columns[ENTRY_EXTRA], row));
	}
}

static const Batch *
make_batch(const OpenBatch *open)
{
	const LogRows *rows = open->maker;
	Builder *builder = builder_create(open->desc);
	Batch *batch;

	if (builder->natts < LOG_VALUES)
		report_damage(rows->rel, "It has fewer columns than its query's state.");
	if (rows->pass < 0)
		add_row(builder, WATERMARK_STORE, rows->head.watermark,
				rows->head.watermark ^ rows->head.horizon);
	else
		add_entries(builder, rows->rel, list_nth(rows->passes, rows->pass), rows->block);
	batch = builder_peek(builder, batch_id(open->batch), builder->rows);
	builder_free(builder);
	return batch;
}

/* Returns the number of its rows, or 0 after the last. */
static int
next_block(LogRows *rows)
{
	for (rows->block++; rows->pass < list_length(rows->passes); rows->pass++, rows->block = 0)
	{
		const Pass *pass = rows->pass >= 0 ? list_nth(rows->passes, rows->pass) : NULL;

		for (; pass != NULL && rows->block < pass->extent->nblocks; rows->block++)
		{
			const ExtentBlock *block = &pass->extent->blocks[rows->block];
			int count = pass->takes_removals ? block->removals : block->entries - block->removals;

			if (count > 0)
				return count;
		}
	}
	return 0;
}

bool
log_rows_next(LogRows *rows, OpenBatch *open)
{
	int count = rows->has_begun ? next_block(rows) : 1;
	Batch *batch;

	if (!rows->has_begun)
		rows->pass = -1;
	rows->has_begun = true;
	if (count == 0)
		return false;
	batch = palloc(sizeof(Batch));
	*batch = (Batch){.rows = count, .watermark = DT_NOBEGIN};
	*open = (OpenBatch){.rel = rows->rel,
						.desc = RelationGetDescr(rows->rel),
						.batch = batch,
						.make = make_batch,
						.maker = rows};
	return true;
}
