/*
 * outlet.h
 *	  Turns a step's rows into blocks of a result stream.  The runner writes its own,
 *	  and those that its assistants encode and send.
 */
#ifndef WEIR_OUTLET_H
#define WEIR_OUTLET_H

#include "engine/executable.h"
#include "stream/format/builder.h"

typedef struct Outlet
{
	Relation rel;
	const Executable *executable;
	Builder *builder; /* the caller adds rows to it, and flushes when it is full */
	int64 rows;		  /* flushed */
} Outlet;

extern Outlet outlet_begin(Relation rel, const Executable *executable);
extern void outlet_flush(Outlet *outlet);

/* Returns how many rows went out, the assistants' included */
extern int64 outlet_end(Outlet *outlet);

#endif
