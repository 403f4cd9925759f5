/*
 * statement.h
 *	  The statement being planned, and the limits past which it is refused.
 *
 * The limits on tables, nesting and set operations are each cheap alone, but
 * their costs multiply.  So the walks that all of the planner relies on
 * count their steps here, which also lets them be interrupted.  Steps are counted
 * and not timed, so that a busy server refuses nothing that an idle one accepts.
 */
#ifndef WEIR_PLAN_STATEMENT_H
#define WEIR_PLAN_STATEMENT_H

#include "nodes/pg_list.h"

#define MAX_STATEMENT_TABLES 64
#define MAX_STATEMENT_TABLE_READS 512 /* with the copies that translation makes */
#define MAX_STATEMENT_PARAMETERS 1000
#define MAX_STATEMENT_DEPTH 16
#define MAX_STATEMENT_COLUMNS 30000
#define MAX_STATEMENT_SET_OPERATIONS 256
#define MAX_STATEMENT_WINDOWS 256

#define POLICY_HINT                                                                                \
	"Give the query's owner a policy on the table's own columns, constants and current_user."

#define STEPS_BETWEEN_CHECKS 1024

/* Does a continuous query follow the changes of this relation? */
typedef bool (*InputTest)(Oid relid);

typedef struct Statement
{
	/*
	 * NULL for a declared statement.  In a continuous query only the inputs become tables.
	 * Whatever reads none is a generator with a subquery, whose parameters are its "exprs".
	 */
	InputTest is_input;
	bool is_as_in_0_1; /* a continuous query whose stores must stay as that release planned them */

	struct Logical *root;
	List *outputs;
	int nparameters;
	List *columns;		/* of LogicalColumn; column n is element n - 1 */
	List *tables;		/* every LOGICAL_TABLE */
	List *with_queries; /* each after those that it reads */

	/* While it is being translated */
	List *recursing; /* the WITH queries whose recursive terms enclose the current place */
	int nties;		 /* the places so far where two copies might pick different rows */

	/* What counts towards the limits */
	int nset_operations;
	int nwindows;
	int nreferences;	/* to tables, as written */
	int copying;		/* above 0 while some of the query is translated for a second time */
	int nexpanded;		/* see count_expansion() */
	int nstock_columns; /* handed to stock plans */

	/* The budget of memory and steps */
	MemoryContext context;
	MemoryContext scratch; /* emptied after each estimate */
	Size max_bytes;
	int64 steps;
} Statement;

/* The statement being planned.  Planning runs no user's code, so it is never nested. */
extern Statement *statement;

/* Raises ERRCODE_FEATURE_NOT_SUPPORTED, naming the construct */
extern void refuse(const char *construct) __attribute__((noreturn));

/* The hint says what to write instead in a continuous query.  A statement can stay as it is. */
extern void refuse_with_hint(const char *construct, const char *hint) __attribute__((noreturn));
extern void refuse_past_limit(const char *what, int limit) __attribute__((noreturn));

/* For a new "statement", which is planned in the current memory context */
extern void budget_begin(void);
extern void budget_check(void);

static inline void
budget_step(void)
{
	if (unlikely(++statement->steps % STEPS_BETWEEN_CHECKS == 0))
		budget_check();
}

/*
 * A subquery's output is written out at each use, so nested ones can grow exponentially.  Refuses
 * the statement if the expression's nodes, with those counted before, are too many.
 */
extern void count_expansion(const void *expr, int *nodes);

#endif
