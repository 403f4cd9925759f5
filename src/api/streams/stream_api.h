/*
 * stream_api.h
 *	  What the SQL functions and commands for streams share.
 */
#ifndef WEIR_STREAM_API_H
#define WEIR_STREAM_API_H

#include "fmgr.h"
#include "nodes/plannodes.h"

#include "stream/reader.h"

/* stream_open.c */
extern Relation open_stream(Oid relid, LOCKMODE mode);

/* These check privileges before they lock. */
extern Relation open_stream_to_change(Oid relid, LOCKMODE mode, const char *command);
extern Relation open_stream_to_read(Oid relid);
extern bool may_read_stream(Oid relid);

/* For functions that take rows from blocks as they are, without the rewriter */
extern void require_plain_rows(Relation rel, const char *function);

/* stream_consumers.c */
extern void require_consumer(Relation rel, const char *name);

/* stream_labels.c.  Options are DefElems, named without "weir."; one without a value is reset. */
extern void stream_labels_init(void);
extern void stream_set_options(Oid relid, const List *options);
extern void stream_clear_labels(Oid relid);

/* stream_guards.c */
extern void stream_guards_init(void);
extern void stream_check_command(const Node *command);

/* stream_ddl.c */
typedef struct StreamCommand
{
	const RangeVar *table; /* that is made or altered */
	Oid schema;			   /* in which it is made */
	bool was_stream;
	Query *definition; /* of a continuous query */
	bool is_populated; /* the materialized view that is made for it */
	List *options;
} StreamCommand;

/* Returns the statement that PostgreSQL is to run in its place. */
extern PlannedStmt *stream_before_command(PlannedStmt *planned, StreamCommand *state);
extern void stream_after_command(const Node *command, const StreamCommand *state);

#endif
