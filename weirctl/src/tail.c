/*
 * tail.c
 *	  Prints a stream, a batch to a transaction.
 *
 * A batch is printed only once all of it has arrived.  Reading by offset, each
 * row is therefore printed once, however often the connection is lost.  A
 * consumer moves after its rows are printed, so a failure may repeat a batch
 * but never skips one.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tail.h"
#include "util.h"

#define BATCH_ROWS 10000
#define IDLE_MS 100 /* the time between ticks */
#define RETRY_MS 500
#define CONSUMER_WAIT "1 s"

#define SERIALIZATION_FAILURE "40001"

typedef struct Tail
{
	Database *database;
	const Options *options;
	char *relid;
	char *quoted_consumer;
	bool has_header;
	bool has_position;
	int64_t position;
	int64_t last_offset; /* where --no-follow stops, so that a busy stream cannot keep it going */
} Tail;

/* What one transaction sees of the stream */
typedef struct Extent
{
	char *row_type;
	int64_t first_offset;
	int64_t next_offset;
	int64_t pending_rows;
	int64_t consumer_position;
} Extent;

static const char find_sql[] =
	"SELECT c.oid, a.amname OPERATOR(pg_catalog.=) 'weir_stream',"
	"       pg_catalog.has_table_privilege(c.oid, 'SELECT')"
	"  FROM pg_catalog.pg_class c LEFT JOIN pg_catalog.pg_am a ON a.oid OPERATOR(pg_catalog.=) c.relam"
	" WHERE c.oid OPERATOR(pg_catalog.=) $1::pg_catalog.regclass::pg_catalog.oid";

static const char extent_sql[] =
	"SELECT c.reltype::regtype, s.first_offset, s.next_offset, s.pending_rows,"
	"       (SELECT position FROM weir.consumers"
	"         WHERE $2::text IS NOT NULL AND stream = c.oid AND name = $2), s.error"
	"  FROM weir.streams s JOIN pg_class c ON c.oid = s.stream WHERE c.oid = $1";

static char *
find_stream(Database *database, const char *name)
{
	PGresult *found;
	char *relid;

	database_begin(database, "BEGIN READ ONLY");
	database_use_role_path(database);
	found = database_query(database, find_sql, 1, &name);
	if (!database_end(database))
		database_exit_with_failure(database);
	if (PQntuples(found) == 0 || *PQgetvalue(found, 0, 1) != 't')
		fail("The view weir.streams lists them. Of a partitioned table, name one partition.",
			 "\"%s\" is not a stream", name);
	if (*PQgetvalue(found, 0, 2) != 't')
		fail("Reading a stream takes SELECT on it.", "permission denied for stream \"%s\"", name);
	relid = checked(strdup(PQgetvalue(found, 0, 0)));
	PQclear(found);
	return relid;
}

static int64_t
number_at(const PGresult *result, int column)
{
	return strtoll(PQgetvalue(result, 0, column), NULL, 10);
}

static bool
read_extent(const Tail *tail, Extent *extent)
{
	const char *values[] = {tail->relid, tail->options->consumer};
	PGresult *result = database_query(tail->database, extent_sql, 2, values);

	/* The view does not wait for a lock on the stream, but this function does. */
	if (result != NULL && PQntuples(result) > 0 && PQgetisnull(result, 0, 2))
	{
		PQclear(result);
		PQclear(database_query(tail->database, "SELECT weir.watermark($1::oid)", 1, values));
		result = database_query(tail->database, extent_sql, 2, values);
	}
	if (result == NULL)
		return false;
	if (PQntuples(result) == 0)
		fail(NULL, "stream \"%s\" was dropped, or may no longer be read", tail->options->stream);
	if (!PQgetisnull(result, 0, 5) && number_at(result, 2) <= tail->position)
		fail("The server's log has more.", "new rows of stream \"%s\" get no offsets: %s",
			 tail->options->stream, PQgetvalue(result, 0, 5));
	*extent = (Extent){checked(strdup(PQgetvalue(result, 0, 0))), number_at(result, 1),
					   number_at(result, 2), number_at(result, 3), number_at(result, 4)};
	PQclear(result);
	return true;
}

static void
choose_position(Tail *tail, const Extent *extent)
{
	const Options *options = tail->options;
	int64_t end = extent->next_offset + extent->pending_rows;

	if (options->consumer != NULL)
		tail->position = extent->consumer_position;
	else if (!tail->has_position && options->has_from)
		tail->position = options->from;
	else if (!tail->has_position)
		tail->position = options->last_rows < end - extent->first_offset ?
							 end - options->last_rows :
							 extent->first_offset;
	if (!tail->has_position)
		tail->last_offset = options->follows ? INT64_MAX : end;
	tail->has_position = true;

	if (options->consumer == NULL && tail->position < extent->first_offset)
	{
		note("warning: the %" PRId64 " rows before offset %" PRId64 " have expired",
			 extent->first_offset - tail->position, extent->first_offset);
		tail->position = extent->first_offset;
	}
}

