/*
 * stream_scan.h
 *	  WeirScan, which reads only the blocks and columns of a stream that a
 *	  query needs.
 */
#ifndef WEIR_STREAM_SCAN_H
#define WEIR_STREAM_SCAN_H

#include "executor/execdesc.h"

extern void stream_scan_install(void);

/* Before the executor starts: parallel workers cannot see rows that this process has buffered. */
extern void stream_scan_prepare_parallel(QueryDesc *query);

#endif
