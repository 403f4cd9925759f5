/*
 * row_type_lock.h
 *	  NULL::stream locks nothing, so ALTER TABLE could change the row type between
 *	  the start of a query and its call of weir.read or weir.slice.  Nor does it put
 *	  the stream in the range table, which is where an auditor looks for reads.
 */
#ifndef WEIR_ROW_TYPE_LOCK_H
#define WEIR_ROW_TYPE_LOCK_H

#include "nodes/plannodes.h"
#include "nodes/supportnodes.h"

/* While a call is planned: locks the table whose rows it returns, now and at each execution */
extern void row_type_lock(const SupportRequestRows *call);

/* While the planner hook runs: where the OIDs of those tables are collected.  Else NULL. */
extern List **called_streams;

/* Makes the plan say that it reads all their columns */
extern void planned_add_stream_reads(PlannedStmt *planned, const List *relids);

#endif
