/*
 * read_guard.h
 *	  weir.read moves a position past all the rows that it returns, so a query
 *	  that takes only some of them would lose the rest.  It is refused.
 */
#ifndef WEIR_READ_GUARD_H
#define WEIR_READ_GUARD_H

#include "nodes/pathnodes.h"

/* While a call is planned: refuses LIMIT, OFFSET and EXISTS above it */
extern void read_guard_check_plan(PlannerInfo *root);

/* From now on, this process checks that queries take its last row. */
extern void read_guard_watch(Oid function);

#endif
