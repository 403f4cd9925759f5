/*
 * block_filter.h
 *	  Tests a scan's conditions on a block's encoded values, before any row is read.
 *
 * It takes only conditions on one column that no value can make fail.  So it may
 * run them in any order, before row security's, and on values of no visible row.
 */
#ifndef WEIR_BLOCK_FILTER_H
#define WEIR_BLOCK_FILTER_H

#include "scan/analytics/batch_node.h"
#include "scan/analytics/block_source.h"

typedef struct BlockFilter BlockFilter;

/* Takes what it can of the ColumnConditions, and sets node->quals to the rest. */
extern BlockFilter *block_filter_create(BatchNode *node, List *conditions);
extern void block_filter_add_keys(BlockFilter *filter, AttrNumber column, const JoinTable *table);
extern int block_filter_count_keys(const BlockFilter *filter);

/* Evaluates what columns are compared with.  Call again when parameters change. */
extern void block_filter_bind(BlockFilter *filter, ExprContext *context);

/* From its headings: might the block have a row that the joins above want? */
extern bool block_filter_admits(const BlockFilter *filter, BlockSource *source);

/* Clears bits of the source's mask, and returns how many are left. */
extern int block_filter_apply(BlockFilter *filter, BlockSource *source, int rows);

#endif
