/*
 * queue.h
 *	  The stream through which a query follows another's result table.
 *
 * A queue has a sign, and then the columns that the table had when the queue was
 * made, less dropped ones.  They are matched by position, which a dump keeps.
 * So a column can be added to the table later, but none that a queue has can go.
 * Its rows are the table's as stored, after defaults and triggers.
 */
#ifndef WEIR_QUEUE_H
#define WEIR_QUEUE_H

#include "datatype/timestamp.h"
#include "executor/tuptable.h"
#include "utils/relcache.h"

#include "catalog/query.h"
#include "stream/format/marks.h"

/* The types that the queue must have.  Locks both. */
extern List *queue_column_types(Oid queue, Oid table);

/* Puts a table's rows, as they are now, in a new queue */
extern void queue_fill(Relation queue, Relation table);

/* Those of all the queries that follow the table.  Their slots are added to "slots". */
extern List *queues_open(Relation table, List **slots);
extern void queues_append(const List *queues, TupleTableSlot *row, int sign, CommandId command);
extern void queues_pass_watermark_on(const List *queues, TimestampTz old, TimestampTz new);
extern void queues_close(const List *queues);

/* After a step, tells the result stream or the table's queues which moments it has taken */
extern void result_add_receipt(const ContinuousQuery *query, MomentSpan span, bool has_changed);

#endif
