/*
 * row_security.h
 *	  The privileges and the policies under which a continuous query reads its followed tables.
 *
 * A change log has every row, and a query's owner can read its state and its errors.  So policies
 * are applied straight above the source, before anything is kept or any of the owner's code runs.
 *
 * Which policies apply depends on roles, which can be changed from any database.  So no command is
 * watched.  The query's label has a hash of those that its result goes by, and when the runner
 *finds others it reads the tables again.
 */
#ifndef WEIR_ROW_SECURITY_H
#define WEIR_ROW_SECURITY_H

#include "nodes/parsenodes.h"

/* These take a definition that has been rewritten.  The first changes it in place. */
extern void policies_name_owner(Query *definition, Oid owner);

/* For QueryOptions.policies: 0 if none applies to these tables */
extern int64 policies_hash(const Query *definition, const List *tables);

/*
 * A view can lend its owner's rights, but the state would have the rows that it leaves out.  So
 * this raises an error if the current role reads one of the tables so, and could not read it whole.
 */
extern void check_borrowed_tables(const Query *definition, const List *tables);

/* Refuses translated policies whose outcome could change while their text does not. */
extern void policies_check(const List *quals);

#endif
