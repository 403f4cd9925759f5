/*
 * time_zero.h
 *	  Fills a program's synopses from its tables.
 */
#ifndef WEIR_TIME_ZERO_H
#define WEIR_TIME_ZERO_H

#include "engine/synopses/synopsis.h"

/* Runs time 0.  "tables" are the ScanInputs to read. */
extern void contents_build(Contents *contents, const Program *program, List *tables,
						   Region *region);

#endif
