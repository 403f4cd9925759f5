/*
 * with_rows.h
 *	  The changes of a WITH query, which one operator computes and others read.
 *
 * Every operator reads an input to its end before it turns to the next, so the readers
 * take turns at one spool.  Each batch has the query's columns, and then the sign.
 */
#ifndef WEIR_WITH_ROWS_H
#define WEIR_WITH_ROWS_H

#include "engine/rows/spool.h"
#include "flow/nodes.h"

typedef struct WithRows
{
	Executable *executable;
	const Physical *owner; /* the node that computes them */
	Spool *spool;
	const Op *reader;  /* whose turn it is, or NULL */
	bool is_repeating; /* of a recursion: its recursive term has already run in this step */
} WithRows;

/* The owner calls this before it makes the operators that read. */
extern WithRows *with_rows_create(Executable *executable, const Physical *owner);
extern WithRows *with_rows_find(const Executable *executable, const Physical *owner);

extern void with_rows_put(WithRows *rows, Vector *const *vectors, int nvectors, int count);

/* Puts the next batch in the reader's vectors.  After the last it returns 0, and ends the turn. */
extern int with_rows_get(WithRows *rows, const Op *reader);
extern void with_rows_clear(WithRows *rows);

#endif