/* A json column may hold line breaks, but only as white space. */
static void
fetch_json(const Tail *tail, const char *source, FILE *target)
{
	char *sql =
		format_text("SELECT translate(row_to_json(r.*)::text, E'\\r\\n', '  ') FROM %s r", source);
	PGresult *rows = database_query(tail->database, sql, 0, NULL);

	for (int i = 0; i < PQntuples(rows); i++)
		fprintf(target, "%s\n", PQgetvalue(rows, i, 0));
	PQclear(rows);
	free(sql);
}

static void
fetch_csv(const Tail *tail, const char *source, FILE *target)
{
	char *sql = format_text("COPY (SELECT * FROM %s) TO STDOUT (FORMAT csv, HEADER %s)", source,
							tail->has_header ? "off" : "on");

	database_copy_out(tail->database, sql, target);
	free(sql);
}

static int64_t
batch_rows(const Tail *tail, int64_t end)
{
	int64_t left = (end < tail->last_offset ? end : tail->last_offset) - tail->position;

	return left < 0 ? 0 : left < BATCH_ROWS ? left : BATCH_ROWS;
}

/* Returns how many offsets the batch spans; 0 for a consumer, whose position the server keeps. */
static int64_t
fetch_batch(Tail *tail, FILE *target)
{
	const Options *options = tail->options;
	int64_t span = 0;
	char *source = NULL;
	Extent extent;

	if (!read_extent(tail, &extent))
		return 0;
	choose_position(tail, &extent);
	if (options->consumer != NULL)
		source = format_text("weir.read(NULL::%s, %s, %" PRId64 ", '%s')", extent.row_type,
							 tail->quoted_consumer, batch_rows(tail, INT64_MAX),
							 options->follows ? CONSUMER_WAIT : "0 s");
	else if ((span = batch_rows(tail, extent.next_offset)) > 0 || !tail->has_header)
		source = format_text("weir.slice(NULL::%s, %" PRId64 ", %" PRId64 ")", extent.row_type,
							 tail->position, tail->position + span);
	if (source != NULL)
		(options->as_json ? fetch_json : fetch_csv)(tail, source, target);
	free(source);
	free(extent.row_type);
	return span;
}

/* Returns how long to wait before the next batch. */
static int
print_batch(Tail *tail)
{
	Database *database = tail->database;
	bool is_consumer = tail->options->consumer != NULL;
	Buffer batch;
	int64_t span;

	buffer_open(&batch);
	database_begin(database, is_consumer ? "BEGIN ISOLATION LEVEL READ COMMITTED" :
										   "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY");
	span = fetch_batch(tail, batch.file);
	buffer_close(&batch);

	/* A pager that has stopped reading must not hold a snapshot open, if that can be helped. */
	if (!is_consumer)
		(void) database_end(database);
	if (database->failure.message == NULL)
	{
		if (fwrite(batch.text, 1, batch.length, stdout) < batch.length || fflush(stdout) != 0)
			fail(NULL, "could not write the rows: %s", strerror(errno));
		tail->has_header = true;
		tail->position += span;
	}
	if (is_consumer)
		(void) database_end(database);
	free(batch.text);
	return database->failure.message != NULL ? RETRY_MS : is_consumer || span > 0 ? 0 : IDLE_MS;
}

void
tail_stream(Database *database, const Options *options)
{
	Tail tail = {database, options, .relid = find_stream(database, options->stream)};
	const Failure *failure = &database->failure;
	bool was_lost = false;

	if (options->consumer != NULL)
		tail.quoted_consumer =
			PQescapeLiteral(database->connection, options->consumer, strlen(options->consumer));
	if (options->consumer != NULL && tail.quoted_consumer == NULL)
		fail("Write it in UTF-8.", "invalid name of a consumer");
	do
	{
		int wait_ms = print_batch(&tail);

		/* A standby cancels a read whose pages the primary has used again. */
		if (failure->message != NULL && strcmp(failure->sqlstate, SERIALIZATION_FAILURE) != 0 &&
			!(failure->is_lost && options->follows))
			database_exit_with_failure(database);
		if (failure->is_lost && !was_lost)
			note("lost the server, and will try again: %s", failure->message);
		else if (was_lost && !failure->is_lost)
			note("connected again");
		was_lost = failure->is_lost;
		usleep((useconds_t) wait_ms * 1000);
	} while (!tail.has_header || tail.position < tail.last_offset);
	PQfreemem(tail.quoted_consumer);
	free(tail.relid);
}
