/*
 * skipping.h
 *	  Tells from a block's headings that none of its rows can pass a scan's
 *	  conditions.
 */
#ifndef WEIR_SKIPPING_H
#define WEIR_SKIPPING_H

#include "nodes/execnodes.h"

#include "scan/analytics/block_source.h"

typedef struct BlockTest BlockTest;

/* Takes ColumnConditions.  NULL if none is of a kind that could skip a block */
extern BlockTest *block_test_create(List *conditions, PlanState *scan);

/* Evaluates what columns are compared with.  Call again when parameters change. */
extern void block_test_bind(BlockTest *test, ExprContext *context);
extern bool block_may_pass(const BlockTest *test, BlockSource *source);

#endif
