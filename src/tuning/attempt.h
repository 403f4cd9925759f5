/*
 * attempt.h
 *	  Tries something out, and leaves no lock, setting or change behind.
 */
#ifndef WEIR_ATTEMPT_H
#define WEIR_ATTEMPT_H

/*
 * Runs the step in a read-only subtransaction that is then rolled back.  Returns its error, unless
 * that is meant for the caller, as a cancel is.
 */
extern ErrorData *attempt_and_undo(void (*step)(void *arg), void *arg);

/* Until the attempt ends */
extern void attempt_set(const char *setting, const char *value);
extern void attempt_act_for(Oid role);

/*
 * Likewise.  A text that was sent once may mean something else now, or under a guessed path, and to
 * read a literal runs the constraints of the domains in it.  This refuses to run any function but
 * an immutable one whose owner has the current role's privileges.
 */
extern void attempt_distrust_functions(void);

#endif
