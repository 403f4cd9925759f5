/*
 * dumped_rows.h
 *	  Tells whether a restored stream has the rows that its dump had.
 *
 * A restored position counts rows of the dump, which can be left out, be yet to
 * come, or land behind other rows.  Counting them is not enough, since new rows
 * could make up the number.  So a position comes with a checksum of the last.
 */
#ifndef WEIR_DUMPED_ROWS_H
#define WEIR_DUMPED_ROWS_H

#include "stream/consumer.h"
#include "stream/reader.h"

/* Of the last row before the offset, or POSITION_UNKNOWN.  Both functions move the reader. */
extern int64 checksum_before(StreamReader *reader, int64 offset);

/* Does the stream begin with the rows that were dumped with this position? */
extern bool has_dumped_rows(StreamReader *reader, const Position *position);

#endif
