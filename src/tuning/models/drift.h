/*
 * drift.h
 *	  How far a source has moved from its baseline, from 0 to 1.
 *
 * Values are compared by the total variation distance of two histograms, one of
 * quantiles and one of hashes, less what chance would give.  Before the tuner has
 * set a baseline, the sample's older half stands for it.
 */
#ifndef WEIR_DRIFT_H
#define WEIR_DRIFT_H

#include "tuning/models/sample.h"

/* Column -1 is the rate. */
extern double column_drift(const Sample *sample, int column);

/* Makes the sample the baseline if it has drifted far.  Returns when it last did, or 0. */
extern TimestampTz source_follow_drift(const Sample *sample);

#endif
