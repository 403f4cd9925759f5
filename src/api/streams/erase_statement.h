/*
 * erase_statement.h
 *	  The statement that weir.erase runs.
 */
#ifndef WEIR_ERASE_STATEMENT_H
#define WEIR_ERASE_STATEMENT_H

#include "nodes/nodes.h"
#include "utils/relcache.h"

/* Returns the number of rows erased.  The condition's Vars are of range table entry 1. */
extern int64 run_erase_statement(Relation stream, Node *condition, const char *condition_text);

#endif
