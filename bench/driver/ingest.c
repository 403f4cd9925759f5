#include "ingest.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "duckdb.h"
#include "events.h"
#include "options.h"

#define DEFAULT_ROUNDS 5
#define COMMITS_IN_ROUND 300
#define TRICKLED_ROWS 200000

typedef struct BulkLoad
{
	const char *name;
	const char *source;
	const char *format;
	bool from_client;
	bool beside_duckdb;

	/* Against heap; zero for none */
	double min_ratio;
	double aim_ratio;
	double max_size_ratio;
} BulkLoad;

static const BulkLoad bulk_loads[] = {
	{"bids, binary file", "bids", "binary", .min_ratio = 4, .aim_ratio = 8, .max_size_ratio = 0.25},
	{"bids, CSV file", "bids", "csv", .min_ratio = 2.5, .beside_duckdb = true},
	{"bids, binary over a socket", "bids", "binary", .from_client = true},
	{"bids, CSV over a socket", "bids", "csv", .from_client = true},
	{"visits, binary file", "visits", "binary", .from_client = false},
	{"visits, CSV file", "visits", "csv", .from_client = false},
};

static const BulkLoad full_arena_load = {"bids, binary file, full arena", "bids", "binary",
										 .min_ratio = 4};

/* Rows a second in each round */
typedef struct Rates
{
	Samples stores[NUM_STORES];
	Samples ratios;
} Rates;

static int
rounds(void)
{
	return options.rounds > 0 ? options.rounds : DEFAULT_ROUNDS;
}

static void
rates_add(Rates *rates, const double rate[NUM_STORES])
{
	for (Store store = 0; store < NUM_STORES; store++)
		samples_add(&rates->stores[store], rate[store]);
	samples_add(&rates->ratios, rate[STORE_STREAM] / rate[STORE_HEAP]);
}

/* Frees the rates, and returns the median ratio. */
static double
rates_print(Rates *rates, const char *name)
{
	double ratio = samples_quantile(&rates->ratios, 0.5);

	printf("%-32s", name);
	for (Store store = 0; store < NUM_STORES; store++)
	{
		printf(" %11.0f", samples_quantile(&rates->stores[store], 0.5));
		samples_free(&rates->stores[store]);
	}
	printf(" %6.2f  %.2f to %.2f\n", ratio, samples_quantile(&rates->ratios, 0),
		   samples_quantile(&rates->ratios, 1));
	samples_free(&rates->ratios);
	return ratio;
}

/* Returns the stream's size over heap's. */
static double
print_sizes(PGconn *connection, double rows)
{
	double heap = store_bytes(connection, STORE_HEAP);
	double stream = store_bytes(connection, STORE_STREAM);

	printf("%-32s %11.1f %11.1f %6.2f\n", "  bytes a row", heap / rows, stream / rows,
		   stream / heap);
	return stream / heap;
}

/* A stream's time includes the sealing of its rows. */
static double
time_bulk_load(PGconn *connection, const BulkLoad *load, const EventFile *file, Store store)
{
	double start = now_seconds();

	if (load->from_client)
		copy_from_client(connection, store, file, 1);
	else
		copy_from_file(connection, store, file);
	if (store == STORE_STREAM)
		wait_until_sealed(connection);
	return now_seconds() - start;
}

static void
report_duckdb(Samples *rates, Samples *ratios, const char *name)
{
	double ratio = samples_quantile(ratios, 0.5);

	printf("%-32s %11.0f %11s %6.2f\n", "  DuckDB, one thread", samples_quantile(rates, 0.5), "",
		   ratio);
	report_target(&stream_dataset, ratio, AIM, 1, "%s: stream / DuckDB", name);
	samples_free(rates);
	samples_free(ratios);
}

static void
measure_bulk_load(PGconn *connection, const BulkLoad *load)
{
	EventFile file = event_file_write(connection, load->source, load->format);
	Rates rates = {0};
	Samples duckdb_rates = {0};
	Samples duckdb_ratios = {0};
	double ratio;

	for (int round = 0; round < rounds(); round++)
	{
		double rate[NUM_STORES];

		stores_create(connection, load->source, "");
		for (int turn = 0; turn < NUM_STORES; turn++)
		{
			Store store = (round + turn) % NUM_STORES;

			rate[store] = file.rows / time_bulk_load(connection, load, &file, store);
		}
		rates_add(&rates, rate);
		if (load->beside_duckdb && options.duckdb != NULL)
		{
			double duckdb_rate = file.rows / duckdb_load_seconds(&file);

			samples_add(&duckdb_rates, duckdb_rate);
			samples_add(&duckdb_ratios, rate[STORE_STREAM] / duckdb_rate);
		}
	}
	stores_compare(connection, load->name);

	ratio = rates_print(&rates, load->name);
	report_target(&stream_dataset, ratio, AT_LEAST, load->min_ratio, "%s: stream / heap",
				  load->name);
	report_target(&stream_dataset, ratio, AIM, load->aim_ratio, "%s: stream / heap", load->name);
	if (duckdb_rates.count > 0)
		report_duckdb(&duckdb_rates, &duckdb_ratios, load->name);
	report_target(&stream_dataset, print_sizes(connection, file.rows), AT_MOST,
				  load->max_size_ratio, "%s: size / heap's", load->name);
	unlink(file.path);
	event_file_free(&file);
}

