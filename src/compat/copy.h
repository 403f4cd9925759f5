/*
 * copy.h
 *	  What differs between versions in and around COPY FROM.
 */
#ifndef WEIR_COMPAT_COPY_H
#define WEIR_COMPAT_COPY_H

#include "commands/copy.h"
#include "utils/memutils.h"

#include "compat/compat.h"

/* From libpq/libpq.h, which needs Kerberos and OpenSSL headers that server packages leave out */
#define PQ_LARGE_MESSAGE_LIMIT (MaxAllocSize - 1)
extern void pq_startmsgread(void);
extern void pq_endmsgread(void);
extern int pq_peekbyte(void);
extern int pq_getbyte(void);
extern int pq_getmessage(StringInfo s, int maxlen);

/* Makes the entry need the privilege to insert into those columns */
extern void require_insert_privilege(ParseNamespaceItem *target, Bitmapset *columns);

extern void copy_init_range_table(EState *estate, CopyFromState state);

/* The default of attribute defmap[number] */
extern ExprState *copy_default_expression(CopyFromState state, int number);

/* The abbreviation must be in lower case. */
extern bool zone_abbreviation_is_utc(const char *abbreviation);

#endif
