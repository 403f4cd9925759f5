/*
 * advice_steps.h
 *	  The steps from an entry of pg_stat_statements to advice.
 */
#ifndef WEIR_ADVICE_STEPS_H
#define WEIR_ADVICE_STEPS_H

#include "catalog/confine.h"
#include "plan/lowering/program.h"
#include "tuning/advice/advice.h"

/* advice_workload.c */

typedef struct WorkloadEntry
{
	Oid role;
	uint64 query_id;
	char *text;
	char *search_path; /* with which the role's sessions start */
	int64 calls;
	double total_ms;
} WorkloadEntry;

typedef struct Workload
{
	List *entries; /* that the current role may see, longest first */
	double total_ms;
	double seconds; /* since the counting began */
} Workload;

extern Workload workload_read(int max_entries);

/* advice_text.c */

typedef struct Token
{
	int start;
	int end;
	int parameter; /* n for $n, else 0 */
} Token;

extern List *text_tokens(const char *sql);

typedef struct StatementText
{
	char *sql;
	RawStmt *tree;
	List *prepared_types; /* TypeNames, if it came in a PREPARE */
	int nparameters;
	int min_bound;	   /* the first so many $n cannot have been constants */
	int first_of_list; /* the $n that stood for a squashed list, or 0 */
} StatementText;

typedef enum TextKind
{
	TEXT_SELECT,
	TEXT_WRITE,
	TEXT_UTILITY
} TextKind;

extern TextKind text_kind(const char *normalized);

/* Undoes what normalising did to a SELECT's syntax and meaning, or raises an error */
extern StatementText *text_restore(const char *normalized);

/* advice_guess.c */

typedef struct Guess
{
	Query *query; /* not yet rewritten; its constants have no real values */
	Oid *types;	  /* of $1, $2, ... */
	bool is_verified;
} Guess;

/* Under the current search_path.  Raises an error if no guess can be analysed. */
extern Guess guess_statement(const StatementText *text, uint64 query_id, bool thorough);

/* advice_judge.c */

/* "max_wait_ms" is for a lock, and drops once one has been waited for in vain. */
extern Advice *judge_entry(const WorkloadEntry *entry, bool thorough, int *max_wait_ms);

/* advice_estimate.c */

/* The tables must be locked. */
extern int64 estimate_bytes_needed(const Program *program, const List *leaves);
extern void estimate_stability(Advice *advice, double seconds);

#endif
