/*
 * confine.h
 *	  Runs code that a role has written, in another's session or in a worker.
 *
 * A caller combines what it needs of these:
 *
 * - act_as_owner() or restrict_to_role() gives the code its owner's rights alone, as a
 *   security-restricted operation;
 * - attempt_and_undo() keeps it from leaving a change, a lock or a setting behind;
 * - a TimeLimit (see time_limit.h) keeps it from holding the process.
 *
 * An abort restores the role and the settings by itself.
 */
#ifndef WEIR_CONFINE_H
#define WEIR_CONFINE_H

typedef struct Caller
{
	Oid role;
	int security;
	int settings_level;
	int temporary_flag; /* what MyXactFlags had of it */
} Caller;

/*
 * The owner's code sees nothing of the caller's first on its path, and leaves no setting or
 * temporary object behind.
 */
extern Caller act_as_owner(Oid owner, const char *search_path);
extern void return_to_caller(Caller caller);

/* Changes only the role, for the rest of an attempt or of a worker's transaction. */
extern void restrict_to_role(Oid role);

/* A temporary type comes first on any path, so it could be made to stand for a built-in one. */
extern void refuse_temporary_objects(void) __attribute__((noreturn));

/* Lasts until the attempt, or the current level of settings, ends. */
extern void set_locally(const char *setting, const char *value);

/*
 * Starts a level of settings under which values read back from text as they were written.  Returns
 * the level to give to AtEOXact_GUC().
 */
extern int use_exact_formats(void);

/* The same, and names are written with their schemas. */
extern int use_exact_settings(void);

/*
 * Runs the step in a read-only subtransaction that is then rolled back.  Returns its error, unless
 * that is meant for the caller, as a cancel is.
 */
extern ErrorData *attempt_and_undo(void (*step)(void *arg), void *arg);

/*
 * For the rest of the attempt, refuses to run any function but an immutable one whose owner has the
 * current role's privileges.  A text that was sent once may mean something else now, or under a
 * guessed path, and even reading a literal runs the constraints of the domains in it.
 */
extern void attempt_distrust_functions(void);

#endif
