/*
 * bitmap.c
 *	  The bitmap kernel, portable and in AVX2.
 */
#include "postgres.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "column/bitmap.h"

static int
count_marked_portable(const BlockColumn *block, uint32 first, int count, const uint32 *bitmap)
{
	int marked = 0;

	for (uint32 row = first; row < first + count; row++)
		marked += bitmap_holds(bitmap, block_word(block, row));
	return marked;
}

int (*block_count_marked)(const BlockColumn *block, uint32 first, int count,
						  const uint32 *bitmap) = count_marked_portable;

#ifdef __x86_64__

#define LANES 8

/* A field and its offset within a byte must fit in a 32-bit lane. */
#define MAX_LANE_WIDTH 25

/* Eight fields take "width" whole bytes, so one shuffle and shift unpack every such group. */
typedef struct Unpacker
{
	uint8 shuffle[LANES * sizeof(uint32)];
	uint32 shifts[LANES];
} Unpacker;

static Unpacker unpackers[MAX_LANE_WIDTH + 1];

static void
init_unpacker(Unpacker *unpacker, int width)
{
	for (int lane = 0; lane < LANES; lane++)
	{
		int bit = lane * width - (lane < LANES / 2 ? 0 : width / 2 * 8);

		unpacker->shifts[lane] = bit % 8;
		for (int i = 0; i < (int) sizeof(uint32); i++)
			unpacker->shuffle[lane * sizeof(uint32) + i] = (uint8) (bit / 8 + i);
	}
}

__attribute__((target("avx2"))) static int
count_marked_avx2(const BlockColumn *block, uint32 first, int count, const uint32 *bitmap)
{
	int width = block->width;
	const uint8 *group = block->packed + (Size) first / LANES * width;
	int skipped = (int) (first % LANES);
	__m256i shuffle, shifts, mask, min, limit, row, total;
	__m128i sum;

	if (width > MAX_LANE_WIDTH)
		return count_marked_portable(block, first, count, bitmap);
	shuffle = _mm256_loadu_si256((const __m256i *) unpackers[width].shuffle);
	shifts = _mm256_loadu_si256((const __m256i *) unpackers[width].shifts);
	mask = _mm256_set1_epi32((int) block->mask);
	min = _mm256_set1_epi32((int) block->min);
	total = _mm256_setzero_si256();

	/* Biased, so that one signed comparison finds the lanes from 0 to count - 1 */
	limit = _mm256_set1_epi32(PG_INT32_MIN + count);
	row = _mm256_add_epi32(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7),
						   _mm256_set1_epi32((int) (0x80000000U - skipped)));

	for (int done = -skipped; done < count; done += LANES, group += width)
	{
		__m256i bytes =
			_mm256_loadu2_m128i((const __m128i *) (group + width / 2), (const __m128i *) group);
		__m256i fields = _mm256_srlv_epi32(_mm256_shuffle_epi8(bytes, shuffle), shifts);
		__m256i inside = _mm256_cmpgt_epi32(limit, row);

		/* A lane outside the run tests code 0, which is never marked. */
		__m256i codes =
			_mm256_and_si256(_mm256_add_epi32(_mm256_and_si256(fields, mask), min), inside);
		__m256i words =
			_mm256_i32gather_epi32((const int *) bitmap, _mm256_srli_epi32(codes, 5), 4);
		__m256i bits = _mm256_srlv_epi32(words, _mm256_and_si256(codes, _mm256_set1_epi32(31)));

		total = _mm256_add_epi32(total, _mm256_and_si256(bits, _mm256_set1_epi32(1)));
		row = _mm256_add_epi32(row, _mm256_set1_epi32(LANES));
	}
	sum = _mm_add_epi32(_mm256_castsi256_si128(total), _mm256_extracti128_si256(total, 1));
	sum = _mm_hadd_epi32(sum, sum);
	return _mm_cvtsi128_si32(_mm_hadd_epi32(sum, sum));
}
#endif

void
bitmap_kernels_init(void)
{
#ifdef __x86_64__
	if (!__builtin_cpu_supports("avx2"))
		return;
	for (int width = 0; width <= MAX_LANE_WIDTH; width++)
		init_unpacker(&unpackers[width], width);
	block_count_marked = count_marked_avx2;
#endif
}
