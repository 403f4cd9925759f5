/*
 * trial.h
 *	  Finds the rows that fail in the state or in the result, by trying them.
 *
 * A second copy of the query applies the step's rows a range at a time, and keeps
 * each range that succeeds.  So every row is applied a few times at most, however
 * many are bad.  All of it is rolled back in the end.
 *
 * A row can fail only because another has not come yet, as when a divisor is zero
 * for a moment.  So the rows that failed are tried again after all the others.
 */
#ifndef WEIR_TRIAL_H
#define WEIR_TRIAL_H

#include "continuous/errors/search.h"
#include "continuous/running/running.h"

/* Returns a list of BadRow.  It is empty too if the step fails whatever rows it leaves out. */
extern List *try_rows(const Running *running, const ContinuousQuery *query,
					  void (*apply)(Running *running, const ContinuousQuery *query));

#endif
