/*
 * store_cache.h
 *	  What the files that make up a store share, and operators have no use for.
 */
#ifndef WEIR_STORE_CACHE_H
#define WEIR_STORE_CACHE_H

#include "flow/store.h"

/* store_rows.c */
extern TimestampTz store_value_settles(const Store *store, Datum time, bool is_null);

/* Puts the row on that side of its neighbour, or without one at the key's other end */
extern void store_link(KeyRows *key_rows, Row *neighbour, Side side, Row *row);

/* A gap beside the row takes in its place, and with "leaves_gap" that becomes one anyway. */
extern void store_unlink(Store *store, Row *row, bool leaves_gap);

/* Sets ends[BEFORE] and ends[AFTER] to the rows on either side of the place, or to NULL */
extern void store_locate(const KeyRows *key_rows, RowTest test, const void *place, Row **ends);

/* The first row that is not before these values, which are a copy of a row of the key */
extern Row *store_resume(const KeyRows *key_rows, const Datum *values);

/* store_keys.c.  The rows with the same key as these values.  It leaves the store's vectors alone.
 */
extern KeyRows *store_enter_values(Store *store, const Datum *values);

/* store_load.c.  Loads the first rows of each key of a batch that is not open yet. */
extern void store_open_keys(Store *store, KeyRows *const *key_rows_of, Vector *const *keys,
							int count);

/* Loads some of the gap between two rows, at a place in it */
extern void store_load_around(Row *const *ends, RowTest test, const void *place);

/* store_settle.c */
extern void store_prepare_settling(Store *store);
extern void store_enqueue(Store *store, Row *row);
extern void store_dequeue(Store *store, Row *row);

/* Adds changed rows to the schedule, from that one in "changed" on */
extern void store_schedule_rows(Store *store, int first);
extern void store_settle(Store *store, TimestampTz horizon);

#endif
