/*
 * assertion.c
 *	  Reports a failed assertion.
 */
#include "postgres.h"

#include <unistd.h>

#include "compat/assertion.h"

#ifdef WEIR_ASSERTS

/* ereport() needs more of the process to be sound.  tools/test looks for this line in the logs. */
void
assertion_failed(const char *condition, const char *file, int line)
{
	fprintf(stderr, "TRAP: failed weir_assert(%s) at %s:%d, PID %d\n", condition, file, line,
			(int) getpid());
	fflush(stderr);
	abort();
}

#endif
