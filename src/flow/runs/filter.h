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

static inline uint64
filter_key(uint32 hash)
{
	return hash_word(hash);
}

/* In bytes */
static inline Size
filter_line_start(uint64 key, Size filter_bytes)
{
	return ((key >> 32) * (filter_bytes / sizeof(FilterLine)) >> 32) * sizeof(FilterLine);
}

/* The number of a key's next bit in its line */
static inline uint32
filter_next_bit(uint64 *key)
{
	*key *= HASH_MULTIPLIER;
	return (uint32) ((*key >> 32) * (FILTER_LINE_WORDS * 32) >> 32);
}

static inline void
filter_line_add(FilterLine *line, uint64 key)
{
	for (int i = 0; i < FILTER_KEY_BITS; i++)
	{
		uint32 bit = filter_next_bit(&key);

		line->words[bit / 32] |= 1U << bit % 32;
	}
}

static inline bool
filter_line_has(const FilterLine *line, uint64 key)
{
	uint32 all = 1;

	for (int i = 0; i < FILTER_KEY_BITS; i++)
	{
		uint32 bit = filter_next_bit(&key);

		all &= line->words[bit / 32] >> bit % 32;
	}
	return all;
}

#endif
