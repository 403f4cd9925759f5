/*
 * main.c
 *	  weirctl: follows a stream, or serves the monitor.
 *
 * It keeps nothing that the server does not, so any signal may simply end it.
 */
#include <stdlib.h>

#include "monitor.h"
#include "tail.h"

int
main(int argc, char **argv)
{
	Options options = options_parse(argc, argv);
	Database database;

	database_open(&database, &options.login);
	if (options.command == COMMAND_MONITOR)
		monitor_serve(&database, options.http_port);
	tail_stream(&database, &options);
	database_close(&database);
	return EXIT_SUCCESS;
}
