/*
 * access_method.h
 *	  The "weir" table access method: heap on disk, with every write noted.
 */
#ifndef WEIR_ACCESS_METHOD_H
#define WEIR_ACCESS_METHOD_H

#include "access/tableam.h"

extern const TableAmRoutine *access_method_routine(void);

/* Changes a table's access method in place.  The caller holds AccessExclusiveLock. */
extern void relation_set_access_method(Relation rel, Oid method);

#endif
