/*
 * util.h
 *	  Messages, time, and strings.  Running out of memory ends the program.
 */
#ifndef WEIRCTL_UTIL_H
#define WEIRCTL_UTIL_H

#include <stdint.h>
#include <stdio.h>

#define PRINTF_LIKE __attribute__((format(printf, 1, 2)))

/* Text that grows as it is written to "file" */
typedef struct Buffer
{
	FILE *file;
	char *text; /* set by buffer_close(), for the caller to free */
	size_t length;
} Buffer;

extern void note(const char *format, ...) PRINTF_LIKE;
extern _Noreturn void fail(const char *hint, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

extern void *checked(void *allocated);
extern char *format_text(const char *format, ...) PRINTF_LIKE;
extern void buffer_open(Buffer *buffer);
extern void buffer_close(Buffer *buffer);

/* Since some fixed moment */
extern double monotonic_ms(void);

#endif
