/*
 * families.h
 *	  The tables whose rows a statement reads.
 */
#ifndef WEIR_FAMILIES_H
#define WEIR_FAMILIES_H

#include "nodes/pg_list.h"

/* A table that the statement names, and those that hold its rows */
typedef struct Family
{
	Oid relid;
	bool inherit;
	int nleaves;
	const Oid *leaves;
} Family;

/*
 * Returns the families of the statement just translated, and sets *leaves to
 * all their leaves, each once.  Raises an error unless all are tables that
 * weir can hold and that "owner" owns.
 */
extern List *statement_families(Oid owner, List **leaves);

#endif
