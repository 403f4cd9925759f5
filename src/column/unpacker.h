/*
 * unpacker.h
 *	  Spreads packed fields over the lanes of an AVX2 register.
 *
 * Eight fields take "width" whole bytes, so one shuffle and shift unpack every
 * such group.  A load may reach PACKED_SLACK bytes past the group's start.
 */
#ifndef WEIR_UNPACKER_H
#define WEIR_UNPACKER_H

#ifdef __x86_64__

#include <immintrin.h>

#include "column/block.h"

#define AVX2 __attribute__((target("avx2,bmi,popcnt")))
#define LANES 8

/* A field and its offset within a byte must fit in a 32-bit lane. */
#define MAX_LANE_WIDTH 25

typedef struct Unpacker
{
	__m256i shuffle;
	__m256i shifts;
	__m256i mask;
} Unpacker;

AVX2 static inline Unpacker
unpacker_for(int width)
{
	int upper = width / 2 * 8;
	__m256i bits = _mm256_sub_epi32(
		_mm256_mullo_epi32(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), _mm256_set1_epi32(width)),
		_mm256_setr_epi32(0, 0, 0, 0, upper, upper, upper, upper));
	__m256i first_bytes =
		_mm256_mullo_epi32(_mm256_srli_epi32(bits, 3), _mm256_set1_epi32(0x01010101));

	return (Unpacker){_mm256_add_epi32(first_bytes, _mm256_set1_epi32(0x03020100)),
					  _mm256_and_si256(bits, _mm256_set1_epi32(7)),
					  _mm256_set1_epi32((int) width_mask(width))};
}

AVX2 static inline __m256i
unpack_group(const Unpacker *unpacker, const uint8 *group, int width)
{
	__m256i bytes =
		_mm256_loadu2_m128i((const __m128i *) (group + width / 2), (const __m128i *) group);

	return _mm256_and_si256(
		_mm256_srlv_epi32(_mm256_shuffle_epi8(bytes, unpacker->shuffle), unpacker->shifts),
		unpacker->mask);
}

static inline bool
cpu_has_avx2(void)
{
	return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
		   __builtin_cpu_supports("popcnt");
}

#endif
#endif
