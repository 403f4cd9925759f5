/*
 * storage_functions.h
 *	  Finds calls that can see how a value is stored, and not only what it is.
 *
 * Blocks hold values detoasted, so pg_column_size, pg_column_compression and
 * pg_column_toast_chunk_id give another answer there than on the heap.  So does
 * a user's function that calls one, as far as its source shows that.
 */
#ifndef WEIR_STORAGE_FUNCTIONS_H
#define WEIR_STORAGE_FUNCTIONS_H

#include "nodes/nodes.h"

/* The function that this one node calls, if it is such a function; else InvalidOid */
extern Oid storage_function_called(Node *node);

/* Anywhere in an expression or a query, at any level */
extern bool contains_storage_function(Node *node);

#endif
