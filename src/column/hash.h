/*
 * hash.h
 *	  Hashes of keys.  PostgreSQL's own are several times slower on short ones.
 *
 * They need not be stable: state on disk that is in their order is sorted again
 * if they change.
 */
#ifndef WEIR_HASH_H
#define WEIR_HASH_H

#define HASH_MULTIPLIER UINT64CONST(0x9E3779B97F4A7C15)

static inline uint64
hash_word(uint64 word)
{
	uint64 mixed = (word ^ (word >> 32)) * HASH_MULTIPLIER;

	mixed = (mixed ^ (mixed >> 29)) * HASH_MULTIPLIER;
	return mixed ^ (mixed >> 32);
}

static inline uint64
load_word(const void *address)
{
	uint64 word;

	memcpy(&word, address, sizeof(word));
	return word;
}

/* One wide multiplication mixes two words, where hash_word() has two in a row for each. */
static inline uint64
hash_pair(uint64 hash, uint64 first, uint64 second)
{
	uint128 product = (uint128) (first ^ HASH_MULTIPLIER) * (second ^ hash);

	return (uint64) product ^ (uint64) (product >> 64);
}

static inline uint64
hash_span(const char *bytes, Size length)
{
	const Size pair = 2 * sizeof(uint64);
	uint64 hash = (length + 1) * HASH_MULTIPLIER;
	uint64 tail = 0;

	if (length < sizeof(uint64))
	{
		for (Size i = 0; i < length; i++)
			tail = tail << 8 | (uint8) bytes[i];
		return hash_word(tail << 8 | length);
	}
	for (Size i = 0; i + pair < length; i += pair)
		hash = hash_pair(hash, load_word(bytes + i), load_word(bytes + i + sizeof(uint64)));
	return hash_word(hash_pair(hash, load_word(bytes + length - Min(length, pair)),
							   load_word(bytes + length - sizeof(uint64))));
}

#endif
