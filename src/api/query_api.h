/*
 * query_api.h
 *	  What the SQL functions and commands for continuous queries share.
 */
#ifndef WEIR_QUERY_API_H
#define WEIR_QUERY_API_H

#include "nodes/parsenodes.h"

#include "catalog/query.h"

/* query_create.c.  "fields" are the query's options, as its label will have them. */
extern void query_create(Oid result, Query *definition, List *fields, bool is_new);
extern Node *number_text(int64 number); /* for a field */
extern void refuse_retention(void) __attribute__((noreturn));

/* query_links.c.  Checks an anchor's label, and ties the query's relations together. */
extern void query_link(Oid anchor, const char *label);
extern void query_follow_owner(Oid result);
extern void query_forget_positions(Oid anchor);
extern void query_check_view_replacement(const RangeVar *view);

/* query_functions.c.  Checks ownership, and keeps the query from another step until we commit. */
extern const ContinuousQuery *lock_query(Oid result, const char *command);
extern List *query_fields(const ContinuousQuery *query);

/* Takes out of "options" those that are the query's, and returns the rest. */
extern List *query_take_options(Oid result, List *options, List **fields);
extern List *query_set_options(Oid result, List *options);
extern void query_end_restore(const RangeVar *anchor);

/* Has this transaction held up any query? */
extern bool queries_locked(void);

#endif
