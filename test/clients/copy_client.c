/*
 * Sends its standard input to a COPY in messages of a given size, or of one line each if that is 0.
 * Then it ends the data, or else fails the COPY with the reason given.  The command tag goes to
 * the standard output, and the server's messages to the standard error.
 *
 * Usage: copy_client SQL BYTES [REASON]
 */
#include <libpq-fe.h>
#include <stdio.h>
#include <stdlib.h>

static size_t
read_message(char *buffer, size_t capacity, size_t bytes)
{
	size_t length = 0;
	int byte;

	while (length < capacity && (byte = getchar()) != EOF)
	{
		buffer[length++] = (char) byte;
		if (bytes > 0 ? length == bytes : byte == '\n')
			break;
	}
	return length;
}

int
main(int argc, char **argv)
{
	static char buffer[1 << 20];
	PGconn *connection;
	PGresult *result;
	size_t length;

	if (argc < 3)
		return EXIT_FAILURE;
	connection = PQconnectdb("");
	result = PQexec(connection, argv[1]);
	if (PQresultStatus(result) == PGRES_COPY_IN)
	{
		while ((length = read_message(buffer, sizeof(buffer), strtoul(argv[2], NULL, 10))) > 0)
		{
			if (PQputCopyData(connection, buffer, (int) length) != 1 || PQflush(connection) != 0)
				break;
		}
		PQputCopyEnd(connection, argv[3]);
		PQclear(result);
		result = PQgetResult(connection);
	}
	puts(PQcmdStatus(result));
	fputs(PQresultErrorMessage(result), stderr);
	PQclear(result);
	PQfinish(connection);
	return EXIT_SUCCESS;
}
