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

	/* The nodes that define the level's aggregates, window functions and set-returning call */
	Logical *aggregate;
	Logical *window;
	Logical *join;
	bool expands_set;
} Scope;

typedef struct Translation
{
	Logical *rel;
	List *outputs;
} Translation;

/* Sets "statement".  "is_input" is NULL unless the query is a continuous one. */
extern void translate_statement(Query *query, List *parameter_types, InputTest is_input);

/* translate.c */
extern Translation translate_query(Query *query, Scope *parent);

/* translate_from.c */
extern void translate_from(Scope *scope, Node *tree, Logical *join);
extern Var *add_function_item(Logical *join, Expr *call);

/* translate_opaque.c, for continuous queries */
extern bool is_opaque(Query *query);
extern Translation translate_opaque(Query *query, Scope *parent);
extern Query *select_all_from(const RangeTblEntry *rte);
extern const char *why_no_input(Query *query);

/* The sublink as a subquery of its own, or NULL unless it is opaque */
extern Query *select_opaque_sublink(const SubLink *link);

/* translate_expr.c */
extern Expr *translate_expr(Scope *scope, const void *expr);
extern List *translate_quals(Scope *scope, Node *qual);
extern void refuse_storage_function(Node *node);

/* Like translate_quals(), but EXISTS and IN become items of the join */
extern void translate_where(Scope *scope, Node *qual, Logical *join);

#endif
