/*
 * time_limit.h
 *	  Keeps one role's work from holding a worker that others share.
 *
 * A piece of work for a role that is no superuser is cancelled after
 * weir.worker_timeout.  A role whose pieces have taken that long in all has had
 * its turn, and the rest of its work waits for the worker's next pass.
 */
#ifndef WEIR_TIME_LIMIT_H
#define WEIR_TIME_LIMIT_H

/*
 * Until the step of worker_attempt() ends, or the next call.  Users' code can trap the cancel.  If
 * it keeps doing so the worker exits, having called "give_up", which must keep the next from the
 * same.
 */
extern void time_limit_start(Oid payer, void (*give_up)(void *arg), void *arg);

/* If the time was up, the error (which may be NULL) is made to say so. */
extern void time_limit_stop(ErrorData *error);

extern const char *time_limit_message(void);

static inline bool
is_overrun(const ErrorData *error)
{
	return error != NULL && error->sqlerrcode == ERRCODE_INSUFFICIENT_RESOURCES;
}

extern void turns_begin_pass(void);
extern bool turn_is_over(Oid payer);

#endif
