/*
 * bad_rows.h
 *	  Finds the rows of a step that raise errors, for weir.on_error = 'skip'.
 *
 * The search is part of the step, and comes before its operators run.  It uses
 * operators of its own, in subtransactions that are rolled back.  So the step
 * still commits whole transactions, less the bad rows, and keeps its loaded
 * state however many there are.
 *
 * Only a stream's rows are rejected.  Leaving out one of another query's changes
 * would make a later change take back a row that never came.
 */
#ifndef WEIR_BAD_ROWS_H
#define WEIR_BAD_ROWS_H

#include "continuous/running/running.h"

/* Runs the operators over the rows that their inputs name, and writes the result and the state */
typedef void (*ApplyRows)(Running *running, const ContinuousQuery *query);

/* Rejects the bad rows that "running->search" can find, among those that are not late */
extern void bad_rows_reject(Running *running, const ContinuousQuery *query, Relation rejects,
							ApplyRows apply);

#endif
