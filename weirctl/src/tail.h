/*
 * tail.h
 *	  weirctl tail.
 */
#ifndef WEIRCTL_TAIL_H
#define WEIRCTL_TAIL_H

#include "database.h"

/* Returns only under --no-follow. */
extern void tail_stream(Database *database, const Options *options);

#endif
