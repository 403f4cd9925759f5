/*
 * declaration.h
 *	  The rows of weir.stored_declaration: what users asked to have accelerated.
 *
 * A declaration holds names, not OIDs, and nothing depends on it.  So it
 * never blocks DDL, it follows a table that is swapped in by renaming, and
 * pg_dump can carry it as plain data.
 */
#ifndef WEIR_DECLARATION_H
#define WEIR_DECLARATION_H

#include "nodes/parsenodes.h"
#include "utils/snapshot.h"

/* The table's columns */
enum
{
	DECLARATION_NAME,
	DECLARATION_OWNER,
	DECLARATION_DECLINED,
	DECLARATION_SEARCH_PATH,
	DECLARATION_TYPES,
	DECLARATION_SQL,
	DECLARATION_PLAN,
	DECLARATION_COLUMNS
};

typedef struct Declaration
{
	char *name;
	Oid owner;
	char *search_path;
	List *type_names; /* of the leading parameters; the rest are inferred */
	char *sql;
	bool is_declined; /* undone, and kept only so that weir.auto_accelerate does not redo it */
	char *plan;		  /* see plan/lowering/choices.h; NULL for the default.  It is no part of the
						 fingerprint. */
} Declaration;

extern Oid declarations_relid(void);
extern bool declarations_installed(void);
extern List *declarations_read(void);
extern List *declarations_read_with_declined(void);
extern List *declarations_read_as_of(Snapshot snapshot); /* the declined ones too */
extern Declaration *declaration_from_values(const Datum *values, const bool *nulls);
extern Declaration *declaration_find(const char *name);
extern void declarations_lock(void);
extern void declaration_store(const Declaration *declaration);
extern void declaration_delete(const char *name);

extern void report_unknown_statement(const char *name) __attribute__((noreturn));

/*
 * The current path as a list of actual schemas, so that "$user" keeps its meaning.  The temporary
 * schema is left out, since it means nothing in another session.
 */
extern char *current_search_path(void);

extern uint64 declaration_fingerprint(const Declaration *declaration);

/* Parses, analyses and rewrites the statement as its owner, locking its tables */
extern Query *declaration_analyze(const Declaration *declaration);

/*
 * An error context callback for SQL that was passed as a value.  It makes an error's position refer
 * to that SQL, and not to the calling statement.
 */
extern void locate_error_in(void *sql);

#endif
