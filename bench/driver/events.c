#include "events.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "options.h"

#define MESSAGE_BYTES 65536

#define BINARY_HEADER_BYTES 19
#define BINARY_TRAILER_BYTES 2

const char *const store_tables[NUM_STORES] = {"into_heap", "into_stream"};

const Dataset stream_dataset = {.scale = "1", .at_target_scale = true};

PGconn *
events_connect(void)
{
	PGconn *connection = db_connect(NULL);

	db_run(connection, "SET weir.require = on; SET TimeZone = UTC");
	return connection;
}

EventFile
event_file_write(PGconn *connection, const char *source, const char *format_name)
{
	EventFile file = {.source = source, .format = format_name};
	char *count = format("SELECT count(*) FROM %s", source);
	FILE *input;

	file.path = format("%s/%s.%s", options.stream_directory, source, format_name);
	db_run(connection, "COPY %s TO $path$%s$path$ (FORMAT %s)", source, file.path, format_name);
	file.rows = db_number(connection, count, NULL);
	file.size = (size_t) db_number(connection, "SELECT size FROM pg_stat_file($1)", file.path);
	file.bytes = allocate_zeroed(file.size, 1);
	input = fopen(file.path, "rb");
	if (input == NULL || fread(file.bytes, 1, file.size, input) != file.size)
		fatal("could not read \"%s\"; the server must be on this machine", file.path);
	fclose(input);
	free(count);
	return file;
}

void
event_file_free(EventFile *file)
{
	free(file->path);
	free(file->bytes);
}

void
stores_create(PGconn *connection, const char *source, const char *stream_options)
{
	db_run(connection,
		   "DROP TABLE IF EXISTS into_heap, into_stream;"
		   "CREATE TABLE into_heap (LIKE %s) USING heap WITH (autovacuum_enabled = off);"
		   "CREATE TABLE into_stream (LIKE %s) USING weir_stream WITH (weir.event_time = 'ts'%s%s)",
		   source, source, *stream_options ? ", " : "", stream_options);
	db_run(connection, "CHECKPOINT");
}

void
stores_compare(PGconn *connection, const char *what)
{
	static const char same[] =
		"SELECT ((SELECT (count(*), sum(hash_record(t))) FROM into_heap t) ="
		"        (SELECT (count(*), sum(hash_record(t))) FROM into_stream t))::int";

	if (db_number(connection, same, NULL) != 1)
		report_failure("%s: the stream's rows are not heap's", what);
}

double
store_bytes(PGconn *connection, Store store)
{
	return db_number(connection, "SELECT pg_total_relation_size($1)", store_tables[store]);
}

void
wait_until_sealed(PGconn *connection)
{
	db_run(connection, "SELECT weir.sync('10 min')");
}

void
copy_from_file(PGconn *connection, Store store, const EventFile *file)
{
	db_run(connection, "COPY %s FROM $path$%s$path$ (FORMAT %s)", store_tables[store], file->path,
		   file->format);
}

static void
send_bytes(PGconn *connection, const char *bytes, size_t size)
{
	for (size_t sent = 0; sent < size; sent += MESSAGE_BYTES)
	{
		size_t length = size - sent < MESSAGE_BYTES ? size - sent : MESSAGE_BYTES;

		if (PQputCopyData(connection, bytes + sent, (int) length) != 1)
			fatal("%s", PQerrorMessage(connection));
	}
}

void
copy_from_client(PGconn *connection, Store store, const EventFile *file, int times)
{
	char *sql = format("COPY %s FROM STDIN (FORMAT %s)", store_tables[store], file->format);
	bool is_binary = strcmp(file->format, "binary") == 0;
	size_t header = is_binary ? BINARY_HEADER_BYTES : 0;
	size_t trailer = is_binary ? BINARY_TRAILER_BYTES : 0;
	PGresult *result = PQexec(connection, sql);

	if (PQresultStatus(result) != PGRES_COPY_IN)
		fatal("%sat: %s", PQerrorMessage(connection), sql);
	PQclear(result);

	send_bytes(connection, file->bytes, header);
	for (int i = 0; i < times; i++)
		send_bytes(connection, file->bytes + header, file->size - header - trailer);
	send_bytes(connection, file->bytes + file->size - trailer, trailer);
	if (PQputCopyEnd(connection, NULL) != 1)
		fatal("%s", PQerrorMessage(connection));
	while ((result = PQgetResult(connection)) != NULL)
		PQclear(db_check(connection, result, sql));
	free(sql);
}
