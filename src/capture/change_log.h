/*
 * change_log.h
 *	  The hidden stream of a table's changes, through which continuous queries follow it.
 *
 * A table that queries name has one log, whatever their number: weir.changes_<OID>.  It takes the
 * changes of the table's whole family, that is of the table and of all its partitions and children.
 * While the log exists, every member of the family that has rows is attached and permanent.  The
 * access method appends to the log in the writer's transaction (capture.h), so a change commits and
 * rolls back with its row, and ticks give it a moment as they do any stream's row.
 *
 * The log's first column is a ChangeKind.  The others are called "a" and an attribute number of the
 * table, and are only those that some query reads.  So renaming a column, and adding, dropping or
 * retyping one that is not read, are of no concern to it.  Nor is a rewrite, which changes no row.
 *
 * A log holds only what queries have yet to read, and at most its weir.max_size.  A query that
 * cannot go on from the log reads the table instead, which is called a fill.  That is so at its
 * first step, after a reset, after a restore, and when rows that it had not read were dropped.  See
 * continuous/running/fill.h.  Whoever changes a table in a way that the access method does not see
 * need only call capture_reset() in the same transaction.
 *
 * A log belongs to the bootstrap superuser, and only superusers may read it.  It is a member of the
 * extension, so pg_dump leaves it out and pg_upgrade keeps it.  It depends on nothing else, not
 * even on its columns' types.  api/queries/query_tables.c makes logs and adds columns to them; the
 * sealer drops the logs that no query reads any longer, and drops such columns or marks them spare.
 */
#ifndef WEIR_CHANGE_LOG_H
#define WEIR_CHANGE_LOG_H

#include "catalog/query.h"
#include "stream/reader.h"

#define CHANGE_KIND_COLUMN 1

/* A row that goes has the negative of the kind with which it came. */
typedef enum ChangeKind
{
	CHANGE_NONE,	  /* a query begins here; it makes sure of a tick after that */
	CHANGE_OWN_ROW,	  /* of the table itself */
	CHANGE_CHILD_ROW, /* of a partition or a child, which ONLY leaves out */
	CHANGE_RESET	  /* any rows may have changed */
} ChangeKind;

/* 1 or -1, or 0 if the change is no row that the reader takes */
static inline int
change_sign(int kind, bool takes_children)
{
	if (abs(kind) != CHANGE_OWN_ROW && (abs(kind) != CHANGE_CHILD_ROW || !takes_children))
		return 0;
	return kind > 0 ? 1 : -1;
}

extern char *change_column_name(AttrNumber attribute);

/* The table's attribute that a column of its log holds, or 0 */
extern AttrNumber change_column_attribute(Form_pg_attribute column);

/* The log's column for an attribute of the table, or 0 unless it has one of the right type */
extern AttrNumber change_log_column(Relation log, Oid table, AttrNumber attribute);

/* Those that the table's policies read.  They are logged too, as a policy can come to apply at any
 * time. */
extern Bitmapset *change_log_policy_attributes(Oid table);

/* Gives the attribute a spare column of that type, which has had nulls, if the log has one. */
extern bool change_log_reuse_column(Oid log, AttrNumber attribute, Oid type);

/* Appends a change that has no row */
extern void change_log_append(Oid log, ChangeKind kind);

/* The offset after the last reset from "from" on, sealed or not; 0 if there is none */
extern int64 change_log_last_reset(StreamReader *reader, int64 from, int64 end);

/* The continuous query with the lowest anchor that reads the log, or NULL */
extern const ContinuousQuery *change_log_reader(Oid log);

/* Both wait for the log's lock.  The second keeps whatever a query turns out to read by then. */
extern void change_log_drop(Oid log);
extern void change_log_trim(Oid log);

#endif
