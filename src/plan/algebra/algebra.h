/*
 * algebra.h
 *	  The logical algebra: what a statement means, before any choice of how.
 *
 * Columns are numbered across the whole statement, its parameters first.
 * Expressions are PostgreSQL's own, with each Var naming a column by number.
 * A column that a node uses and nothing below it defines is "free": it is a
 * parameter, or comes from a row of an enclosing query.  A subquery in an
 * expression is a column too, defined by its Subquery.
 *
 * Nodes pass their inputs' columns on, except for set operations.  An
 * aggregate passes on those of each group's first row, as the stock one does,
 * so it serves DISTINCT and DISTINCT ON as well.
 */
#ifndef WEIR_ALGEBRA_H
#define WEIR_ALGEBRA_H

#include "nodes/bitmapset.h"
#include "nodes/parsenodes.h"

#include "plan/algebra/statement.h"

typedef enum LogicalKind
{
	LOGICAL_TABLE,
	LOGICAL_GENERATOR,	/* a function, VALUES or XMLTABLE in FROM */
	LOGICAL_OUTER_ROWS, /* the left side of a dependent join: see rewriting/decorrelate.h */
	LOGICAL_WITH,		/* a reference to a WithQuery, with a column for each of its outputs */
	LOGICAL_JOIN,
	LOGICAL_PROJECT,
	LOGICAL_AGGREGATE,
	LOGICAL_WINDOW,
	LOGICAL_SORT,
	LOGICAL_LIMIT,
	LOGICAL_RECURSION, /* a union of a base and a term that reads the union */
	LOGICAL_UNION,	   /* ALL */
	LOGICAL_SETOP	   /* INTERSECT ALL or EXCEPT ALL */
} LogicalKind;

typedef struct Logical
{
	LogicalKind kind;
	List *inputs;

	/*
	 * The columns defined here, and for a projection, an aggregate or a window
	 * the expression behind each.  A set operation has a list of expressions
	 * for each input; a limit has no columns, and its offset and count.
	 */
	List *columns;
	List *exprs;

	/* Keys for grouping, sorting, windows or ties, each with its SortGroupClause */
	List *keys;
	List *clauses;
	bool keeps_order;	 /* DISTINCT ON: the input's order picks the rows, and is the output's */
	bool saves_states;	 /* an aggregate that signed rows keep current: no qual may go below it */
	bool by_primary_key; /* grouped by one, so the table's other columns may be selected */

	/* A limit with these keys counts the rows of each of their values apart. */
	List *partition;
	List *partition_clauses;

	int outer_number; /* of outer rows: which dependent join's */

	/* A join with no items is one row. */
	List *items;
	List *quals;
	const struct Logical *scanned; /* if set, the source that must lead at time 0 */

	/* A table's column for attribute n is first_column + n; 0 is the TID. */
	Oid relid;
	bool inherit;
	List *policies; /* in a continuous query: quals that must come before all others */
	int first_column;
	double rows;
	bool as_it_was; /* before the message that a delta query is given */

	/* The RangeTblEntry, WindowClauses or SetOperationStmt that the stock executor needs */
	Node *detail;

	struct WithQuery *with;

	bool precomputable; /* computed on demand */
	bool precomputable_known;
} Logical;

/* Inner items can go in any order; the others come after the columns that they use. */
typedef struct JoinItem
{
	JoinType type; /* inner, left, semi or anti */
	Logical *source;
	List *quals; /* NIL for an inner item, whose quals are the join's */
	Var *mark;	 /* if set, an anti join keeps every row, and this says whether it has a partner */
} JoinItem;

typedef struct Subquery
{
	SubLinkType kind; /* EXISTS, EXPR or ARRAY */
	Logical *rel;
	Expr *output;
	Var *column;	  /* that stands for it */
	bool is_opaque;	  /* "rel" is a generator of one row, which has the value */
	List *reached_if; /* the conditions under which CASE and its kin use the value */
	Bitmapset *free;  /* computed on demand */
	bool free_known;
} Subquery;

/*
 * A WITH query that a continuous query computes once.  It has no free columns.
 *
 * A recursion has one without a "rel", for the reference in its own term.  That reference's last
 * column is a row's depth, and so is the term's last expression.
 */
typedef struct WithQuery
{
	const CommonTableExpr *definition;
	Logical *rel;
	List *outputs;
	struct WithPlan *plan; /* see continuous/planning/plan_with.c */
} WithQuery;

typedef struct LogicalColumn
{
	Var *var;
	const char *qualifier;
	const char *name;
	const Logical *table; /* set for a table's own columns */
	double distinct;
	Subquery *subquery;
	struct Binding *binding; /* see lower.h */
} LogicalColumn;

extern Var *column_make(Oid type, int32 typmod, Oid collation, const char *name);
extern Var *column_like(const Node *expr, const char *name);
extern LogicalColumn *column_at(int id);

extern Logical *logical_make(LogicalKind kind, Logical *input);
extern Logical *logical_copy(const Logical *rel);
extern Var *logical_define(Logical *rel, Expr *expr, const char *name);
extern Logical *logical_filter(Logical *input, List *quals);
extern JoinItem *join_item_make(JoinType type, Logical *source, List *quals);

/* A node's inputs, or a join's sources */
extern List *logical_children(const Logical *rel);

/* Every expression of the node itself, as one tree */
extern Node *logical_exprs(const Logical *rel);

/* The columns that an expression reads, looking through its subqueries */
extern Bitmapset *expr_columns(const void *expr);
extern bool expr_reads(const void *expr, const Bitmapset *columns);
extern List *expr_subqueries(const void *expr);
extern Bitmapset *logical_defined(const Logical *rel);
extern Bitmapset *logical_free(const Logical *rel);

/* Replaces columns, outside subqueries, by expressions */
extern Node *substitute_columns(const void *expr, List *columns, List *replacements);

extern Expr *strip_relabel(Expr *expr);

/* The column that an expression is, relabelling aside, or 0 */
extern int expr_as_column(Expr *expr);

#endif
