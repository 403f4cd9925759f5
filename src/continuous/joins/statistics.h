/*
 * statistics.h
 *	  The decisions of a continuous query's plan that go by its tables' statistics.
 *
 * They decide which stores the plan has.  So they are made once, when the query
 * starts, and its label keeps them in the order in which the planner asks.
 * Every later planning recalls them, and estimates nothing.
 */
#ifndef WEIR_JOINS_STATISTICS_H
#define WEIR_JOINS_STATISTICS_H

#include "continuous/planning/stage.h"

/*
 * A number below "nchoices", of which 0 is right for a plan that knows nothing.  Any of them must
 * give a correct plan, since a label can be edited.  Only "decide" may call the estimates below.
 */
extern int decide_once(int nchoices, int (*decide)(const void *), const void *arg);

/* Is one of its items a followed table?  Other joins have no such decisions. */
extern bool joins_followed_table(const Logical *join);

/* Of the rows that pass those of the quals that read nothing else */
extern double expected_rows(const Logical *rel, List *quals);
extern double expected_groups(List *keys, double rows);

/* Of an inner join of two sides, or -1 if the quals give it no key */
extern double expected_join_rows(Bitmapset *const *columns, const double *rows, List *quals);

#endif
