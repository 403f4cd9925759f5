/*
 * change_paths.h
 *	  How a table's changed row leads to the parts of a result that it may alter.
 *
 * A change path is an inner join of tables alone, starting at the changed one.  It
 * leaves out whatever could only narrow the result, so it may reach too many
 * parts but never too few, provided that a row that went is joined to the other
 * tables as they were, and a row that came to them as they are.
 */
#ifndef WEIR_CHANGE_PATHS_H
#define WEIR_CHANGE_PATHS_H

#include "plan/algebra/algebra.h"
#include "plan/lowering/mode.h"

/* A table of at most so many rows may be read whole for each change. */
#define FEW_ROWS 1000.0

typedef struct ChangePath
{
	Logical *join; /* its "scanned" is the changed table */
	List *keys;
} ChangePath;

/*
 * Lists a change path for each table that the node, or "exprs" over its rows, reads.
 * "key_quals" select one part, each as "key = value".  Returns false if some
 * table does not lead to the keys.
 */
extern bool find_change_paths(Logical *rel, List *exprs, List *key_quals, List **paths);

/* Does a changed row join to few others, rather than to a whole table? */
extern bool change_paths_are_narrow(const PlanMode *mode, List *paths);

#endif
