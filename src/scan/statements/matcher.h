/*
 * matcher.h
 *	  Finds the declaration that an analysed statement matches.
 */
#ifndef WEIR_MATCHER_H
#define WEIR_MATCHER_H

#include "scan/statements/call.h"

/* Returns NULL if none matches.  The Call keeps the query, which must not change. */
extern Call *match_query(Query *query);

/* Why match_query() returned NULL, in words */
extern const char *explain_mismatch(Query *query);

#endif
