/*
 * variability.h
 *	  What can make a function give another result for the same arguments.
 *
 * PostgreSQL's volatility is too coarse for a value that is kept.  STABLE stands
 * for the clock, for a setting and for a table alike, and a few IMMUTABLE
 * functions follow a setting.
 */
#ifndef WEIR_VARIABILITY_H
#define WEIR_VARIABILITY_H

/* A set of these bits.  With none, only DDL can change the result: see dependencies.h. */
typedef enum Variability
{
	VARIES_WITH_SETTINGS = 1 << 0, /* only those that a continuous query captures */
	VARIES_WITH_CLOCK = 1 << 1,
	VARIES_WITH_WATERMARK = 1 << 2,
	VARIES_WITH_SERVER = 1 << 3, /* the session, the transaction, the catalogs, other settings */
	VARIES_FREELY = 1 << 4,		 /* it is a user's, and may read tables or any of the above */
	VARIES_UNKNOWN = 1 << 5		 /* the expression has a kind of node that weir does not know */
} Variability;

extern int function_variability(Oid function);

#endif
