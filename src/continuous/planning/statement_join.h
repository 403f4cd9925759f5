/*
 * statement_join.h
 *	  A join to one table by equal keys, through a synopsis if it has one.
 *
 * While the table is attached, the query declares the statement that finds a
 * key's rows.  A step that memory cannot answer runs the stock join instead,
 * which is the operator's input.
 */
#ifndef WEIR_STATEMENT_JOIN_H
#define WEIR_STATEMENT_JOIN_H

#include "flow/nodes.h"

extern Op *statement_join_create(Executable *executable, const Physical *plan,
								 const Bitmapset *needed);

/* lookup_statement.c.  Declares or withdraws it.  Returns its tree, or NULL if it can have none. */
extern Query *statement_join_declare(const StatementJoinPlan *plan, const Executable *executable,
									 int number);

#endif
