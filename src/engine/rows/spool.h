/*
 * spool.h
 *	  Messages that wait within a step of a continuous query: in memory while they
 *	  fit, and the later ones in a temporary file.
 *
 * They are read in the order in which they were put, any number of times, and
 * more may be put meanwhile.  A spool must be cleared before its step commits.
 */
#ifndef WEIR_SPOOL_H
#define WEIR_SPOOL_H

typedef struct Spool Spool;

/* It lives in the current memory context. */
extern Spool *spool_create(void);

/* The message stays in memory if all that are there then take no more than "limit" bytes. */
extern void spool_put(Spool *spool, const void *data, Size size, Size limit);

/* The next message, aligned and valid until the next call, or NULL at the end */
extern const char *spool_get(Spool *spool);
extern void spool_rewind(Spool *spool);
extern void spool_clear(Spool *spool);

#endif
