/*
 * change_logs.h
 *	  Finds the stream that logs a followed table's changes.  See capture/change_log.h.
 *
 * A log is found by its name, which has the table's OID.  pg_upgrade keeps both.
 */
#ifndef WEIR_CHANGE_LOGS_H
#define WEIR_CHANGE_LOGS_H

/* Within the schema "weir" */
extern char *change_log_name(Oid table);

/* InvalidOid if the table has none.  Neither function locks anything. */
extern Oid change_log_of(Oid table);

/* InvalidOid if the relation is no change log.  The table may have been dropped. */
extern Oid change_log_table(Oid relid);

#endif
