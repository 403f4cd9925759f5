/*
 * named_rows.h
 *	  Keeps the field names of a row through the text of a definition.
 *
 * The parser turns the whole row of a USING alias into a row constructor with
 * the columns' names, which is printed as ROW(...) and so loses them.  A query's
 * view therefore has (SELECT r FROM (SELECT a AS name, ...) r) in its place.
 */
#ifndef WEIR_NAMED_ROWS_H
#define WEIR_NAMED_ROWS_H

#include "nodes/parsenodes.h"

/* Each returns a copy of the query.  The second undoes the first. */
extern Query *named_rows_to_subqueries(Query *query);
extern Query *named_rows_from_subqueries(Query *query);

#endif
