/*
 * filter.h
 *	  The Bloom filter with which an extent says that it lacks a key.
 *
 * All the bits of one key are in one line, so a test reads one place, in memory or
 * on disk.  A line ends in its own checksum, since it can be read by itself.
 */
#ifndef WEIR_FILTER_H
#define WEIR_FILTER_H

#include "column/hash.h"

#define FILTER_LINE_WORDS 15
#define FILTER_LINE_KEYS 44
#define FILTER_KEY_BITS 6

typedef struct FilterLine
{
	uint32 words[FILTER_LINE_WORDS];
	uint32 crc;
} FilterLine;

/* A key's bits are the same in every filter, so they are worked out once. */
typedef struct FilterKey
{
	uint32 words[FILTER_LINE_WORDS + 1]; /* the last is zero, so a test takes a whole line */
	uint32 hash;
	uint32 line; /* its line's place, as a fraction of 2^32 */
} FilterKey;

static inline void
filter_key(FilterKey *key, uint32 hash)
{
	uint64 mixed = hash_word(hash);

	*key = (FilterKey){.hash = hash, .line = mixed >> 32};
	for (int i = 0; i < FILTER_KEY_BITS; i++)
	{
		uint32 bit = (uint32) (((mixed *= HASH_MULTIPLIER) >> 32) * (FILTER_LINE_WORDS * 32) >> 32);

		key->words[bit / 32] |= 1U << bit % 32;
	}
}

/* In bytes */
static inline Size
filter_line_start(const FilterKey *key, Size filter_bytes)
{
	return (key->line * (filter_bytes / sizeof(FilterLine)) >> 32) * sizeof(FilterLine);
}

static inline void
filter_line_add(FilterLine *line, const FilterKey *key)
{
	for (int i = 0; i < FILTER_LINE_WORDS; i++)
		line->words[i] |= key->words[i];
}

static inline bool
filter_line_has(const char *line, const FilterKey *key)
{
	uint64 lacking = 0;

	for (Size i = 0; i < sizeof(FilterLine); i += sizeof(uint64))
		lacking |= load_word((const char *) key->words + i) & ~load_word(line + i);
	return lacking == 0;
}

#endif
