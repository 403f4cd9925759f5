/*
 * restore.h
 *	  Whether a restored query and its companions belong together.
 *
 * A query's result, state, positions and input rows are separate items of a
 * dump.  Any of them can be left out, come later, or come twice, and a query that
 * ran on such data would be wrong for good.  So it starts only when its positions
 * are there, and each relation has the rows that they describe.  Until then the
 * field "waiting" of its label says what is amiss.
 */
#ifndef WEIR_RESTORE_H
#define WEIR_RESTORE_H

#include "utils/snapshot.h"

#include "catalog/query.h"

/* What a restore has brought of a stream that a query reads, or of its log */
typedef struct RestoredStream
{
	bool has_position;
	bool has_rows;		/* it begins with all the dump's */
	bool had_lost_rows; /* to retention, say, before the dump or since */
	int64 position;
	int64 dumped_rows;
	int64 result_rows; /* see Position */
	int64 rows;		   /* that it holds */
	int64 end;		   /* the offset after them */
} RestoredStream;

extern RestoredStream restore_survey(Oid stream, const ContinuousQuery *query);
extern int64 restore_count_rows(Oid relid, Snapshot snapshot);
extern bool restore_has_any_row(Oid relid);

/* A materialized view counts as empty, since it never has to be emptied. */
extern bool restore_is_empty(Oid relid);

/* Has the result as many rows as the dump had? */
extern bool restore_has_result(const ContinuousQuery *query);

/* Has only its schema been restored? */
extern bool restore_is_blank(const ContinuousQuery *query);

/* Were the rows of an input left out of the restore, all of which the query had read? */
static inline bool
restore_lacks_read_rows(const RestoredStream *input)
{
	return input->has_position && input->end == 0 && input->dumped_rows > 0 &&
		   input->position == input->dumped_rows;
}

/* Returns what is amiss with the query, or with one that it follows; or NULL. */
extern char *restore_check(const ContinuousQuery *query);

/* The same when its owner says that no more is to come, so rows that it has read may be missing */
extern char *restore_check_resumed(const ContinuousQuery *query);

/*
 * The same for the runner, which cannot know that no more data is to come.  Locks the result and
 * the state against writes, and raises ERRCODE_LOCK_NOT_AVAILABLE rather than wait for any lock.
 */
extern char *restore_check_unattended(const ContinuousQuery *query);

/*
 * A session that restores positions may go on to restore tables that the queries join.  So the
 * runner starts no query until all such sessions have ended, or have called weir.sync.
 */
extern void restore_session_begin(void);
extern void restore_session_end(void);

/* Gives those whose clients have just gone time to exit.  Else raises ERRCODE_LOCK_NOT_AVAILABLE.
 */
extern void restore_sessions_await(void);

/* With the anchor locked.  A NULL problem lets the query run, once the anchor is populated. */
extern void restore_set_waiting(const ContinuousQuery *query, const char *problem);

#endif
