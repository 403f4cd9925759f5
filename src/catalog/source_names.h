/*
 * source_names.h
 *	  Finds the objects that a function's source names.
 *
 * PostgreSQL records no dependencies for a body that is a string, and only the
 * language's handler could parse it.  So every word that could name an object is
 * taken to, even in a string or a comment.  That covers dynamic SQL and any
 * language, at the price of a rare dependency that is none.
 */
#ifndef WEIR_SOURCE_NAMES_H
#define WEIR_SOURCE_NAMES_H

#include "access/attnum.h"
#include "access/htup.h"
#include "nodes/pg_list.h"

/* OIDs of what users made.  Members of extensions and the row types of tables are left out. */
typedef struct SourceNames
{
	List *functions;
	List *argument_types; /* of those functions */
	List *operators;	  /* only those with a built-in one's name; the others are in "functions" */
	List *types;
	List *views;
	List *configurations; /* of text search, built-in ones too */
	List *dictionaries;
	bool searches_text;
	bool lists_labels;
	bool has_cast;
} SourceNames;

/* "schemas" are the OIDs of those in which a name without a schema is sought. */
extern SourceNames source_names(HeapTuple function, const List *schemas);

extern bool is_users_own(Oid class, Oid object);

/* These go by the name of a built-in function. */
extern bool is_text_search_name(const char *name);
extern bool lists_labels(const char *name);

/* The schemas of a search path that exist, whoever may use them */
extern List *search_path_schemas(const char *search_path, Oid user);

/* A text column of a row of pg_proc, or NULL */
extern char *function_text(HeapTuple function, AttrNumber column);

#endif
