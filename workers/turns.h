/*
 * turns.h
 *	  Keeps one role's work from holding a worker that others share.
 *
 * A piece of work for a role that is no superuser is cancelled after
 * weir.worker_timeout.  A role whose pieces have taken that long in all has had
 * its turn, and the rest of its work waits for the worker's next pass.
 */
#ifndef WEIR_TURNS_H
#define WEIR_TURNS_H

#include "catalog/time_limit.h"

/*
 * Times a piece of work, until the step of worker_attempt() ends or the next call.  If the limit
 * makes the worker exit, it first calls "give_up", which must keep the next worker from the same
 * work.
 */
extern void turn_start(Oid payer, void (*give_up)(void *arg), void *arg);

/* The same, for work that may take so many times as long */
extern void turn_start_long(Oid payer, int times, void (*give_up)(void *arg), void *arg);

/* If the time was up, the error (which may be NULL) is made to say so. */
extern void turn_stop(ErrorData *error);

extern const char *overrun_message(void);

extern void turns_begin_pass(void);
extern bool turn_is_over(Oid payer);

#endif
