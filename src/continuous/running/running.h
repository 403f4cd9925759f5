/*
 * running.h
 *	  A continuous query as a worker has it loaded.
 */
#ifndef WEIR_RUNNING_H
#define WEIR_RUNNING_H

#include "continuous/running/input.h"
#include "continuous/running/sink.h"
#include "continuous/state/query_state.h"
#include "continuous/running/subplans.h"

/* How hard a step looks for bad rows before it runs.  See continuous/errors/bad_rows.h. */
typedef enum RowSearch
{
	SEARCH_NONE,
	SEARCH_SCREEN, /* for those that fail before they reach any state */
	SEARCH_TRIALS  /* and then for all others */
} RowSearch;

/*
 * How a step is repeated after an error, in a query whose inputs take rows back.  The row that
 * raised it may be gone by now, and the query must not be left unable to get past it.
 */
typedef enum Recovery
{
	RECOVERY_NONE,
	RECOVERY_BACKLOG, /* in one step up to "recovery_moment", so that such a row cancels out */
	RECOVERY_AFRESH	  /* from the tables as they are, which fails only if the SELECT would */
} Recovery;

typedef struct Running
{
	Oid anchor;

	/* The caller sets these. */
	RowSearch search;
	Recovery recovery;
	int64 recovery_moment;
	int64 memory_allowed; /* by its owner's quota, in bytes; or 0 */
	bool has_company;	  /* earlier steps wait in its transaction to be committed */
	int64 max_rows;		  /* that a step aims at, if the caller has found them slow; or 0 */

	Recovery last_recovery; /* that its plan allows; kept when it is unloaded */

	/* Of the last step, even one that failed */
	bool wants_own_transaction; /* it had company, and did nothing since it may take long */
	bool is_blocked;			/* by a lock, so it did nothing */
	bool has_surveyed;			/* it looked for new rows in every input */
	bool is_behind;				/* of what it has seen in its inputs */
	Cut cut;
	int64 rows_in;
	int64 rows_out;
	int64 bad_rows;
	TimestampTz due; /* when the clock calls for another, or 0 */
	bool used_crew;
	int64 written; /* rows of the result and of the state, unless assistants wrote some of them */
	double writing_us;
	double operators_us;

	/* See time/horizon.c */
	TimestampTz next_search;
	TimestampTz next_late_log;
	int64 unlogged_late_rows;

	TimestampTz fill_waits_since; /* for a tick to seal a reset; or 0 */
	TimestampTz whole_until;	  /* it is not split before this */
	uint32 shuffle;				  /* see Choices */

	/* NULL until it is loaded, and the rest is in it */
	MemoryContext context;
	uint64 checked_generation;
	Query *definition;
	int64 policies;	   /* a hash of those in the definition */
	List *event_times; /* the inputs' columns, on which the plan depends */
	List *relations;
	char *plan_name;
	List *state_types;
	QueryPlan *plan;
	Executable *executable;
	Input *inputs;
	QueryState state;
	Sink sink;
	int64 least_moment;	 /* that the first step must reach, or 0 */
	bool is_filling;	 /* in this step, from some table: see fill.h */
	int64 fill_estimate; /* the part of "rows_in" that is a guess until the fill is done */
	bool is_replaying;	 /* in this step, to rebuild the state without output */
	bool ends_replay;
	TimestampTz emitted_watermark; /* at which that ends */

	uint64 crew;	   /* the serial of the one that has the other shares, or 0 */
	int64 stored_rows; /* in all shares */
	int64 memory_bytes;
	int64 assistants_bytes; /* of those */

	/* See sharing.h */
	List *conditions; /* all else that decides what its steps take and compute */
	List *subplans;	  /* NIL until needed */
	struct Running *leader;
	struct Tap *followed;
	List *followers;
	List *taps;
} Running;

/* load.c */
extern void query_load(Running *running, const ContinuousQuery *query, int share, int nshares);
extern void query_unload(Running *running);

extern int64 running_memory_limit(const Running *running, const ContinuousQuery *query);

/* How watches name the plan that it has now */
extern uint64 query_plan_identity(const ContinuousQuery *query);

/* Loads it whole if it is not loaded, or has changed */
extern void query_follow_catalogs(Running *running, const ContinuousQuery *query);
extern Relation query_open_companion(const ContinuousQuery *query, Oid relid, const List *types,
									 bool must_be_stream);
extern void query_open_state(Running *running, const ContinuousQuery *query, LOCKMODE mode);

/* Merges, and closes the state if a step has opened it */
extern void query_close_state(Running *running);

/* assistants.c, in the runner.  Each step ends with assistants_end_request(). */
extern bool assistants_would_pay(const Running *running);
extern bool assistants_are_intact(const Running *running);
extern int shares_count(const Running *running);
extern void assistants_begin_step(Running *running, bool takes_blocks);
extern void assistants_end_request(Running *running);
extern void assistants_forget(Running *running);

#endif
