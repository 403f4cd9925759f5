/*
 * refill.h
 *	  Reads the client's next message into stock COPY's empty buffer.
 *
 * Many clients send a message for each row.  If only NextCopyFrom() filled the
 * buffer, it would parse every one of them.
 */
#ifndef WEIR_COPY_REFILL_H
#define WEIR_COPY_REFILL_H

#include "commands/copy.h"

/* Is the next byte of input the first of a message, and in need of no transcoding? */
extern bool copy_is_between_messages(CopyFromState stock);

/* Waits for that message, and leaves it unread unless it is data. */
extern void copy_refill(CopyFromState stock);

#endif
