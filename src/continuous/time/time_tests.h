/*
 * time_tests.h
 *	  Recognises the conditions that a temporal filter can apply.
 */
#ifndef WEIR_TIME_TESTS_H
#define WEIR_TIME_TESTS_H

#include "nodes/primnodes.h"

/* Compares a row's time with a bound that moves.  Both are timestamps of one type. */
typedef struct TimeTest
{
	Expr *time;
	Expr *bound;
	bool expires; /* it holds until the bound reaches the time; else from then on */
	bool is_strict;
} TimeTest;

/* The tests that together mean the same as the condition, or NIL */
extern List *as_time_tests(Expr *qual);

/* Can it be computed for any row, short of an overflow, and so also where a CASE would skip it? */
extern bool time_test_is_total(const TimeTest *test);

#endif
