/*
 * lower.h
 *	  From the logical algebra to a CQL program.
 *
 * Lowering a node binds each of its columns to the place where the value will
 * be.  Bindings are lazy: a synopsis gains a column only when some expression
 * reads it, and a projection is computed only where it is used.  A node may be
 * lowered more than once, so a binding holds only until it is lowered again.
 */
#ifndef WEIR_LOWER_H
#define WEIR_LOWER_H

#include "plan/lowering/access.h"

/* A synopsis whose columns are still being collected */
typedef struct Draft
{
	SynopsisPlan plan;
	int number;
	Logical *source;
	List *filters;
	List *keys; /* logical expressions */
	List *key_specs;
	List *stored; /* of StoredExpr */
	bool closed;  /* its refill is planned, so it can take no more columns */
} Draft;

/* A synopsis as one join sees it */
typedef struct Probe
{
	Draft *draft;
	int position; /* the column that the join adds */
	int shift;	  /* from the join's table's columns to those of the draft's */
} Probe;

/*
 * Where a logical column's value is.  One field is set at first.  "lowered" then caches the result
 * of lowering either of the others.
 */
typedef struct Binding
{
	Expr *lowered;
	Expr *definition;
	Probe *probe;
} Binding;

typedef struct Lowerer
{
	PlanMode mode;
	Program *program;
	List *drafts;
	bool scan_first; /* at time 0, outside subplans */
	bool correlated; /* in a plan that runs once for each outer row */
	int or_splits;
	List *saved_columns; /* the input of the saved aggregate last lowered */
} Lowerer;

typedef struct Lowered
{
	Physical *plan;
	bool meets_hint;
} Lowered;

/* lower.c.  The program is complete once finish_drafts() has planned its synopses' sources. */
extern Lowerer *lower_program(const PlanMode *mode, Logical *rel, List *outputs, bool at_time_zero);
extern Lowered lower_rel(Lowerer *lowerer, Logical *rel, const Bitmapset *needed,
						 const OrderHint *hint);
extern Lowered lower_branches(Lowerer *lowerer, List *branches, List *outputs, List *columns,
							  const OrderHint *hint);
extern Physical *lower_select(Lowerer *lowerer, Physical *input, List *quals);
extern bool has_native_grouping(const Logical *rel);
extern Subprogram *lower_subprogram(Lowerer *lowerer, Logical *rel, List *outputs, bool scan_first);

/* bindings.c */
extern Expr *lower_expr(Lowerer *lowerer, const void *expr);
extern List *lower_exprs(Lowerer *lowerer, List *exprs);
extern void bind_column(int id, Binding binding);

/* Makes the operator produce the logical column */
extern void bind_output(Lowerer *lowerer, Physical *plan, int id);

/* Between these two, the given columns are scalars, set from the arguments. */
typedef struct Correlation
{
	List *argument_columns;
	List *arguments;
	List *ids;
	List *saved;
	bool scan_first;
	bool correlated;
} Correlation;

extern void begin_correlation(Lowerer *lowerer, Correlation *correlation, const Bitmapset *free);
extern void end_correlation(Lowerer *lowerer, const Correlation *correlation);

/* drafts.c */
extern Probe *probe_make(Lowerer *lowerer, Logical *source, List *filters, List *keys, List *order);
extern int probe_stored_column(const Probe *probe, const StoredExpr *stored);
extern Expr *probe_read(Lowerer *lowerer, const Probe *probe, const StoredExpr *stored);
extern StoredExpr stored_code(Lowerer *lowerer, Expr *expr, const KeySpec *key);
extern void draft_set_order(Draft *draft, List *order);
extern List *draft_outputs(const Draft *draft);
extern void finish_drafts(Lowerer *lowerer);

/* lower_join.c */
extern Lowered lower_join(Lowerer *lowerer, Logical *join, const Bitmapset *needed,
						  const OrderHint *hint);

/* lower_stock.c */
extern Physical *lower_to_stock(Lowerer *lowerer, Logical *rel, const Bitmapset *needed);

#endif
