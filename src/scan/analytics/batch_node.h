/*
 * batch_node.h
 *	  Operators as nodes of a stock plan.
 *
 * A node's operator gives the columns of its scan tuple, each numbered as its
 * attribute.  To a stock parent the node gives rows, tested and projected by the
 * stock executor.  To a parent of this kind it hands whole batches: it leaves one
 * with the parent's input and returns a token in place of a row.  So batches pass
 * through an Append, pruned or parallel, and any other node can be an input too.
 */
#ifndef WEIR_BATCH_NODE_H
#define WEIR_BATCH_NODE_H

#include "nodes/extensible.h"

#include "engine/operators/op.h"
#include "engine/rows/join_table.h"

typedef struct BatchNode BatchNode;
typedef struct BatchInput BatchInput;

struct BatchNode
{
	CustomScanState base;
	Executable *executable;
	Op *op;
	List *quals; /* those that the operator does not test itself */

	/*
	 * Optional.  For a node that gives rows without an operator: makes the one that batches need.
	 */
	void (*prepare_batches)(BatchNode *self, const Bitmapset *needed);

	/*
	 * Optional.  Takes a semi-join filter: while the join's table is ready, the node may drop rows
	 * whose value in the column is not among its keys.
	 */
	void (*accept_keys)(BatchNode *self, AttrNumber column, const JoinTable *table);

	/* Optional.  Releases what freeing the node's memory would not, such as files and scans. */
	void (*release)(BatchNode *self);

	/* For rows */
	int count;
	int next;

	/* For batches */
	BatchInput *consumer;
	List *appends; /* the Append nodes between this one and its consumer */
	Evaluator *qual;
	Evaluator **outputs;
	TupleTableSlot *token;
};

extern void *batch_node_make(Size size, const CustomExecMethods *methods);

/* Starts the children, and makes an executable whose columns are the scan tuple's. */
extern void batch_node_begin(BatchNode *node, int flags);

/* Instantiates the plan, for the columns that the node's targets and quals read */
extern void batch_node_compile(BatchNode *node, const Physical *plan);

extern TupleTableSlot *batch_node_run(CustomScanState *state);
extern void batch_node_rescan(CustomScanState *state);
extern void batch_node_end(CustomScanState *state);

/* The two halves of a rescan.  The first returns true if the child's parameters have changed. */
extern bool batch_node_pass_changes(BatchNode *node, int child);
extern void batch_node_rescan_child(BatchNode *node, int child);

/* Returns false if the plan state is no batch node, or can give only rows. */
extern bool batch_node_connect(PlanState *state, BatchInput *consumer, List *appends);

/* A Var for each of these attributes of the scan tuple */
extern List *batch_node_columns(const BatchNode *node, List *attributes);

extern void batch_node_explain(BatchNode *node, const char *label, List *exprs, List *ancestors,
							   ExplainState *explain);

/* May it be evaluated for a batch at once? */
extern bool is_vectorizable(const void *expr);

/* The column that the expression is, perhaps relabelled; else 0 */
extern AttrNumber plain_column(const void *expr);

/* batch_input.c.  Reads a child's targets as the columns from "first" on. */
extern Physical *batch_input_plan(BatchNode *node, int child, int first);
extern void batch_input_deliver(BatchInput *input, Evaluator *const *outputs, int count);

/* For an operator made from that plan */
extern void batch_input_push_keys(Op *op, int column, const JoinTable *table);

#endif
