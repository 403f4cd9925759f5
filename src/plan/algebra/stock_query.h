/*
 * stock_query.h
 *	  A logical node as a small Query of its own.  It reads its inputs as named
 *	  tuplestores, and takes all other values as parameters.
 */
#ifndef WEIR_STOCK_QUERY_H
#define WEIR_STOCK_QUERY_H

#include "plan/algebra/algebra.h"

typedef struct StockQuery
{
	Query *query;
	Bitmapset *input_columns;
	List *inputs;	 /* logical Vars, in the tuplestore's order */
	List *arguments; /* logical Vars, in the parameters' order */
} StockQuery;

extern Query *make_select(void);
extern TargetEntry *add_target(Query *query, Node *expr, bool junk);
extern RangeTblRef *add_range_entry(Query *query, RangeTblEntry *rte);

/* Makes an input, whose columns are like "values", the query's FROM clause */
extern void read_tuplestore(Query *query, int number, List *values, double rows);

/* The Var's place in the list, from 1.  Adds it if it is not there. */
extern int place_in(List **vars, Var *var);

extern void make_generator(StockQuery *stock, const Logical *rel);
extern void make_set_operation(StockQuery *stock, const Logical *rel);

/* An aggregate or a window.  Returns the columns that the query gives. */
extern List *make_grouping(StockQuery *stock, const Logical *rel, const Bitmapset *needed);

#endif
