/*
 * result_guards.h
 *	  What a continuous query needs of the commands that are run on its result.
 */
#ifndef WEIR_RESULT_GUARDS_H
#define WEIR_RESULT_GUARDS_H

#include "nodes/parsenodes.h"
#include "utils/relcache.h"

/* Before the command runs.  These raise an error if a query could not follow it. */
extern void result_check_write(Relation rel);
extern void result_check_parents(const List *parents); /* of RangeVar */
extern void result_check_alteration(const AlterTableStmt *command);

/*
 * Before its rows are deleted in a restricted operation, in which PostgreSQL refuses to defer a
 * trigger.  Leaves the transaction's other constraints as they are.
 */
extern void result_set_constraints_immediate(Oid result);

#endif
