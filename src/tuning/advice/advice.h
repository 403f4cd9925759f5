/*
 * advice.h
 *	  The workload's statements, ranked by time, each with the declaration that
 *	  would accelerate it.
 *
 * pg_stat_statements keeps a text with $n for each constant, and a hash of the
 * analysed tree.  The text does not say which $n were constants, what types
 * they had, or under which search_path it ran.  The hash depends on all three,
 * so they are guessed until it comes out the same.
 *
 * Analysis and planning can run users' code.  So a text is only ever analysed
 * as the role that sent it, in a subtransaction that is rolled back.
 */
#ifndef WEIR_ADVICE_H
#define WEIR_ADVICE_H

#include "catalog/declaration.h"
#include "plan/matching/pattern.h"

/* Begins the name of each declaration that weir.auto_accelerate makes */
#define AUTOMATIC_PREFIX "auto_"

typedef struct Advice
{
	const char *text; /* as pg_stat_statements has it */
	int64 calls;
	double total_ms;
	double fraction;

	List *tables; /* that it names, also through views */
	List *leaves; /* that hold their rows */
	double stability;
	bool is_settled; /* autovacuum has not just reset the counts behind "stability" */

	/* The owner is the role that sent it.  Set if "pattern" is. */
	Declaration declaration;
	Pattern *pattern;
	uint32 shape_hash;
	bool is_verified;

	const char *refusal;	 /* NULL if the current role can accelerate it */
	const char *declared_as; /* a declaration of the same shape */
	bool is_served;			 /* by that one, whatever its values */
	int64 bytes_needed;
} Advice;

/* How many entries of pg_stat_statements are read, and for how many guessing goes on for long */
typedef struct Effort
{
	int entries;
	int thorough_entries;
} Effort;

/* advice_gather.c.  In order of time, longest first.  Raises an error without pg_stat_statements.
 */
extern List *advice_gather(Effort effort);

/* advice_workload.c */
extern bool workload_is_recorded(void);

/* advice_apply.c.  Declares the first statement that qualifies, if any. */
extern void advice_apply(void);

#endif
