/*
 * inplace.h
 *	  Changes to pg_class that are made in place, as VACUUM makes its own.
 */
#ifndef WEIR_COMPAT_INPLACE_H
#define WEIR_COMPAT_INPLACE_H

/*
 * Records that the relation's pages hold no transaction ids, by clearing
 * relfrozenxid and relminmxid.  It needs no transaction id of its own, so it
 * works while the server refuses to assign any.
 */
extern void relation_clear_frozen_xids(Oid relid);

#endif
