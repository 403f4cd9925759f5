/*
 * monitor.c
 *	  The HTTP server.  It takes one request at a time.
 *
 *	/TOKEN/						the page
 *	/TOKEN/page.js, page.css
 *	/TOKEN/NAME.sql?v=...&v=...	the outcome of that query; see answer.h
 *
 * The token is in the path, and not in a cookie, which a browser would also
 * send to every other port of the host.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "answer.h"
#include "assets.h"
#include "monitor.h"
#include "util.h"

#define TOKEN_BYTES 16
#define PREFIX_LENGTH (2 * TOKEN_BYTES + 2)
#define MAX_VALUES 4
#define MAX_CONNECTIONS 64U
#define IDLE_SECONDS 30U

#define PLAIN_TEXT "text/plain; charset=utf-8"

typedef struct Monitor
{
	Database *database;
	char prefix[PREFIX_LENGTH + 1]; /* the token, between slashes */
} Monitor;

typedef struct Values
{
	int count; /* may exceed MAX_VALUES */
	const char *texts[MAX_VALUES];
} Values;

/* With trusted types and no policy, the browser refuses to turn any string into markup. */
static const char *const headers[][2] = {
	{"Content-Security-Policy",
	 "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
	 "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
	 "require-trusted-types-for 'script'; trusted-types 'none'"},
	{"Cache-Control", "no-store"},
	{"Referrer-Policy", "no-referrer"},
	{"X-Content-Type-Options", "nosniff"},
	{"Allow", "GET, HEAD"}};

static const char *const content_types[][2] = {{".html", "text/html; charset=utf-8"},
											   {".js", "text/javascript; charset=utf-8"},
											   {".css", "text/css; charset=utf-8"}};

static enum MHD_Result
respond(struct MHD_Connection *connection, unsigned int status, const char *type, const char *body)
{
	struct MHD_Response *response = checked(
		MHD_create_response_from_buffer(strlen(body), (void *) body, MHD_RESPMEM_MUST_COPY));
	enum MHD_Result result = MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);

	for (size_t i = 0; result == MHD_YES && i < sizeof(headers) / sizeof(headers[0]); i++)
		result = MHD_add_response_header(response, headers[i][0], headers[i][1]);
	if (result == MHD_YES)
		result = MHD_queue_response(connection, status, response);
	MHD_destroy_response(response);
	return result;
}

/* Takes the same time however much of the token is right. */
static bool
has_token(const Monitor *monitor, const char *path)
{
	volatile int difference = 0;

	if (strlen(path) < PREFIX_LENGTH)
		return false;
	for (int i = 0; i < PREFIX_LENGTH; i++)
		difference |= path[i] ^ monitor->prefix[i];
	return difference == 0;
}

static const Asset *
find_asset(const char *name)
{
	for (const Asset *asset = assets; asset->name != NULL; asset++)
	{
		if (strcmp(asset->name, *name == '\0' ? "index.html" : name) == 0)
			return asset;
	}
	return NULL;
}

/* NULL for a query */
static const char *
content_type(const Asset *asset)
{
	for (size_t i = 0; i < sizeof(content_types) / sizeof(content_types[0]); i++)
	{
		if (strcmp(strrchr(asset->name, '.'), content_types[i][0]) == 0)
			return content_types[i][1];
	}
	return NULL;
}

static enum MHD_Result
add_value(void *context, enum MHD_ValueKind kind, const char *key, const char *text)
{
	Values *values = context;

	if (values->count < MAX_VALUES)
		values->texts[values->count] = text;
	values->count++;
	return MHD_YES;
}

static enum MHD_Result
respond_to_query(const Monitor *monitor, struct MHD_Connection *connection, const Asset *query)
{
	Values values = {0};
	enum MHD_Result result;
	char *json;

	MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, add_value, &values);
	if (values.count > MAX_VALUES)
		return respond(connection, MHD_HTTP_BAD_REQUEST, PLAIN_TEXT, "Too many values.\n");
	json = answer_query(monitor->database, query->text, values.count, values.texts);
	result = respond(connection, MHD_HTTP_OK, "application/json", json);
	free(json);
	return result;
}

static enum MHD_Result
handle_request(void *context, struct MHD_Connection *connection, const char *path,
			   const char *method, const char *version, const char *upload, size_t *upload_size,
			   void **request)
{
	const Monitor *monitor = context;
	const Asset *asset;

	if (!has_token(monitor, path))
		return respond(connection, MHD_HTTP_FORBIDDEN, PLAIN_TEXT,
					   "The token is missing or wrong. Open the address that weirctl printed.\n");
	if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
		return respond(connection, MHD_HTTP_METHOD_NOT_ALLOWED, PLAIN_TEXT,
					   "The monitor only reads.\n");

	/* An answer to the first call, which has only the headers, would close the connection. */
	if (*request == NULL || *upload_size != 0)
	{
		*request = context;
		*upload_size = 0;
		return MHD_YES;
	}
	if ((asset = find_asset(path + PREFIX_LENGTH)) == NULL)
		return respond(connection, MHD_HTTP_NOT_FOUND, PLAIN_TEXT, "There is no such page.\n");
	if (content_type(asset) == NULL)
		return respond_to_query(monitor, connection, asset);
	return respond(connection, MHD_HTTP_OK, content_type(asset), asset->text);
}

static void
make_token(Monitor *monitor)
{
	unsigned char random[TOKEN_BYTES];

	if (getentropy(random, sizeof(random)) != 0)
		fail(NULL, "could not make a token: %s", strerror(errno));
	for (int i = 0; i < TOKEN_BYTES; i++)
		snprintf(monitor->prefix + 1 + 2 * i, 3, "%02x", random[i]);
	monitor->prefix[0] = monitor->prefix[PREFIX_LENGTH - 1] = '/';
}

void
monitor_serve(Database *database, uint16_t port)
{
	Monitor monitor = {.database = database};
	struct sockaddr_in address = {
		.sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	struct MHD_Daemon *daemon;

	make_token(&monitor);
	database->patience_ms = ANSWER_PATIENCE_MS;
	daemon = MHD_start_daemon(MHD_USE_AUTO, port, NULL, NULL, handle_request, &monitor,
							  MHD_OPTION_SOCK_ADDR, &address, MHD_OPTION_CONNECTION_LIMIT,
							  MAX_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS,
							  MHD_OPTION_END);
	if (daemon == NULL)
		fail("Choose another with --http-port.", "could not listen on port %d: %s", port,
			 strerror(errno));

	printf("http://127.0.0.1:%d%s\n", MHD_get_daemon_info(daemon, MHD_DAEMON_INFO_BIND_PORT)->port,
		   monitor.prefix);
	fflush(stdout);
	while (MHD_run_wait(daemon, -1) == MHD_YES)
		continue;
	fail(NULL, "the HTTP server has failed");
}