static double
time_commits(PGconn *connection, Store store, const PGresult *bids, int first)
{
	double start = now_seconds();

	for (int row = first; row < first + COMMITS_IN_ROUND; row++)
	{
		const char *values[4];

		for (int i = 0; i < lengthof(values); i++)
			values[i] = PQgetvalue(bids, row, i);
		PQclear(db_check(connection,
						 PQexecPrepared(connection, store_tables[store], lengthof(values), values,
										NULL, NULL, 0),
						 "a one-row transaction"));
	}
	return now_seconds() - start;
}

/* The disk's flushes vary much, so this has more rounds, and short ones. */
static void
measure_commits(PGconn *connection)
{
	static const char name[] = "one-row transactions";
	int commit_rounds = 3 * rounds();
	char *query = format("SELECT * FROM bids LIMIT %d", commit_rounds * COMMITS_IN_ROUND);
	PGresult *bids = db_query(connection, query, 0, NULL);
	Rates rates = {0};

	stores_create(connection, "bids", "");
	for (Store store = 0; store < NUM_STORES; store++)
		db_run(connection, "PREPARE %s AS INSERT INTO %s VALUES ($1, $2, $3, $4)",
			   store_tables[store], store_tables[store]);
	for (int round = 0; round < commit_rounds; round++)
	{
		double rate[NUM_STORES];

		for (int turn = 0; turn < NUM_STORES; turn++)
		{
			Store store = (round + turn) % NUM_STORES;

			rate[store] =
				COMMITS_IN_ROUND / time_commits(connection, store, bids, round * COMMITS_IN_ROUND);
		}
		rates_add(&rates, rate);
	}
	stores_compare(connection, name);
	report_target(&stream_dataset, rates_print(&rates, name), AT_LEAST, 0.8, "%s: stream / heap",
				  name);
	PQclear(bids);
	free(query);
}

static void
measure_trickled_size(PGconn *connection)
{
	static const char name[] = "rows that came one by one";

	stores_create(connection, "bids", "");
	for (Store store = 0; store < NUM_STORES; store++)
		db_run(connection, "CALL trickle('%s', %d)", store_tables[store], TRICKLED_ROWS);

	/* This commit waits for the disk, and so for those before it. */
	db_run(connection, "SELECT pg_logical_emit_message(true, '', '')");
	wait_until_sealed(connection);
	stores_compare(connection, name);
	puts(name);
	report_target(&stream_dataset, print_sizes(connection, TRICKLED_ROWS), AT_MOST, 0.5,
				  "%s: size / heap's", name);
}

/* Returns whether there was room.  If not, it leaves nothing for the loader to keep trying. */
static bool
add_filler(PGconn *connection, int number, int rows)
{
	db_run(connection,
		   "CREATE TABLE filler_%d AS SELECT id, random() AS r FROM generate_series(1, %d) id;"
		   "SELECT weir.accelerate('filler_%d', 'SELECT r FROM filler_%d WHERE id = $1')",
		   number, rows, number, number);
	wait_until_sealed(connection);
	if (db_number(connection, "SELECT count(*) FROM weir.statements WHERE state <> 'ready'",
				  NULL) == 0)
		return true;
	db_run(connection, "SELECT weir.decelerate('filler_%d'); DROP TABLE filler_%d", number, number);
	return false;
}

/* With ever smaller tables, until not even one row fits */
static void
fill_arena(PGconn *connection)
{
	int rows = (int) db_number(connection, "SELECT total_bytes / 256 FROM weir.arena", NULL);
	double used;

	for (int number = 0; rows > 0; number++)
	{
		if (!add_filler(connection, number, rows))
			rows /= 4;
	}
	used = db_number(connection, "SELECT used_bytes::float8 / total_bytes FROM weir.arena", NULL);
	printf("the arena is %.1f%% full, and takes no more\n", 100 * used);
}

void
measure_ingest(void)
{
	PGconn *connection = events_connect();

	printf("\n== ingest, rows a second\n%-32s %11s %11s %6s  %s\n", "", "heap", "stream", "ratio",
		   "range");
	for (int i = 0; i < lengthof(bulk_loads); i++)
		measure_bulk_load(connection, &bulk_loads[i]);
	measure_commits(connection);
	measure_trickled_size(connection);
	fill_arena(connection);
	measure_bulk_load(connection, &full_arena_load);
	PQfinish(connection);
}
