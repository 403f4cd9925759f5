/*
 * feed.h
 *	  The WeirFeed custom scan.  It sits on the outer side of the nested loop
 *	  that runs a lateral WeirStatement, and reads ahead, so that the statement
 *	  gets its parameters as a batch and not one row at a time.
 */
#ifndef WEIR_FEED_H
#define WEIR_FEED_H

#include "nodes/execnodes.h"

typedef struct Feed
{
	CustomScanState state;
	List *loop_parameters; /* the NestLoopParams that our rows set */
	MemoryContext context; /* of the batch */
	uint64 serial;		   /* of the batch */
	NullableDatum *values;
	int nrows;
	int current; /* the row that the loop is on */

	bool exhausted;
} Feed;

extern void feed_register(void);

/* Puts a feed under a nested loop whose inner side is a lateral WeirStatement */
extern void planned_add_feed(PlannedStmt *planned, NestLoop *loop);

/* The feed of the given statement scan, or NULL */
extern Feed *feed_of(const CustomScanState *scan);

/* Sets the loop's parameters as if it were on the given row of the batch */
extern void feed_set_parameters(const Feed *feed, int row);

#endif
