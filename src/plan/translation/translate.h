/*
 * translate.h
 *	  From a Query tree to the logical algebra.  Whatever has no translation is
 *	  refused here, with the construct named.
 */
#ifndef WEIR_TRANSLATE_H
#define WEIR_TRANSLATE_H

#include "plan/algebra/algebra.h"

/* One query level, and what its range table entries stand for */
typedef struct Scope
{
	struct Scope *parent;
	Query *query;
	int depth;

	/* For each entry: an expression that is null only in an absent row, then one a column */
	List **entries;

	/* The nodes that define the level's aggregates and window functions, and its FROM clause */
	Logical *aggregate;
	Logical *window;
	Logical *join;
	struct GroupingSets *grouping; /* or NULL */
	int full_joins;				   /* that are around the entry being translated */

	/* The select list's set-returning calls, by depth, and the join of which they are items */
	List *set_generators;
	Logical *set_join;

	Logical
		*random_values; /* defines the outputs that are random, if there may be any; else NULL */
} Scope;

typedef struct Translation
{
	Logical *rel;
	List *outputs;
} Translation;

/* These set "statement". */
extern void translate_statement(Query *query, List *parameter_types);
extern void translate_continuous_query(Query *query, InputTest is_input, bool is_as_in_0_1);

/* translate.c */
extern Translation translate_query(Query *query, Scope *parent);

/* For a query whose select list may draw random values, since nothing will copy it */
extern Translation translate_evaluated_once(Query *query, Scope *parent);

/* One side of the query's set operation, with outputs of the operation's types */
extern Translation translate_branch(Query *query, const SetOperationStmt *operation, Node *side,
									Scope *parent);

/* translate_with.c */
/* A subquery or a WITH query in FROM */
extern Translation translate_nested_query(Scope *scope, RangeTblEntry *rte);

/* A walker: could two runs of a query pick different rows among ties? */
extern bool may_break_ties(Node *node, void *context);

/* translate_from.c */
extern void translate_from(Scope *scope, Node *tree, Logical *join);
extern Var *add_function_item(Logical *join, Expr *call);

/* translate_grouping_sets.c.  The select list and HAVING are translated between these two. */
extern void grouping_sets_begin(Scope *scope);
extern Logical *grouping_sets_end(Scope *scope); /* the node that stands for the aggregate */

/* These return NULL where grouping sets make no difference to the translation. */
extern Expr *grouping_sets_target(const Scope *scope, const TargetEntry *target);
extern Expr *translate_grouped(Scope *scope, Node *node);

/* When the set-returning functions of a select list are called */
typedef enum SetPlace
{
	SETS_NOWHERE,
	SETS_BEFORE_GROUPS,
	SETS_BEFORE_WINDOWS,
	SETS_LAST
} SetPlace;

/* translate_set_calls.c */
extern bool is_set_call(const Node *node);
extern Expr *set_call_make(Oid function, Oid type, List *arguments);
extern SetPlace place_of_set_calls(const Query *query);
extern Expr *translate_set_call(Scope *scope, Expr *call); /* whose arguments are translated */
extern Logical *join_set_calls(const Scope *scope, Logical *input);
extern void refuse_dropped_result_column(void) __attribute__((noreturn));

/* translate_opaque.c, for continuous queries */
extern bool is_opaque(Query *query);
extern bool names_moving_values(const Query *query);
extern Translation translate_opaque(Query *query, Scope *parent);
extern Query *select_all_from(const RangeTblEntry *rte);
extern void refuse_for_no_input(Query *query) __attribute__((noreturn));

/* The sublink as a subquery of its own, or NULL unless it is opaque */
extern Query *select_opaque_sublink(const SubLink *link);

/* conditional_subqueries.c.  For a translated node, whose own columns come after "nolder". */
extern void note_conditional_subqueries(Node *node, int nolder);

/* translate_expr.c */
extern Expr *translate_expr(Scope *scope, const void *expr);

/* NULL unless it calls random() or its kin for each of the level's final rows */
extern Expr *translate_random_target(Scope *scope, const TargetEntry *target);
extern List *translate_quals(Scope *scope, Node *qual);
extern Expr *define_aggregate(Scope *scope, Aggref *call); /* whose arguments are translated */
extern void refuse_storage_function(Node *node);

/* Like translate_quals(), but EXISTS and IN become items of the join */
extern void translate_where(Scope *scope, Node *qual, Logical *join);

#endif
