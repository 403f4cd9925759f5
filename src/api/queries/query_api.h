/*
 * query_api.h
 *	  What the SQL functions and commands for continuous queries share.
 */
#ifndef WEIR_QUERY_API_H
#define WEIR_QUERY_API_H

#include "catalog/objectaccess.h"
#include "nodes/parsenodes.h"

#include "catalog/query.h"
#include "continuous/planning/plan.h"
#include "shmem/queries.h"

/* query_create.c.  "fields" are the query's options, as its label will have them. */
extern void query_create(Oid result, Query *definition, List *fields, bool is_new);

/* The same, for a view that is already there.  It makes "rejects" if that is InvalidOid. */
extern void query_start(Oid result, Oid view, Oid rejects, List *fields, bool is_new);

/* The last step of that.  It goes by the query's relations, and returns the anchor. */
extern Oid query_make_anchor(const ContinuousQuery *query, const List *fields);
extern List *query_untimed_inputs(const QueryPlan *plan);
extern void refuse_retention(void) __attribute__((noreturn));

/* query_links.c.  Checks an anchor's label, and ties the query's relations together. */
extern void query_link(Oid anchor, const char *label);
extern void query_follow_owner(Oid result);
extern void query_follow_schema(const AlterObjectSchemaStmt *command);
extern void guard_against_writes(Oid relid, Oid anchor); /* until that is dropped */
extern void query_keep_guard(Oid relid);
extern void query_forget_position(const ContinuousQuery *query, Oid stream);
extern void query_forget_positions(Oid anchor);

/* query_replace.c */
extern List *query_positions(const ContinuousQuery *query); /* of String, as users count them */
extern void query_empty_companion(const ContinuousQuery *query,
								  Oid relid); /* result or own stream */

/*
 * For a query that starts afresh, before it guards its result.  One that follows tables or a
 * materialized view, even through others, keeps its old rows for readers, since its first step
 * replaces them all at once.  Any other result table is emptied.
 */
extern void query_give_up_rows(const ContinuousQuery *query);

/* query_guard.c.  Around a command that may change a definition; a guard can be NULL. */
typedef struct QueryGuard QueryGuard;

extern void query_guard_init(void);
extern QueryGuard *query_guard_begin(const Node *command);
extern void query_guard_end(QueryGuard *guard);
extern void query_guard_note_creation(void);
extern bool query_is_uncommitted(const ContinuousQuery *query);

/* For a committed query that goes on under a new anchor */
extern void query_guard_note_new_anchor(Oid old, Oid anchor);

/* query_drop.c.  Around any command; the first returns what the second needs. */
extern List *queries_before_drop(const Node *command);
extern void queries_after_drop(const Node *command, const List *queries);

/* query_partitions.c */
extern void partitions_before_command(const Node *command);
extern void partitions_after_command(const Node *command);

/* query_recompute.c */
typedef struct QueryChange
{
	Oid result;
	const char *cause; /* names the object whose definition changed; NULL for a REFRESH */
} QueryChange;

extern QueryChange *query_change(const ContinuousQuery *query, const char *cause);
extern void queries_recompute(List *changes);

/* Why that would be refused, or would give final rows again; else NULL.  It locks the queries. */
extern const char *queries_recompute_obstacle(List *changes);

/*
 * For a locked query that reads only streams: makes its state again from them, as of that horizon,
 * and leaves its result alone.  The first says why that would be wrong, or returns NULL.
 */
extern const char *query_state_obstacle(const ContinuousQuery *query);
extern void query_rebuild_state(const ContinuousQuery *query, TimestampTz horizon);
extern const struct QueryPlan *query_plan_as_owner(const ContinuousQuery *query);

/* Leaves the query as a restore of its schema alone would: waiting, and with no position */
extern void query_await_restore(Oid result);

/* query_functions.c.  Checks ownership, and keeps the query from another step until we commit. */
extern const ContinuousQuery *lock_query(Oid result, const char *command);

/* The same without the checks.  Returns NULL if there is no such query. */
extern const ContinuousQuery *query_lock_anchor(Oid result);
extern List *query_fields(const ContinuousQuery *query);

/* Takes out of "options" those that are the query's, and returns the rest. */
extern List *query_take_options(Oid result, List *options, List **fields);
extern List *query_set_options(Oid result, List *options);

/* The offset of a stream's oldest row, and the one that its next row will get, as users count */
typedef struct StreamSpan
{
	int64 base; /* see StreamState */
	int64 first;
	int64 end;
} StreamSpan;

/* No row expires from then until we commit. */
extern StreamSpan stream_hold_span(Oid relid);

/* The same, and starts a query at the oldest row; in a change log at the end, so that it fills. */
extern StreamSpan query_place(Oid relid, const char *consumer);

/*
 * query_tables.c.  Returns the table's change log, which from this transaction's commit on has the
 * attributes.  If it must make or widen the log, it needs the table's owner, attaches the table's
 * family, and keeps out their writers until then.  Place a query in the log next.
 */
extern Oid table_follow(Oid table, const Bitmapset *attributes);
extern List *query_logged_columns(const Executable *executable, int ninputs); /* for its label */

/* All of that for a locked query that has been restored, or whose logs are gone */
extern void query_follow_tables_again(const ContinuousQuery *query);

/* These keep followed tables fit for their logs.  The first refuses if a query follows it. */
extern void table_check_detach(Oid relid);
extern void tables_note_access(ObjectAccessType access, Oid class, Oid object, int column,
							   const void *arg);
extern void tables_before_command(const Node *command);
extern void tables_after_command(const Node *command);
extern void tables_mend_upgraded_log(const CreateStmt *create);
extern void tables_drop_logs(void);

/* Has this transaction held up any query? */
extern bool queries_locked(void);

/* query_restore.c.  Call lock_restores_for() before locking the anchor; its query may be NULL. */
extern void lock_restores_for(const ContinuousQuery *query);
extern void query_resume_restored(Oid anchor);
extern void query_before_refresh(const RefreshMatViewStmt *command);
extern void query_require_started(Oid result);
extern void query_mark_restored(Oid anchor);

/* Why a query that has not been restored does not run, and what to do */
extern char *query_restore_status(const ContinuousQuery *query);

/* Returns the query as it is once nothing else can change it, or write to its result or its log. */
extern const ContinuousQuery *query_lock_companions(Oid anchor);

/* query_delays.c.  For "patience_ms", see api/streams/glance.h. */
extern bool query_has_failed(const ContinuousQuery *query, const QueryStatus *status);

/* The query, then those whose results it reads, directly or not, with the nearest first */
extern List *query_with_sources(const ContinuousQuery *query);

/* The age of the oldest row that its result lacks, through other queries too, or -1 if unknown */
extern double query_lag_seconds(const ContinuousQuery *query, int *patience_ms);

/* The result of a paused query that it reads, or an idle stream that holds back its watermark */
extern Oid query_waits_for(const ContinuousQuery *query, int *patience_ms);

/* api/sync.c.  The second waits as weir.sync does, but not for the loader. */
extern bool query_is_stopped(const ContinuousQuery *query);
extern void sync_queries(void);

/* query_restart.c.  These compute afresh a query that has not started. */
extern bool query_restart_if_unchanged(Oid anchor);
extern void query_restart(Oid anchor, const char *problem);

#endif
