/*
 * block_scan.h
 *	  WeirScan, which reads only the blocks, columns and rows of a table or a
 *	  stream that a query needs.
 */
#ifndef WEIR_BLOCK_SCAN_H
#define WEIR_BLOCK_SCAN_H

#include "executor/execdesc.h"
#include "nodes/extensible.h"

extern const CustomScanMethods block_scan_methods;

/* Before the executor starts: parallel workers cannot see rows that this process has buffered. */
extern void block_scan_prepare_parallel(QueryDesc *query);

extern bool is_block_scan(const PlanState *state);

/* For a scan that is not shared and has not begun: it will read only the first of its rows. */
extern void block_scan_limit(PlanState *state, double fraction);

#endif
