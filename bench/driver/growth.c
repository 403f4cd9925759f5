#include "growth.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "events.h"

#define FEW_ROWS 10000000
#define MANY_ROWS 100000000

/* What counts as flat */
#define MAX_GROWTH 1.5

#define SAMPLE_MICROSECONDS 20000

/* Peaks of private memory, in bytes, kept by a thread */
typedef struct MemoryWatch
{
	int writer_pid;
	double writer;
	double sealer;
	atomic_bool stopping;
} MemoryWatch;

/* Zero if there is no such process */
static double
private_bytes(int pid)
{
	static const char label[] = "RssAnon:";
	char *path = format("/proc/%d/status", pid);
	FILE *status = fopen(path, "r");
	char line[256];
	double bytes = 0;

	free(path);
	if (status == NULL)
		return 0;
	while (fgets(line, sizeof(line), status) != NULL)
	{
		if (strncmp(line, label, strlen(label)) == 0)
			bytes = 1024 * strtod(line + strlen(label), NULL);
	}
	fclose(status);
	return bytes;
}

static void
raise_peak(double *peak, int pid)
{
	double bytes = private_bytes(pid);

	if (bytes > *peak)
		*peak = bytes;
}

static void *
watch_memory(void *argument)
{
	static const char sealer[] =
		"SELECT max(pid) FROM pg_stat_activity WHERE backend_type = 'weir sealer'";
	MemoryWatch *watch = argument;
	PGconn *connection = db_connect(NULL);
	bool is_last;

	do
	{
		usleep(SAMPLE_MICROSECONDS);
		is_last = atomic_load(&watch->stopping);
		raise_peak(&watch->writer, watch->writer_pid);
		raise_peak(&watch->sealer, (int) db_number(connection, sealer, NULL));
	} while (!is_last);
	PQfinish(connection);
	return NULL;
}

static void
watch_one_copy(MemoryWatch *watch, const EventFile *file, double rows)
{
	PGconn *connection = events_connect();
	pthread_t thread;

	stores_create(connection, file->source, "");
	watch->writer_pid = PQbackendPID(connection);
	if (pthread_create(&thread, NULL, watch_memory, watch) != 0)
		fatal("could not start a thread");
	copy_from_client(connection, STORE_STREAM, file, (int) (rows / file->rows));
	wait_until_sealed(connection);
	atomic_store(&watch->stopping, true);
	pthread_join(thread, NULL);

	if (watch->writer == 0 || watch->sealer == 0)
		fatal("could not read the memory of the writer and the sealer");
	if (db_number(connection, "SELECT count(*) FROM into_stream", NULL) != rows)
		report_failure("the stream does not hold the %.0f rows sent", rows);
	PQfinish(connection);
}

static void
report_flat(const char *name, double early, double late)
{
	printf("%-40s %8.1f %8.1f\n", name, early / MEGABYTE, late / MEGABYTE);
	report_target(&stream_dataset, late / early, AT_MOST, MAX_GROWTH, "%s: growth", name);
}

/* Each COPY starts "pause" seconds after the last, or later.  "early" of them settle the size. */
static void
measure_disk(const EventFile *file, const char *option, int early, int copies, double pause)
{
	PGconn *connection = events_connect();
	double early_bytes = 0;
	char *name = format("disk with %s", option);

	stores_create(connection, file->source, option);
	for (int i = 1; i <= copies; i++)
	{
		double next = now_seconds() + pause;
		double spare;

		copy_from_file(connection, STORE_STREAM, file);
		wait_until_sealed(connection);
		if (i == early)
			early_bytes = store_bytes(connection, STORE_STREAM);
		spare = next - now_seconds();
		if (spare > 0)
			usleep((useconds_t) (spare * 1e6));
	}
	report_flat(name, early_bytes, store_bytes(connection, STORE_STREAM));
	free(name);
	PQfinish(connection);
}

void
measure_growth(void)
{
	PGconn *connection = events_connect();
	EventFile file = event_file_write(connection, "bids", "binary");
	int few_copies = (int) (FEW_ROWS / file.rows);
	int many_copies = (int) (MANY_ROWS / file.rows);
	MemoryWatch few = {0};
	MemoryWatch many = {0};

	PQfinish(connection);
	printf("\n== growth, MB\n%-40s %7dM %7dM rows\n", "", FEW_ROWS / 1000000, MANY_ROWS / 1000000);
	watch_one_copy(&few, &file, FEW_ROWS);
	watch_one_copy(&many, &file, MANY_ROWS);
	report_flat("writer's private memory", few.writer, many.writer);
	report_flat("sealer's private memory", few.sealer, many.sealer);
	measure_disk(&file, "weir.max_size = '32MB'", few_copies, many_copies, 0);
	measure_disk(&file, "weir.retention = '500 ms'", few_copies, many_copies, 0.4);
	unlink(file.path);
	event_file_free(&file);
}
