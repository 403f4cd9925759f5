/*
 * access_method.h
 *	  The "weir" table access method: heap on disk, with every write noted.
 */
#ifndef WEIR_ACCESS_METHOD_H
#define WEIR_ACCESS_METHOD_H

#include "access/tableam.h"

extern const TableAmRoutine *access_method_routine(void);

/* The rest is in attachment.c.  InvalidOid if the extension is not installed in this database */
extern Oid access_method_oid(void);

extern bool relation_is_attached(Oid relid);

/* Does the relation have rows of its own that a loader can read? */
extern bool relation_is_loadable(Oid relid);

/* The OIDs of all relations that use the access method, partitioned ones too */
extern List *attached_relations(void);

/* The same two for any method but heap */
extern bool relation_uses_method(Oid relid, const char *name);
extern List *relations_using_method(const char *name);

/* Changes a table's access method in place.  The caller holds AccessExclusiveLock. */
extern void relation_set_access_method(Relation rel, Oid method);

/* InvalidOid if it has just been dropped */
extern Oid relation_owner(Oid relid);

#endif
