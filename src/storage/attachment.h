/*
 * attachment.h
 *	  Which relations are attached tables or streams, as the catalogs have it.
 */
#ifndef WEIR_ATTACHMENT_H
#define WEIR_ATTACHMENT_H

#include "nodes/pg_list.h"

#define STREAM_METHOD "weir_stream"

/* InvalidOid if the extension is not installed in this database */
extern Oid access_method_oid(void);

extern bool relation_is_attached(Oid relid);

/* Does the relation have rows of its own that a loader can read? */
extern bool relation_is_loadable(Oid relid);

/* The OIDs of all relations that use the access method, partitioned ones too */
extern List *attached_relations(void);

/* The general forms, for any access method but heap */
extern bool relation_uses_method(Oid relid, const char *name);
extern List *relations_using_method(const char *name);

/* False for a partitioned table, even if it names the method */
extern bool relation_is_stream(Oid relid);

/* The OIDs of this database's streams, ascending */
extern List *stream_relations(void);

/* InvalidOid if the relation has just been dropped */
extern Oid relation_owner(Oid relid);

#endif
