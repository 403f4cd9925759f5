/*
 * family.h
 *	  A followed table with its partitions and children, at any depth.
 *
 * Unlike PostgreSQL's own functions, these count a partition that is being detached, and lock
 * nothing.  Temporary children are left out, as no other session sees their rows.
 */
#ifndef WEIR_FAMILY_H
#define WEIR_FAMILY_H

#include "nodes/pg_list.h"
#include "utils/snapshot.h"

/* The table first.  A NULL snapshot stands for the catalogs as they are now. */
extern List *family_members(Oid table, Snapshot snapshot);

/*
 * Locks the members that have rows, and returns them.  Raises ERRCODE_LOCK_NOT_AVAILABLE if the
 * snapshot can no longer see those rows.
 */
extern List *family_lock_members(Oid table, Snapshot snapshot);

/* The change logs of the table and of all those above it */
extern List *family_logs(Oid member);

/* The member's own number for an attribute of the table, or 0 */
extern AttrNumber family_attribute(Oid table, AttrNumber attribute, Oid member);

/* Raises an error unless the changes of this member, or of the table itself, can be captured */
extern void family_check_member(Oid table, Oid member);

#endif
