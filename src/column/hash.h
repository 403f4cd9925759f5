/*
 * hash.h
 *	  Hashes for tables that live only in memory, so they need not be stable.
 *	  PostgreSQL's own are several times slower on short keys.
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

static inline uint64
hash_span(const char *bytes, Size length)
{
	uint64 hash = length;
	uint64 tail = 0;

	if (length < sizeof(uint64))
	{
		for (Size i = 0; i < length; i++)
			tail = tail << 8 | (uint8) bytes[i];
		return hash_word(tail << 8 | length);
	}
	for (Size i = 0; i + sizeof(uint64) < length; i += sizeof(uint64))
		hash = hash_word(hash + load_word(bytes + i));
	return hash_word(hash + load_word(bytes + length - sizeof(uint64)));
}

#endif
