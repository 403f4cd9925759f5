/*
 * physical.h
 *	  The nodes of physical plans, which statements, scans and continuous queries
 *	  all have.  op_create() makes an operator from each node.
 *
 * A node's struct begins with a Physical.  Its kind says which struct it is, and
 * the as_*() functions cast to that.  As in the algebra, a Var names a column by
 * number.  "clauses" are always SortGroupClauses, one for each key.
 *
 * To add an operator, give it a kind and a struct here, a layout in physical.c,
 * a file in engine/operators and a line in the table of op.c.  One for continuous
 * queries alone has a kind here, and the rest is described in flow/nodes.h.
 *
 * To add a join type, start from the node with a "join_type" that should have it:
 * JoinPlan or ApplyPlan for statements, HashJoinPlan for scans, and for continuous
 * queries SymmetricJoinPlan or StatementJoinPlan.  Each names its planner and operator.
 */
#ifndef WEIR_PHYSICAL_H
#define WEIR_PHYSICAL_H

#include "nodes/parsenodes.h"

#include "compat/assertion.h"

typedef enum PhysicalKind
{
	PHYSICAL_NOW, /* the Now window: one row for each request; a bare Physical */
	PHYSICAL_SCAN,
	PHYSICAL_UNNEST,
	PHYSICAL_SELECT,
	PHYSICAL_PROJECT,
	PHYSICAL_JOIN,
	PHYSICAL_APPLY,
	PHYSICAL_KEEP, /* runs its input once a request, however often it is read; a bare Physical */
	PHYSICAL_AGGREGATE,
	PHYSICAL_SAVED_AGGREGATE,	/* in a refill: from saved states and signed rows, if it can */
	PHYSICAL_PARTIAL_AGGREGATE, /* in a scan: gives states, for a stock node to finish */
	PHYSICAL_SORT,
	PHYSICAL_LIMIT,
	PHYSICAL_UNION,
	PHYSICAL_SPLIT,
	PHYSICAL_MERGE,
	PHYSICAL_STOCK,
	PHYSICAL_HASH_JOIN,

	/* The engine knows nothing of the rest.  Executable.create_own makes their operators. */
	PHYSICAL_BATCH_INPUT, /* a child in a stock plan: see scan/analytics/batch_input.c */

	/* Those of continuous queries, whose structs are in flow/nodes.h */
	PHYSICAL_SOURCE,
	PHYSICAL_REPLAY,
	PHYSICAL_HOP,
	PHYSICAL_LATE_SESSIONS,
	PHYSICAL_CONSOLIDATE,
	PHYSICAL_GATHER,
	PHYSICAL_TEE,
	PHYSICAL_OUTER_ROWS,
	PHYSICAL_STATEMENT_JOIN,
	PHYSICAL_WITH,
	PHYSICAL_WITH_READER,
	PHYSICAL_ONCE,

	/* and those of them that keep rows in stores */
	PHYSICAL_DISTINCT,
	PHYSICAL_GROUP,
	PHYSICAL_SYMMETRIC_JOIN,
	PHYSICAL_ASOF_JOIN,
	PHYSICAL_THRESHOLD_JOIN,
	PHYSICAL_TOP,
	PHYSICAL_FRAME,
	PHYSICAL_RUNNING,
	PHYSICAL_SESSION,
	PHYSICAL_SET_OPERATION,
	PHYSICAL_SINGLETON,
	PHYSICAL_RECURSION,
	PHYSICAL_MEMO,
	PHYSICAL_FETCH,
	PHYSICAL_LAST_SEEN,
	PHYSICAL_MIRROR,
	PHYSICAL_TEMPORAL_FILTER
} PhysicalKind;

#define FIRST_OWN_KIND PHYSICAL_BATCH_INPUT
#define FIRST_FLOW_KIND PHYSICAL_SOURCE
#define FIRST_STATEFUL_KIND PHYSICAL_DISTINCT

typedef struct Physical
{
	PhysicalKind kind;
	List *inputs;
	List *columns; /* the numbers of those that it produces */
} Physical;

/* Reads a table's blocks, at time 0 */
typedef struct ScanPlan
{
	Physical physical;
	List *leaves; /* an OID list for each: its own, then an attribute number for each column */
} ScanPlan;

/* Gives the distinct elements of an array */
typedef struct UnnestPlan
{
	Physical physical;
	Expr *array;
	List *keys; /* just its own column */
	List *clauses;
} UnnestPlan;

typedef struct SelectPlan
{
	Physical physical;
	List *quals;
} SelectPlan;

typedef struct ProjectPlan
{
	Physical physical;
	List *exprs; /* one for each column */
} ProjectPlan;

typedef enum BoundKind
{
	BOUND_PREFIX,	   /* the operator holds for the run's first rows only */
	BOUND_SUFFIX,	   /* for its last rows only */
	BOUND_LIKE,		   /* the rows start with the pattern's fixed part */
	BOUND_STARTS_WITH, /* with the value */
} BoundKind;

/* Narrows a sorted run by binary search.  The qual that it came from is still checked. */
typedef struct Bound
{
	int kind;
	int column; /* of the synopsis */
	Oid opno;
	Oid collation;
	Expr *value;
} Bound;

