/*
 * capture.h
 *	  Appends a followed table's changes to its logs, as the access method makes them.
 */
#ifndef WEIR_CAPTURE_H
#define WEIR_CAPTURE_H

extern void capture_init(void);

/*
 * Has the queries that follow the table, or one above it, read it again if this transaction
 * commits.  It does nothing if there are none.
 */
extern void capture_reset(Oid relid);

#endif
