/*
 * search.h
 *	  What the searches for bad rows have in common.
 */
#ifndef WEIR_SEARCH_H
#define WEIR_SEARCH_H

#include "flow/flow.h"

/* A failure costs more than a success, so rows that fail together are cut in more than two. */
#define SEARCH_FANOUT 4

typedef struct BadRow
{
	int input;
	int64 offset;
	char *error;
} BadRow;

/* Tries the rows of an input from one offset to before another.  Returns their error, or NULL. */
typedef char *(*TryRange)(void *arg, int input, int64 from, int64 to);

/* Any error can be a row's fault, except one that comes of the server's condition. */
extern bool row_may_cause(const ErrorData *error);

/*
 * Does the work in a subtransaction, and in a memory context that ends with it.  Returns the
 * message of its error, or NULL.  An error that no row can cause is raised again.
 */
extern char *search_attempt(void (*work)(void *arg), void *arg);

/* Tries the range, and if that fails its pieces in order.  Appends the rows that fail alone. */
extern List *search_range(List *bad, TryRange try_range, void *arg, int input, int64 from,
						  int64 to);

/* The step's rows in that range, less those that are already rejected */
extern FlowInput input_range(const FlowInput *step, int64 from, int64 to);

#endif
