#include "util.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

void
fatal(const char *pattern, ...)
{
	va_list arguments;

	fflush(stdout);
	fputs("weir_bench: ", stderr);
	va_start(arguments, pattern);
	vfprintf(stderr, pattern, arguments);
	va_end(arguments);
	fputc('\n', stderr);
	exit(EXIT_FAILURE);
}

void *
allocate_zeroed(size_t count, size_t size)
{
	void *memory = calloc(count > 0 ? count : 1, size);

	if (memory == NULL)
		fatal("out of memory");
	return memory;
}

void *
reallocate(void *memory, size_t count, size_t size)
{
	memory = realloc(memory, count * size);
	if (memory == NULL)
		fatal("out of memory");
	return memory;
}

char *
format(const char *pattern, ...)
{
	va_list arguments;
	char *text;
	int length;

	va_start(arguments, pattern);
	length = vasprintf(&text, pattern, arguments);
	va_end(arguments);
	if (length < 0)
		fatal("out of memory");
	return text;
}

Words
split_words(const char *text)
{
	static const char separators[] = " ,\t\n";
	Words words = {0};

	for (text += strspn(text, separators); *text != '\0'; text += strspn(text, separators))
	{
		int length = (int) strcspn(text, separators);

		words.items = reallocate(words.items, words.count + 1, sizeof(char *));
		words.items[words.count++] = format("%.*s", length, text);
		text += length;
	}
	return words;
}

bool
words_select(const Words *words, const char *word)
{
	for (int i = 0; i < words->count; i++)
	{
		if (strcmp(words->items[i], word) == 0)
			return true;
	}
	return words->count == 0;
}

double
parse_positive(const char *text)
{
	char *end;
	double value = strtod(text, &end);

	if (*end != '\0' || !(value > 0 && value < INT_MAX))
		fatal("\"%s\" is not a positive number", text);
	return value;
}

int
parse_count(const char *text)
{
	double value = parse_positive(text);

	if (value != (int) value)
		fatal("\"%s\" is not a whole number", text);
	return (int) value;
}

double
now_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double) now.tv_sec + (double) now.tv_nsec / 1e9;
}

void
samples_add(Samples *samples, double value)
{
	if (samples->count == samples->capacity)
	{
		samples->capacity = samples->capacity * 2 + 64;
		samples->values = reallocate(samples->values, samples->capacity, sizeof(double));
	}
	samples->values[samples->count++] = value;
}

static int
compare_doubles(const void *left, const void *right)
{
	double a = *(const double *) left;
	double b = *(const double *) right;

	return (a > b) - (a < b);
}

double
samples_quantile(Samples *samples, double fraction)
{
	double position = fraction * (double) (samples->count - 1);
	size_t below = (size_t) position;
	size_t above = below + 1 < samples->count ? below + 1 : below;
	const double *values = samples->values;

	qsort(samples->values, samples->count, sizeof(double), compare_doubles);
	return values[below] + (position - (double) below) * (values[above] - values[below]);
}

void
samples_free(Samples *samples)
{
	free(samples->values);
	*samples = (Samples){0};
}
