/*
 * run_writer.c
 *	  Packs sorted entries into blocks, and blocks into extents.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "compat/assertion.h"
#include "flow/runs/filter.h"
#include "flow/runs/runs.h"
#include "stream/format/builder.h"

/* A lookup reads and unpacks a whole block, so they are small. */
#define BLOCK_ENTRIES 256
#define BLOCK_VALUE_BYTES ((Size) 16 * 1024)
#define EXTENT_BYTES ((Size) 512 * 1024)

#define WIDE_ENTRY_BYTES ((Size) 48)

struct RunWriter
{
	Runs *runs;
	SortedRun *run;
	bool is_private;
	bool has_written;
	MemoryContext context;
	Builder *builder;
	ExtentBlock block;

	/* The extent so far, whose blocks' ends do not count its filter yet */
	Extent *head;
	StringInfoData blocks;
	StringInfoData hashes; /* each once */
	uint32 last_hash;
};

static TupleDesc
block_columns(Runs *runs)
{
	MemoryContext previous;
	TupleDesc desc;

	if (runs->desc != NULL)
		return runs->desc;
	previous = MemoryContextSwitchTo(runs->context);
	desc = CreateTemplateTupleDesc(ENTRY_VALUES + runs->format.ncolumns);
	for (int i = 0; i < desc->natts; i++)
		TupleDescInitEntry(desc, (AttrNumber) (i + 1), NULL,
						   i < ENTRY_VALUES ? INT8OID : runs->format.type_ids[i - ENTRY_VALUES], -1,
						   0);
	MemoryContextSwitchTo(previous);
	return runs->desc = desc;
}

static void
start_extent(RunWriter *writer)
{
	memset(writer->head, 0, offsetof(Extent, blocks));
	writer->head->first_settles = DT_NOEND;
	writer->head->last_settles = DT_NOBEGIN;
	resetStringInfo(&writer->blocks);
	resetStringInfo(&writer->hashes);
}

RunWriter *
run_writer_begin(Runs *runs, SortedRun *run, bool is_private)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "weir run writer", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(context);
	RunWriter *writer = palloc(sizeof(RunWriter));

	*writer = (RunWriter){
		.runs = runs,
		.run = run,
		.is_private = is_private,
		.context = context,
		.builder = builder_create(block_columns(runs)),
		.head = palloc(offsetof(Extent, blocks) + sizeof(ExtentBlock) * MAX_EXTENT_BLOCKS)};
	initStringInfo(&writer->blocks);
	initStringInfo(&writer->hashes);
	start_extent(writer);
	MemoryContextSwitchTo(previous);
	return writer;
}

/*
 * A lookup would decompress a whole block for one key.  So only merges compress, whose entries are
 * the older ones and will last, and only where values are most of an entry.
 */
static void
choose_compression(const RunWriter *writer)
{
	Builder *builder = writer->builder;
	bool pays = writer->run != NULL && !writer->is_private &&
				builder->value_bytes >= WIDE_ENTRY_BYTES * builder->rows;

	for (int i = ENTRY_VALUES; i < builder->natts; i++)
		builder->columns[i].compressible =
			pays && column_of_attribute(TupleDescAttr(writer->runs->desc, i)).compressible;
}

static void
finish_block(RunWriter *writer)
{
	Size value_bytes;
	BlockImage *image;

	if (writer->builder->rows == 0)
		return;
	CHECK_FOR_INTERRUPTS();
	choose_compression(writer);
	image = builder_encode(writer->builder, &value_bytes);
	appendBinaryStringInfo(&writer->blocks, (char *) image, (int) image_bytes(image));
	writer->block.end = writer->blocks.len;
	writer->block.crc = checksum_of(image, image_bytes(image));
	writer->block.entries = (uint16) image->nrows;
	writer->head->blocks[writer->head->nblocks++] = writer->block;
	pfree(image);
}

static void
fill_filter(char *filter, Size size, const uint32 *hashes, int count)
{
	memset(filter, 0, size);
	for (int i = 0; i < count; i++)
	{
		FilterKey key;

		filter_key(&key, hashes[i]);
		filter_line_add((FilterLine *) (filter + filter_line_start(&key, size)), &key);
	}
	for (FilterLine *line = (FilterLine *) filter; (char *) line < filter + size; line++)
		line->crc = checksum_of(line->words, sizeof(line->words));
}

static void
finish_extent(RunWriter *writer, bool is_last)
{
	Extent *head = writer->head;
	int nhashes = writer->hashes.len / (int) sizeof(uint32);
	Extent *whole;
	char *body;

	head->is_last = is_last;
	head->filter_bytes = (nhashes + FILTER_LINE_KEYS - 1) / FILTER_LINE_KEYS * sizeof(FilterLine);
	for (int block = 0; block < head->nblocks; block++)
		head->blocks[block].end += head->filter_bytes;
	whole = MemoryContextAlloc(writer->context, extent_head_bytes(head) + extent_body_bytes(head));
	memcpy(whole, head, extent_head_bytes(head));
	body = (char *) whole + extent_head_bytes(head);
	fill_filter(body, head->filter_bytes, (const uint32 *) writer->hashes.data, nhashes);
	memcpy(body + head->filter_bytes, writer->blocks.data, writer->blocks.len);
	if (writer->run != NULL)
		run_add_extent(writer->runs, writer->run, whole);
	else
		runs_receive(writer->runs, whole, writer->is_private);
	writer->has_written = true;
	pfree(whole);
	start_extent(writer);
}

void
run_writer_add(RunWriter *writer, const Entry *entry)
{
	static const bool no_null[ENTRY_VALUES] = {0};
	const RowFormat *format = &writer->runs->format;
	Datum own[ENTRY_VALUES] = {entry->hash, (Datum) entry->count, (Datum) entry->extra,
							   entry->is_new, (Datum) entry->settles};
	Builder *builder = writer->builder;
	Extent *head = writer->head;

	weir_assert(entry->hash >= writer->last_hash && (entry->count > 0 || !entry->is_new));
	if (builder->rows == BLOCK_ENTRIES || builder->value_bytes >= BLOCK_VALUE_BYTES)
	{
		finish_block(writer);
		if (head->nblocks == MAX_EXTENT_BLOCKS || (Size) writer->blocks.len >= EXTENT_BYTES)
			finish_extent(writer, false);
	}
	if (builder->rows == 0)
		writer->block = (ExtentBlock){.first_hash = entry->hash};
	if (writer->hashes.len == 0 || entry->hash != writer->last_hash)
		appendBinaryStringInfoNT(&writer->hashes, (const char *) &entry->hash, sizeof(uint32));
	writer->last_hash = entry->hash;
	writer->block.removals += entry->count == 0;
	head->net_rows += entry->count == 0 ? -1 : entry->is_new;
	head->first_settles = Min(head->first_settles, entry->settles);
	head->last_settles = Max(head->last_settles, entry->settles);
	builder_set(builder, 0, own, no_null, ENTRY_VALUES);
	builder_set(builder, ENTRY_VALUES, entry->values, format_nulls(format, entry->values),
				format->ncolumns);
	builder->rows++;
}

/* A run that would have no entries gets no extent. */
void
run_writer_end(RunWriter *writer, bool is_last)
{
	bool has_extents = writer->has_written || (writer->run != NULL && writer->run->nextents > 0);

	finish_block(writer);
	if (writer->head->nblocks > 0 || (is_last && has_extents))
		finish_extent(writer, is_last);
	MemoryContextDelete(writer->context);
}
