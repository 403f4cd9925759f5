/*
 * fingerprint.h
 *	  An object that a kept value depends on, with a hash of its definition.
 */
#ifndef WEIR_FINGERPRINT_H
#define WEIR_FINGERPRINT_H

#include "nodes/parsenodes.h"

typedef enum DependencyKind
{
	DEPENDS_ON_FUNCTION,   /* or aggregate */
	DEPENDS_ON_TYPE,	   /* how its values are laid out, compared and hashed */
	DEPENDS_ON_TYPE_TEXT,  /* how they are written as text or as JSON */
	DEPENDS_ON_TYPE_INPUT, /* which texts are values of it: all of an enum's labels */
	DEPENDS_ON_DOMAIN,	   /* its constraints */
	DEPENDS_ON_LABEL,	   /* one of an enum's, so that adding another changes nothing */
	DEPENDS_ON_VIEW,	   /* its query */
	DEPENDS_ON_RULE, /* the same as stored, which is cheap to hash but changes with any replacement
					  */
	DEPENDS_ON_CHILDREN,	  /* which tables inherit from a relation */
	DEPENDS_ON_CONFIGURATION, /* of text search */
	DEPENDS_ON_DICTIONARY
} DependencyKind;

/* It has no pointer, so it can be copied to shared memory. */
typedef struct Dependency
{
	DependencyKind kind;
	Oid oid;
	uint64 fingerprint;
	int ncolumns;		 /* of a view; plain columns that are appended later do not count */
	bool is_by_name;	 /* a function's source names it, so a new namesake could take its place */
	bool is_own_version; /* the current transaction wrote the catalog rows that were read */
} Dependency;

extern void dependency_take_fingerprint(Dependency *dependency);
extern bool dependency_holds(const Dependency *dependency);

/* As in: function fee(integer) */
extern char *dependency_describe(const Dependency *dependency);

/* The query that is stored for a view or a materialized view, or NULL */
extern Query *stored_view_query(Oid view);

#endif
