/*
 * owner.h
 *	  Runs what a role has written as that role, in another's session.
 *
 * The owner's code sees nothing of the caller's first on its path, and leaves no
 * setting or temporary object behind.  An abort undoes it all by itself.
 */
#ifndef WEIR_OWNER_H
#define WEIR_OWNER_H

typedef struct Caller
{
	Oid role;
	int security;
	int settings_level;
	int temporary_flag; /* what MyXactFlags had of it */
} Caller;

/* As a security-restricted operation */
extern Caller act_as_owner(Oid owner, const char *search_path);
extern void return_to_caller(Caller caller);

/* A temporary type comes first on any path, so it could be made to stand for a built-in one. */
extern void refuse_temporary_objects(void) __attribute__((noreturn));

#endif
