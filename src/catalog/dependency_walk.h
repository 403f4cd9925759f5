/*
 * dependency_walk.h
 *	  What the walk over a tree shares with dependencies.c, which follows the objects
 *	  that it finds.
 */
#ifndef WEIR_DEPENDENCY_WALK_H
#define WEIR_DEPENDENCY_WALK_H

#include "utils/hsearch.h"

#include "catalog/fingerprint.h"
#include "catalog/variability.h"

typedef struct Walk
{
	int variability;
	int sought;		   /* the bits of Variability to look for */
	const char *cause; /* the first that was found */

	/* The rest is for finding dependencies, which is not done while "known" is NULL. */
	HTAB *known; /* of Dependency, by kind and OID */
	List *found; /* the same, in order */
	bool follows_calls;
	bool lets_stable_change;
	bool writes_records; /* as text, and an anonymous record can hold any of the types */
	Oid view;			 /* the definition, whose stored query names itself before PostgreSQL 16 */
	Oid owner;
	List *schemas;

	/* Of the functions' sources */
	bool has_source;
	bool has_cast;
	bool lists_labels;
	List *operators; /* users' own that have a built-in one's name */
} Walk;

extern Dependency *depend_on(Walk *walk, DependencyKind kind, Oid oid);
extern void depend_by_name(Walk *walk, DependencyKind kind, Oid oid);
extern void depend_on_each(Walk *walk, DependencyKind kind, const List *oids);
extern void depend_on_text(Walk *walk, Oid type);
extern void depend_on_mappings(Walk *walk, Oid configuration);
extern List *component_types(Oid oid);
extern bool walk_node(Node *node, void *context);

/* What sorting or grouping by a user's operator calls.  NIL for a built-in one. */
extern List *operator_functions(Oid operator);

#endif
