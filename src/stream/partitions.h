/*
 * partitions.h
 *	  A partitioned stream: a partitioned table whose partitions are streams.
 *
 * Each partition has its own offsets, options and positions.  The whole has an
 * event time if they all name the same column, and its watermark is the latest
 * of theirs, as if their rows had gone into one stream.
 */
#ifndef WEIR_PARTITIONS_H
#define WEIR_PARTITIONS_H

#include "nodes/pg_list.h"
#include "utils/relcache.h"

/* Is it partitioned, with a stream among its partitions?  It takes no lock. */
extern bool relation_is_partitioned_stream(Oid relid);

/* The partitions that hold rows, at any depth, in the order of their bounds.  It locks them. */
extern List *leaf_partitions(Oid relid);

/* Of a stream or of a partitioned one, by the relation's own numbering.  0 if it has none. */
extern AttrNumber relation_event_time(Relation rel);

#endif
