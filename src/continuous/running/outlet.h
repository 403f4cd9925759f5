/*
 * outlet.h
 *	  Turns a step's rows into blocks of a stream.  The runner writes its own,
 *	  and those that its assistants encode and send.
 */
#ifndef WEIR_OUTLET_H
#define WEIR_OUTLET_H

#include "engine/executable.h"
#include "shmem/crew.h"
#include "stream/format/builder.h"

typedef struct Outlet
{
	Relation rel;
	const Executable *executable;
	ReplyKind kind;
	Builder *builder; /* the caller adds rows to it, and flushes when it is full */
	int64 rows;		  /* flushed */
	List **copies;	  /* if not NULL, gets a copy of each block, for outlet_repeat() */
} Outlet;

extern Outlet outlet_begin(Relation rel, const Executable *executable, ReplyKind kind);
extern void outlet_flush(Outlet *outlet);

extern void outlet_repeat(Outlet *outlet, const List *copies);

/* Returns how many rows went out, the assistants' included */
extern int64 outlet_end(Outlet *outlet);

#endif
