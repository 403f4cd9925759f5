/*
 * options.h
 *	  The command line.
 */
#ifndef WEIRCTL_OPTIONS_H
#define WEIRCTL_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

typedef enum Command
{
	COMMAND_TAIL,
	COMMAND_MONITOR
} Command;

typedef enum PasswordPrompt
{
	PROMPT_IF_NEEDED,
	PROMPT_NEVER,
	PROMPT_ALWAYS
} PasswordPrompt;

/* A NULL string leaves the choice to libpq. */
typedef struct Login
{
	const char *host;
	const char *port;
	const char *user;
	const char *database;
	PasswordPrompt prompt;
} Login;

typedef struct Options
{
	Command command;
	Login login;

	const char *stream;
	const char *consumer;
	bool as_json;
	bool follows;
	bool has_from;
	int64_t from;
	int64_t last_rows;

	uint16_t http_port; /* 0 for any that is free */
} Options;

/* Exits after --help, --version or a mistake. */
extern Options options_parse(int argc, char **argv);

#endif
