/*
 * screen.h
 *	  Finds the rows that fail before they reach any state.
 *
 * Such a row fails whatever other rows there are, and finding it needs neither
 * the state nor the result.  Most bad rows are of this kind.
 */
#ifndef WEIR_SCREEN_H
#define WEIR_SCREEN_H

#include "continuous/errors/search.h"
#include "continuous/running/running.h"

/* The largest subplans that keep no rows, as a list of Physical */
extern List *stateless_subplans(const QueryPlan *plan);

/* The step's rows that fail in one of those, or in the arguments of aggregates just above it */
extern List *screen_rows(const Running *running, const ContinuousQuery *query,
						 const Physical *subplan);

#endif
