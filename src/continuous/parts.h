/*
 * parts.h
 *	  The parts of a continuous query that another could have too.
 *
 * A part is an operator with all below it.  Two with equal signatures give the
 * same rows, and make the same changes to equal stores, if they read the same
 * streams.  A signature numbers columns by their first use, and leaves out how
 * the query is split.
 */
#ifndef WEIR_PARTS_H
#define WEIR_PARTS_H

#include "flow/nodes.h"

typedef struct Part
{
	Op *op;
	List *signature;
	uint64 hash;
	int size; /* in operators */
	List *stores;
	List *derived;
} Part;

extern List *executable_parts(const Executable *executable);

#endif
