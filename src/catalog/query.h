/*
 * query.h
 *	  The catalog of continuous queries.
 *
 * A query is a few ordinary relations beside its result, called its companions,
 * so that pg_dump, pg_upgrade and dependencies need to know nothing of it.  One
 * of them, the anchor, is a materialized view whose one row names them all, and
 * whose label holds the query's options.  A restore refreshes the anchor last,
 * and only then may the query run: see continuous/running/restore.h.
 */
#ifndef WEIR_QUERY_H
#define WEIR_QUERY_H

#include "catalog/pg_class.h"
#include "nodes/bitmapset.h"
#include "nodes/pg_list.h"
#include "utils/relcache.h"

/* For hints */
#define QUERY_OPTION_NAMES                                                                         \
	"weir.latency, weir.emit, weir.on_late, weir.on_table_change, weir.on_error, weir.processing_time, weir.max_memory, weir.state_ttl and weir.retention"

/* A query's consumers have names that begin with this. */
#define QUERY_CONSUMER_PREFIX "weir:"

/*
 * A query's format says by which rules it is planned, and so how its saved state is laid out.  It
 * keeps its format until weir.replace makes its state again.  A label without one is from 0.1.0.
 */
#define QUERY_FORMAT_0_1 1
#define QUERY_FORMAT 2

/*
 * A promise about a column of the result: in every later change, its value plus the lag is after
 * the horizon.
 */
typedef struct ResultClock
{
	int column;
	int64 lag;

	/* In a plan only: see continuous/time/clock.h */
	const struct TimeScale *scale;
	int64 grid;
	int64 origin;
	List *description; /* for QueryOptions.scales */
} ResultClock;

typedef struct QueryOptions
{
	int64 latency;	  /* microseconds */
	int64 retention;  /* likewise, or OPTION_UNSET */
	int64 state_ttl;  /* likewise */
	int64 max_memory; /* bytes */
	bool emits_final;
	bool updates_late;
	bool follows_tables;
	bool skips_errors;
	bool uses_processing_time;

	/* Not set by users directly */
	int format;
	bool has_older_interval_sums; /* not in the label: its log's columns tell */
	bool chooses_on_late;		  /* else it has the default of its format */
	bool chooses_on_table_change; /* likewise */
	bool consults_statistics;	  /* not in the label: its "decisions" are yet to be made */
	bool is_paused;

	/*
	 * An extension's aggregate is saved in its serialised form.  Its functions trust those bytes,
	 * and a query's owner could forge them in a dump, so only a superuser's query may do this.
	 */
	bool serializes_states;

	int64 policies; /* see continuous/planning/row_security.h */
	char *waiting;	/* what is amiss with its restore, or NULL */
	char *epoch;	/* changes when it is resumed */
	char *consumer;
	char *plan;		 /* see plan/lowering/choices.h */
	List *settings;	 /* of String: a name, then its value */
	List *starts;	 /* of String: for each input, the offset of the first row that it counts */
	List *backfill;	 /* of String: for each input, the offset before which no row is late */
	List *columns;	 /* of String: pairs of an input and an attribute that it reads of that table */
	List *clocks;	 /* of ResultClock */
	List *scales;	 /* of String: more about each of those; see continuous/time/source_clocks.c */
	List *followed;	 /* likewise, the clocks of the result streams that it reads */
	List *decisions; /* of integers: see continuous/joins/statistics.h */
	List *untimed;	 /* the numbers of the inputs, from 0, whose event time it does not use */
	List *emitted; /* of String: the watermark, then the offsets, up to which a stream has output */
} QueryOptions;

typedef struct ContinuousQuery
{
	Oid anchor;
	uint64 generation; /* the relation_generation at which it was read */
	Oid owner;
	bool is_populated; /* its anchor */
	bool is_restored; /* its anchor is populated, and it is not waiting for the rest of a restore */

	/* The anchor's columns: these four, then each input with the stream through which it is read */
	Oid result;
	Oid definition; /* a view */
	Oid state_log;	/* a stream that logs the operators' stores */
	Oid rejects;	/* a stream */
	List *inputs;	/* OIDs of streams, of other queries' result tables, and of followed tables */
	List *read;		/* for each: the stream itself, its queue, or its change log */

	/*
	 * The inputs that are followed tables.  The anchor has a null in place of a change log, since a
	 * dump has none.  So until a restore is complete, "read" can have InvalidOid for these.
	 */
	List *tables;

	QueryOptions options;
} ContinuousQuery;

/* In format 1, or with weir.emit = 'final', a query that takes late rows knows nothing of time. */
static inline bool
query_uses_clocks(const QueryOptions *options)
{
	return !options->updates_late || (options->format > QUERY_FORMAT_0_1 && !options->emits_final);
}

/* What these return lasts until the transaction ends.  The list is in order of anchor. */
extern List *continuous_queries(void);
extern ContinuousQuery *query_of_result(Oid relid);
extern ContinuousQuery *query_of_anchor(Oid anchor);

/* Is its result a materialized view? */
extern bool query_keeps_matview(const ContinuousQuery *query);

/* Its state log, its rejects and its queues */
extern List *query_own_streams(const ContinuousQuery *query);

/* Does the query keep a position in the stream?  It does in those that it reads, and in its log. */
static inline bool
query_consumes(const ContinuousQuery *query, Oid stream)
{
	return query->state_log == stream || list_member_oid(query->read, stream);
}

/*
 * A followed table's change log (capture/change_log.h) is found by its name in the schema "weir",
 * which has the table's OID.  These lock nothing, and return InvalidOid if there is no such thing.
 */
extern char *change_log_name(Oid table);
extern Oid change_log_of(Oid table);
extern Oid change_log_table(Oid log); /* which may have been dropped */
extern Oid change_log_table_of_class(const FormData_pg_class *class);

extern bool relation_is_change_log(Relation rel);

/* The attributes of a followed table that the query reads through its change log */
extern Bitmapset *query_columns_of_log(const ContinuousQuery *query, Oid log);

/* The query whose result or own stream this is, or NULL */
extern ContinuousQuery *query_that_writes(Oid relid);
extern ContinuousQuery *query_of_companion(Oid stream); /* the same, but not for a result */

/* Is it a query's own stream, with rows that the current role may not read at their source? */
extern bool query_hides_stream(Oid relid);
extern void query_check_reader(Oid relid); /* raises an error if so */

/* Reads an anchor's row without locking it.  Returns false if it is not shaped like one. */
extern bool query_read_anchor(Oid anchor, ContinuousQuery *query);

/* Raises an error for a field or a value that is not allowed. */
extern QueryOptions query_options_parse(const List *fields);
extern bool query_option_exists(const char *name);

/* Its weir.max_memory, within weir.max_state_per_role */
extern int64 query_memory_limit(const QueryOptions *options, Oid owner);
extern ResultClock *result_clock(int column, int64 lag);

/* A stream's own consumers and the queries that read it, as Strings */
extern List *stream_consumers(Oid relid);

/*
 * Rejects and queues hold whole rows, so the current role must be able to read all of each input.
 * Of a followed table a query keeps only what its definition reads, so there any column will do.
 */
extern void query_check_inputs(const ContinuousQuery *query);
extern void query_check_whole_input(Oid relid);

/* The length of the longest chain of queries */
extern int query_chain_length(void);

/*
 * A number that changes when the query is resumed.  An error stops the query only for as long as
 * this stays the same.
 */
extern uint64 query_epoch(const ContinuousQuery *query);

#endif
