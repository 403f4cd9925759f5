/*
 * decide.h
 *	  Acts on a search's verdict, and keeps a record of it.
 */
#ifndef WEIR_DECIDE_H
#define WEIR_DECIDE_H

#include "shmem/decisions.h"
#include "tuning/simulation/search.h"

/* Migrates, if the verdict says so */
extern void decision_apply(const Subject *subject, Verdict verdict);

/* "error" is NULL, or what prevented the search or the migration.  Returns its DecisionRows. */
extern List *decision_record(const Subject *subject, Cause cause, Verdict verdict,
							 const ErrorData *error);

#endif
