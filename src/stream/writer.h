/*
 * writer.h
 *	  Appends rows to streams.
 *
 * Rows wait in a private buffer, across statements, until it is full or their
 * subtransaction ends.  Then they become a block with an inbox record, which
 * commits or rolls back as any heap row does.  This transaction's own scans
 * read the buffers too.
 */
#ifndef WEIR_WRITER_H
#define WEIR_WRITER_H

#include "utils/snapshot.h"

#include "stream/event_time.h"
#include "stream/format/builder.h"
#include "stream/format/marks.h"

extern void writer_init(void);

extern void stream_append(Relation rel, CommandId cid, TupleTableSlot *slot);

/*
 * Writes up to BLOCK_ROWS rows now, after those that are buffered, and checks nothing.  There is an
 * array for each attribute, dropped ones too.  nulls[i] may be NULL.  By-reference values must be
 * flat.  "values" is overwritten.
 */
extern void stream_write_block(Relation rel, CommandId cid, Datum *const *values,
							   const bool *const *nulls, int count);

/* The same for a block that is encoded already */
extern void stream_write_image(Relation rel, CommandId cid, const BlockImage *image,
							   Size value_bytes);

/* Has a tick move the watermark, after the rows that came before */
extern void stream_advance(Relation rel, TimestampTz watermark);

/* Says to which moments the rows since the last receipt belong.  Only a query's steps do. */
extern void stream_add_receipt(Relation rel, MomentSpan span);

/* Has the sealer look at the stream once this transaction commits */
extern void writer_note_change(Oid relid);

/* Writes this subtransaction's buffers.  Those of enclosing ones cannot be written from it. */
extern void writer_flush(void);

/* The same for one stream.  Raises an error if an enclosing transaction has rows for it. */
extern void writer_flush_whole(Relation rel, const char *action);

/* Copies of the buffered rows that the snapshot sees, as a list of Batch */
extern List *writer_buffered(Relation rel, Snapshot snapshot);

/* How many rows of a visible inbox record the snapshot sees.  Later commands may share a block. */
extern int writer_visible_rows(const Batch *batch, Snapshot snapshot);

/* Has this process rows, or command ids, that a parallel worker would need and cannot see? */
extern bool writer_has_private_rows(Snapshot snapshot);

#endif
