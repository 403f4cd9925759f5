/*
 * monitor.h
 *	  weirctl monitor.
 */
#ifndef WEIRCTL_MONITOR_H
#define WEIRCTL_MONITOR_H

#include "database.h"

/* Prints the page's address, and serves it until a signal ends the program. */
extern _Noreturn void monitor_serve(Database *database, uint16_t port);

#endif
