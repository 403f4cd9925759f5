/*
 * truncation.h
 *	  Carries a stream's offsets, watermark and positions across TRUNCATE, which
 *	  empties the directory too.  It is then as if every row had expired.
 *
 * Expiry waits for continuous queries, and TRUNCATE cannot.  So the blocks that
 * a query has yet to read are copied to the new file, where only queries see them.
 */
#ifndef WEIR_TRUNCATION_H
#define WEIR_TRUNCATION_H

#include "utils/relcache.h"

extern void truncation_init(void);

/* Before the directory is emptied */
extern void truncation_begin(Relation rel);

/* After the command.  If nobody calls it, it runs just before commit. */
extern void truncation_finish(void);

#endif
