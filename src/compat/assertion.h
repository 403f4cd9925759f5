/*
 * assertion.h
 *	  Checks of weir's own invariants, in a build with ASSERTS=1.
 *
 * PostgreSQL's Assert is compiled out for a server that was built without assertions, as packages
 * are.  weir_assert does not depend on the server's build.
 *
 * A condition must have no side effects, and must hold whatever other processes do meanwhile.
 * What a user sends or a disk returns can be anything, so that is checked with an error instead.
 */
#ifndef WEIR_ASSERTION_H
#define WEIR_ASSERTION_H

#ifdef WEIR_ASSERTS
extern void assertion_failed(const char *condition, const char *file, int line)
	__attribute__((noreturn, cold));

#define weir_assert(condition)                                                                     \
	((condition) ? (void) 0 : assertion_failed(#condition, __FILE__, __LINE__))
#else
/* The condition is compiled but never run, so what only it uses draws no warning. */
#define weir_assert(condition) ((void) (false && (condition)))
#endif

#endif
