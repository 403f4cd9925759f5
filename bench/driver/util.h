/*
 * Memory, strings, time and statistics.  Nothing here returns a failure: the driver exits.
 */
#ifndef BENCH_UTIL_H
#define BENCH_UTIL_H

#include <stdbool.h>
#include <stddef.h>

#define MEGABYTE (1024.0 * 1024.0)

#define lengthof(array) ((int) (sizeof(array) / sizeof((array)[0])))
#define printf_like(position) __attribute__((format(printf, position, (position) + 1)))

typedef struct Words
{
	char **items;
	int count;
} Words;

/* A growing set of measurements; all zeros is an empty one. */
typedef struct Samples
{
	double *values;
	size_t count;
	size_t capacity;
} Samples;

extern _Noreturn void fatal(const char *pattern, ...) printf_like(1);

extern void *allocate_zeroed(size_t count, size_t size);
extern void *reallocate(void *memory, size_t count, size_t size);
extern char *format(const char *pattern, ...) printf_like(1);

/* Words are separated by spaces or commas. */
extern Words split_words(const char *text);
/* An empty list selects everything. */
extern bool words_select(const Words *words, const char *word);
extern double parse_positive(const char *text);
extern int parse_count(const char *text);

extern double now_seconds(void);

extern void samples_add(Samples *samples, double value);
/* Sorts the samples, of which there must be some. */
extern double samples_quantile(Samples *samples, double fraction);
extern void samples_free(Samples *samples);

#endif
