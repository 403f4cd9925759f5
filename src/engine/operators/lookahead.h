/*
 * lookahead.h
 *	  When parameters come as a batch, a join that is keyed by them probes for
 *	  the next few requests at once, so that their cache misses overlap.
 */
#ifndef WEIR_LOOKAHEAD_H
#define WEIR_LOOKAHEAD_H

#include "engine/operators/probe.h"

typedef struct Lookahead Lookahead;

/* Returns NULL unless each key is a parameter */
extern Lookahead *lookahead_create(Executable *executable, const Prober *prober);

/* Call at each request.  It only warms the cache. */
extern void lookahead_advance(Lookahead *lookahead);

#endif
