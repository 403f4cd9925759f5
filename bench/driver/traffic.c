#include "traffic.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ANSWER_TIMEOUT_MS (300 * 1000)

/* One thread and its share of the clients. */
typedef struct Lane
{
	const Traffic *traffic;
	Client *clients;
	int client_count;
	double deadline;
	Samples latencies;
	pthread_t thread;
} Lane;

static _Noreturn void
connection_failed(const Traffic *traffic, const Client *client)
{
	fatal("%s: %s", traffic->statement->workload->name, PQerrorMessage(client->connection));
}

/* A pipeline of one is, on the wire, just what PQexecPrepared sends. */
static void
send_pipeline(const Traffic *traffic, Client *client, double now)
{
	client->sent_at = now;
	for (int i = 0; i < traffic->depth; i++)
	{
		if (!statement_send(traffic->statement, client->connection, client->next_call++))
			connection_failed(traffic, client);
	}
	if (!PQpipelineSync(client->connection))
		connection_failed(traffic, client);
}

/* Takes what has arrived, and returns whether that ended the pipeline. */
static bool
receive_answers(const Traffic *traffic, Client *client)
{
	if (!PQconsumeInput(client->connection))
		connection_failed(traffic, client);

	while (!PQisBusy(client->connection))
	{
		PGresult *result = PQgetResult(client->connection);
		ExecStatusType status;

		/* A null follows each statement's result. */
		if (result == NULL)
			continue;
		status = PQresultStatus(result);
		PQclear(result);
		if (status == PGRES_PIPELINE_SYNC)
			return true;
		if (status != PGRES_TUPLES_OK)
			connection_failed(traffic, client);
	}
	return false;
}

static void
await_input(struct pollfd *sockets, int count)
{
	int ready;

	do
		ready = poll(sockets, count, ANSWER_TIMEOUT_MS);
	while (ready < 0 && errno == EINTR);
	if (ready <= 0)
		fatal("no answer from the server: %s", strerror(ready < 0 ? errno : ETIMEDOUT));
}

static void *
run_lane(void *argument)
{
	Lane *lane = argument;
	struct pollfd *sockets = allocate_zeroed(lane->client_count, sizeof(struct pollfd));
	int active = lane->client_count;

	for (int i = 0; i < lane->client_count; i++)
	{
		Client *client = &lane->clients[i];

		sockets[i] = (struct pollfd){.fd = PQsocket(client->connection), .events = POLLIN};
		if (!PQenterPipelineMode(client->connection))
			connection_failed(lane->traffic, client);
		send_pipeline(lane->traffic, client, now_seconds());
	}

	while (active > 0)
	{
		await_input(sockets, lane->client_count);
		for (int i = 0; i < lane->client_count; i++)
		{
			Client *client = &lane->clients[i];
			double now;

			if (sockets[i].revents == 0 || !receive_answers(lane->traffic, client))
				continue;
			now = now_seconds();
			samples_add(&lane->latencies, now - client->sent_at);
			if (now < lane->deadline)
			{
				send_pipeline(lane->traffic, client, now);
				continue;
			}
			if (!PQexitPipelineMode(client->connection))
				connection_failed(lane->traffic, client);
			sockets[i].fd = -1;
			active--;
		}
	}
	free(sockets);
	return NULL;
}

static int
count_lanes(int client_count)
{
	long processors = sysconf(_SC_NPROCESSORS_ONLN);

	return processors > 0 && processors < client_count ? (int) processors : client_count;
}

Tally
traffic_run(const Traffic *traffic, Samples *latencies)
{
	int lane_count = count_lanes(traffic->client_count);
	Lane *lanes = allocate_zeroed(lane_count, sizeof(Lane));
	double start = now_seconds();
	Tally tally = {0};

	for (int i = 0; i < lane_count; i++)
	{
		int first = traffic->client_count * i / lane_count;
		int end = traffic->client_count * (i + 1) / lane_count;

		lanes[i] = (Lane){.traffic = traffic,
						  .clients = traffic->clients + first,
						  .client_count = end - first,
						  .deadline = start + traffic->seconds};
		if (i > 0 && pthread_create(&lanes[i].thread, NULL, run_lane, &lanes[i]) != 0)
			fatal("could not start a thread");
	}
	run_lane(&lanes[0]);
	for (int i = 1; i < lane_count; i++)
		pthread_join(lanes[i].thread, NULL);
	tally.seconds = now_seconds() - start;

	for (int i = 0; i < lane_count; i++)
	{
		Samples *round_trips = &lanes[i].latencies;

		tally.statements += (double) round_trips->count * traffic->depth;
		for (size_t j = 0; latencies != NULL && j < round_trips->count; j++)
			samples_add(latencies, round_trips->values[j]);
		samples_free(round_trips);
	}
	free(lanes);
	return tally;
}
