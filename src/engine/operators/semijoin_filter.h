/*
 * semijoin_filter.h
 *	  A semi-join pushed into the join that gives its rows.
 *
 * When a join only asks whether a code is in one run, the same for the whole
 * request, that run becomes a bitmap.  The join below tests its rows' codes
 * against it as it unpacks them, and never emits those that fail.
 */
#ifndef WEIR_SEMIJOIN_FILTER_H
#define WEIR_SEMIJOIN_FILTER_H

#include "engine/operators/probe.h"

typedef struct SemijoinFilter
{
	Prober prober;
	const StoredColumn *codes; /* of the rows being filtered */

	bool found; /* "set" is this request's */
	Run set;
	int64 tested; /* rows so far */
	Run marked;	  /* the rows whose codes are in the bitmap */
	uint32 *bitmap;
	Code ncodes;
} SemijoinFilter;

/* The join below that can take this one as a semi-join filter, or NULL */
extern const Physical *semijoin_host(const Executable *executable, const JoinPlan *join);

extern SemijoinFilter *semijoin_filter_create(Executable *executable, const JoinPlan *join);

/* Call before filtering the given runs, and set "found" to false for each new request. */
extern void semijoin_filter_prepare(SemijoinFilter *semijoin, const Run *runs, int count);

extern int64 semijoin_filter_count(const SemijoinFilter *semijoin, Run run);

/* Lists the positions that pass.  The run has no rope, and there is room for all of it. */
extern int semijoin_filter_select(const SemijoinFilter *semijoin, Run run, Datum *positions);

#endif
