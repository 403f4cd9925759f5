/*
 * What the parts of the streams section share: files of events, and a heap table and a stream to
 * load them into.  bench/streams/load.sql must have been run.
 */
#ifndef BENCH_EVENTS_H
#define BENCH_EVENTS_H

#include "db.h"
#include "report.h"

typedef enum Store
{
	STORE_HEAP,
	STORE_STREAM,
	NUM_STORES
} Store;

typedef struct EventFile
{
	const char *source; /* the table that it was written from */
	const char *format;
	char *path;
	double rows;
	char *bytes;
	size_t size;
} EventFile;

extern const char *const store_tables[NUM_STORES];

/* For report_target() */
extern const Dataset stream_dataset;

/* A COPY on this connection fails unless it takes the fast path. */
extern PGconn *events_connect(void);

extern EventFile event_file_write(PGconn *connection, const char *source, const char *format_name);
extern void event_file_free(EventFile *file);

/* Makes both tables afresh, like the source.  The options, perhaps none, are more for the stream.
 */
extern void stores_create(PGconn *connection, const char *source, const char *stream_options);

/* Reports a failure unless they hold the same rows. */
extern void stores_compare(PGconn *connection, const char *what);

extern double store_bytes(PGconn *connection, Store store);
extern void wait_until_sealed(PGconn *connection);

extern void copy_from_file(PGconn *connection, Store store, const EventFile *file);

/* One COPY, which gets the file's rows so many times over */
extern void copy_from_client(PGconn *connection, Store store, const EventFile *file, int times);

#endif