/* Probes a synopsis.  Its one column is the position found.  See lower_join.c and op_join.c. */
typedef struct JoinPlan
{
	Physical physical;
	JoinType join_type;
	int synopsis;
	List *keys;
	Expr *member; /* a code that the run's first sort column must equal */
	List *bounds;
	List *quals;
	bool coded;	   /* the key is a code already, looked up at time 0 */
	bool distinct; /* skip a row that has its predecessor's sort code */
	bool ordered;  /* the plan relies on the run's order */
	bool earlier;  /* reads the synopsis as it was before the message */
} JoinPlan;

/* Runs its second input for each row of the first.  See lower_join.c and op_apply.c. */
typedef struct ApplyPlan
{
	Physical physical;
	JoinType join_type;
	List *arguments;
	List *argument_columns; /* the scalars that the second input reads them from */
} ApplyPlan;

typedef struct AggregatePlan
{
	Physical physical;
	List *keys;
	List *clauses;
	List *calls;  /* an Aggref for each column */
	bool flushes; /* its groups are combined above, so it may give one in several pieces */
} AggregatePlan;

typedef struct SortPlan
{
	Physical physical;
	List *keys;
	List *clauses;
} SortPlan;

typedef struct LimitPlan
{
	Physical physical;
	Expr *offset; /* either may be NULL */
	Expr *count;
	List *keys; /* for WITH TIES */
	List *clauses;
} LimitPlan;

/* Gives one input after another */
typedef struct UnionPlan
{
	Physical physical;
	List *input_exprs; /* for each input, an expression for each column */
} UnionPlan;

/* Keeps the rows whose keys hash to this worker's partitions */
typedef struct SplitPlan
{
	Physical physical;
	List *keys;
	List *clauses; /* NIL if the key is a code or a position */
} SplitPlan;

/* Unites the workers' shares of its input */
typedef struct MergePlan
{
	Physical physical;
	int id;
	List *hoisted;		   /* expressions that only the caller can compute */
	List *hoisted_columns; /* the scalars that they become */
	List *shipped;		   /* all the scalars that a worker needs */
} MergePlan;

/* PostgreSQL's executor runs a query over the inputs. */
typedef struct StockPlan
{
	Physical physical;
	Query *query;
	List *input_exprs; /* for each input, the columns of the tuplestore that the query reads */
	List *arguments;   /* the query's parameters */
	bool presorted;	   /* the input is in the order of the query's window */
	bool needs_input;  /* the query gives no rows for none */
} StockPlan;

/* Probes a table that it builds from its second input.  See join_node.c and op_hash_join.c. */
typedef struct HashJoinPlan
{
	Physical physical;
	JoinType join_type;
	List *probe_keys;
	List *build_keys;
	List *key_specs;
	List *quals; /* with the keys' equalities, unless hash_join_is_exact() */
} HashJoinPlan;

/* Defines a cast, which asserts the test of "plan".  Like castNode(), it drops const. */
#define PHYSICAL_CAST(name, type, test)                                                            \
	static inline type *name(const Physical *plan)                                                 \
	{                                                                                              \
		weir_assert(test);                                                                         \
		return (type *) plan;                                                                      \
	}                                                                                              \
	extern int no_such_variable

PHYSICAL_CAST(as_scan, ScanPlan, plan->kind == PHYSICAL_SCAN);
PHYSICAL_CAST(as_unnest, UnnestPlan, plan->kind == PHYSICAL_UNNEST);
PHYSICAL_CAST(as_select, SelectPlan, plan->kind == PHYSICAL_SELECT);
PHYSICAL_CAST(as_project, ProjectPlan, plan->kind == PHYSICAL_PROJECT);
PHYSICAL_CAST(as_join, JoinPlan, plan->kind == PHYSICAL_JOIN);
PHYSICAL_CAST(as_apply, ApplyPlan, plan->kind == PHYSICAL_APPLY);
PHYSICAL_CAST(as_aggregate, AggregatePlan,
			  plan->kind >= PHYSICAL_AGGREGATE && plan->kind <= PHYSICAL_PARTIAL_AGGREGATE);
PHYSICAL_CAST(as_sort, SortPlan, plan->kind == PHYSICAL_SORT);
PHYSICAL_CAST(as_limit, LimitPlan, plan->kind == PHYSICAL_LIMIT);
PHYSICAL_CAST(as_union, UnionPlan, plan->kind == PHYSICAL_UNION);
PHYSICAL_CAST(as_split, SplitPlan, plan->kind == PHYSICAL_SPLIT);
PHYSICAL_CAST(as_merge, MergePlan, plan->kind == PHYSICAL_MERGE);
PHYSICAL_CAST(as_stock, StockPlan, plan->kind == PHYSICAL_STOCK);
PHYSICAL_CAST(as_hash_join, HashJoinPlan, plan->kind == PHYSICAL_HASH_JOIN);

/* These take the kinds before FIRST_OWN_KIND.  The copy is shallow. */
extern void *physical_make(PhysicalKind kind, Physical *input);
extern void *physical_copy(const Physical *plan);
extern Physical *physical_project(Physical *input, List *columns, List *exprs);

/* Every expression of the node itself, as one tree.  For a FlowPlan, use flow_exprs(). */
extern Node *physical_exprs(const Physical *plan);

/* A node and all below it, each before its inputs */
extern List *physical_nodes(const Physical *plan);

#endif
