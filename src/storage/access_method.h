/*
 * access_method.h
 *	  The "weir" table access method: heap on disk, with every write noted.
 */
#ifndef WEIR_ACCESS_METHOD_H
#define WEIR_ACCESS_METHOD_H

#include "access/tableam.h"

/* Hears of each change to an attached table, once heap has made it.  See capture/capture.h. */
typedef struct WriteObserver
{
	void (*rows_inserted)(Relation rel, TupleTableSlot **rows, int count);
	void (*row_replaced)(Relation rel, const ItemPointerData *old,
						 TupleTableSlot *new); /* or NULL */
	void (*rows_unknown)(Oid relid);		   /* any may have changed */
} WriteObserver;

extern const WriteObserver *write_observer;

extern const TableAmRoutine *access_method_routine(void);

/* Changes a table's access method in place.  The caller holds AccessExclusiveLock. */
extern void relation_set_access_method(Relation rel, Oid method);

#endif
