/*
 * connection.h
 *	  One question to weir.tuning_server, over a connection of its own.
 */
#ifndef WEIR_CONNECTION_H
#define WEIR_CONNECTION_H

/* Its waits can be interrupted, and end with an error at the deadline. */
extern char *ask_tuning_server(const char *question, long timeout_ms);

#endif
