/*
 * source_stream.c
 *	  A stream's batches as blocks.
 */
#include "postgres.h"

#include "catalog/query.h"
#include "scan/analytics/block_source.h"
#include "stream/reader.h"

typedef struct StreamSource
{
	BlockSource source;
	StreamReader *reader;
} StreamSource;

static StreamReader *
reader_of(const BlockSource *source)
{
	return ((const StreamSource *) source)->reader;
}

static bool
admit_batch(StreamReader *reader, void *arg)
{
	BlockSource *source = arg;

	source->nrows = (int) (reader->end - reader->start);
	return source->request->admit(source, source->request->arg);
}

static bool
stream_next(BlockSource *self, ScanDirection direction)
{
	StreamReader *reader = reader_of(self);

	reader->claims = self->request->claims;
	if (!reader_next_wanted_batch(reader, direction))
		return false;
	self->columns = reader->open.columns;
	mask_fill(self->mask, self->nrows);
	for (int row = 0; reader->open.batch->erased > 0 && row < self->nrows; row++)
	{
		if (batch_row_is_erased(&reader->open, row))
			mask_clear(self->mask, row);
	}
	return true;
}

static void
stream_rewind(BlockSource *self)
{
	reader_seek(reader_of(self), 0);
}

static void
stream_end(BlockSource *self)
{
	reader_end(reader_of(self));
}

static bool
stream_heading(BlockSource *self, AttrNumber column, ColumnHeading *heading)
{
	const ColumnHeading *stored = batch_heading(&reader_of(self)->open, column);

	if (stored != NULL)
		*heading = *stored;
	return stored != NULL;
}

static ItemPointerData
stream_tid(BlockSource *self, int row)
{
	return reader_tid_of(reader_of(self), reader_of(self)->start + row);
}

static int64
stream_size(BlockSource *self)
{
	StreamReader *reader = reader_of(self);
	int64 pending = reader_count_pending(reader, true);

	reader_seek(reader, 0);
	return reader->state.next_offset - reader->state.first_offset + pending;
}

BlockSource *
stream_source_open(const SourceRequest *request)
{
	StreamSource *stream = palloc(sizeof(StreamSource));

	stream->source = (BlockSource){.next = stream_next,
								   .rewind = stream_rewind,
								   .end = stream_end,
								   .heading = stream_heading,
								   .tid = stream_tid,
								   .size = stream_size,
								   .request = request};
	query_check_reader(RelationGetRelid(request->rel));
	stream->reader = reader_begin(request->rel, request->snapshot);
	stream->reader->wanted = request->wanted;
	stream->reader->filter = admit_batch;
	stream->reader->filter_arg = stream;
	return &stream->source;
}
