/*
 * batch_path.h
 *	  Offers the planner paths for batch nodes, beside its own.
 *
 * A path's cost includes making rows.  A parent that takes batches takes that
 * off again.  Operators cost a stated fraction of cpu_operator_cost for each value.
 */
#ifndef WEIR_BATCH_PATH_H
#define WEIR_BATCH_PATH_H

#include "nodes/extensible.h"
#include "nodes/pathnodes.h"

/* Setting up a node: more than a lookup in an index costs, or a scan of a few pages */
#define BATCH_NODE_COST (5000 * cpu_operator_cost)

/* Moving or computing one value */
#define VECTOR_COST (0.1 * cpu_operator_cost)

/* While false, the planner is offered only the scan that a stream needs. */
extern bool batch_paths_wanted;

extern void batch_paths_install(void);

/* The first of a relation's paths that gives batches and needs no parameter, or NULL */
extern Path *batch_path_among(List *paths);

/* What it costs a batch node to have all the path's rows as batches */
extern Cost batch_input_cost(const Path *path);

extern Cost vector_expression_cost(PlannerInfo *root, void *exprs);

/* Is this query level one in which rows are never rechecked, and are the paths wanted? */
extern bool may_use_batches(const PlannerInfo *root);

/* The caller sets the rows and the costs. */
extern CustomPath *batch_path_make(RelOptInfo *rel, PathTarget *target,
								   const CustomPathMethods *methods, List *inputs);

/* A plan whose scan tuple has the given expressions */
extern CustomScan *batch_plan_make(const CustomPath *path, const CustomScanMethods *methods,
								   List *targets, List *columns, List *children);

/* scan_path.c */
extern const CustomPathMethods scan_path_methods;
extern void offer_scan_paths(PlannerInfo *root, RelOptInfo *rel, Index index, RangeTblEntry *rte);

/* join_node.c */
extern const CustomPathMethods join_path_methods;
extern const CustomScanMethods join_node_methods;
extern void offer_join_paths(PlannerInfo *root, RelOptInfo *joinrel, RelOptInfo *outer,
							 RelOptInfo *inner, JoinType type, JoinPathExtraData *extra);

/* aggregate_node.c */
extern const CustomScanMethods aggregate_node_methods;
extern void offer_aggregate_paths(PlannerInfo *root, RelOptInfo *input, RelOptInfo *grouped,
								  GroupPathExtraData *extra);
extern void offer_distinct_paths(PlannerInfo *root, RelOptInfo *input, RelOptInfo *distinct);

/* top_node.c */
extern const CustomScanMethods top_node_methods;
extern void offer_top_paths(PlannerInfo *root, RelOptInfo *input, RelOptInfo *ordered);

#endif
