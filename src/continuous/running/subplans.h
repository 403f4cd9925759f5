/*
 * subplans.h
 *	  The subplans of a continuous query that another could have too.
 *
 * A subplan is an operator with all below it.  Two with equal signatures give the
 * same rows, and make the same changes to equal stores, if they read the same
 * streams.  A signature numbers columns by their first use, and leaves out how the
 * query is split.
 */
#ifndef WEIR_SUBPLANS_H
#define WEIR_SUBPLANS_H

#include "flow/nodes.h"

typedef struct Subplan
{
	Op *op;
	List *signature;
	uint64 hash;
	int size; /* in operators */
	List *stores;
} Subplan;

extern List *executable_subplans(const Executable *executable);

#endif
