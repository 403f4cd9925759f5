/*
 * util.c
 *	  Messages, time, and strings.
 */
#include <stdarg.h>
#include <stdlib.h>
#include <time.h>

#include "util.h"

static void __attribute__((format(printf, 2, 0)))
report(const char *level, const char *format, va_list arguments)
{
	fprintf(stderr, "weirctl: %s", level);
	vfprintf(stderr, format, arguments);
	fputc('\n', stderr);
}

void
note(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	report("", format, arguments);
	va_end(arguments);
}

void
fail(const char *hint, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	report("error: ", format, arguments);
	va_end(arguments);
	if (hint != NULL)
		note("hint: %s", hint);
	exit(EXIT_FAILURE);
}

void *
checked(void *allocated)
{
	if (allocated == NULL)
		fail(NULL, "out of memory");
	return allocated;
}

char *
format_text(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		text = NULL;
	va_end(arguments);
	return checked(text);
}

void
buffer_open(Buffer *buffer)
{
	buffer->file = checked(open_memstream(&buffer->text, &buffer->length));
}

void
buffer_close(Buffer *buffer)
{
	if (ferror(buffer->file) || fclose(buffer->file) != 0)
		fail(NULL, "out of memory");
	buffer->file = NULL;
}

double
monotonic_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double) now.tv_sec * 1e3 + (double) now.tv_nsec / 1e6;
}
