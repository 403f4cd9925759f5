/*
 * bitmap.c
 *	  The bitmap kernel, portable and in AVX2.
 */
#include "postgres.h"

#include "column/bitmap.h"
#include "column/unpacker.h"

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

static Unpacker unpackers[MAX_LANE_WIDTH + 1];

AVX2 static void
init_unpackers(void)
{
	for (int width = 0; width <= MAX_LANE_WIDTH; width++)
		unpackers[width] = unpacker_for(width);
}

AVX2 static int
count_marked_avx2(const BlockColumn *block, uint32 first, int count, const uint32 *bitmap)
{
	int width = block->width;
	const uint8 *group = block->packed + (Size) first / LANES * width;
	int skipped = (int) (first % LANES);
	__m256i min, limit, row, total;
	__m128i sum;

	if (width > MAX_LANE_WIDTH)
		return count_marked_portable(block, first, count, bitmap);
	min = _mm256_set1_epi32((int) block->min);
	total = _mm256_setzero_si256();

	/* Biased, so that one signed comparison finds the lanes from 0 to count - 1 */
	limit = _mm256_set1_epi32(PG_INT32_MIN + count);
	row = _mm256_add_epi32(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7),
						   _mm256_set1_epi32((int) (0x80000000U - skipped)));

	for (int done = -skipped; done < count; done += LANES, group += width)
	{
		__m256i fields = unpack_group(&unpackers[width], group, width);
		__m256i inside = _mm256_cmpgt_epi32(limit, row);

		/* A lane outside the run tests code 0, whose bit is never set. */
		__m256i codes = _mm256_and_si256(_mm256_add_epi32(fields, min), inside);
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
	if (!cpu_has_avx2())
		return;
	init_unpackers();
	block_count_marked = count_marked_avx2;
#endif
}
