/*
 * spread.h
 *	  Deals out the partitions of a split query so that its workers get equal
 *	  loads, although some keys are far more common than others.
 */
#ifndef WEIR_SPREAD_H
#define WEIR_SPREAD_H

#include "nodes/pg_list.h"

/* The heavy ones among partitions that got so many rows, as QueryPlan.heavy lists them */
extern List *heavy_partitions(const int64 *rows);

/* The share of each partition, or NULL if none is heavy */
extern uint8 *spread_partitions(const List *heavy, int nshares);

#endif
