/*
 * time_limit.h
 *	  Cancels users' code that has run for too long.
 *
 * The code can trap the cancel, so it is sent again and again.  A worker whose code keeps trapping
 * it exits, since an exit cannot be trapped.  Limits nest, and the inner one is stopped first.
 */
#ifndef WEIR_TIME_LIMIT_H
#define WEIR_TIME_LIMIT_H

#include "datatype/timestamp.h"

typedef struct TimeLimit
{
	TimestampTz deadline;

	/* Optional.  A signal handler polls it, and the work is cancelled early if it returns true. */
	bool (*must_end)(void);

	bool is_running;
	int cancels;
	volatile struct TimeLimit *outer;
} TimeLimit;

/* The limit must be stopped after an error too. */
extern void time_limit_start(volatile TimeLimit *limit, TimestampTz deadline,
							 bool (*must_end)(void));

/* Returns whether it cancelled the work.  None of its cancels stays pending. */
extern bool time_limit_stop(volatile TimeLimit *limit);

/* Is the worker exiting because of this limit? */
extern bool time_limit_ends_worker(const volatile TimeLimit *limit);

/* Callers turn the cancel into an error of this kind. */
static inline bool
is_overrun(const ErrorData *error)
{
	return error != NULL && error->sqlerrcode == ERRCODE_INSUFFICIENT_RESOURCES;
}

#endif
