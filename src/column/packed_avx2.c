/*
 * packed_avx2.c
 *	  The kernels over packed fields, in AVX2.
 *
 * They take whole words of a mask.  A block's last rows, and words with few
 * rows left, go one row at a time.
 */
#include "postgres.h"

#include "column/packed.h"
#include "column/unpacker.h"

#ifdef __x86_64__

/* With at most this many of a word's 64 rows left, testing them one by one is cheaper. */
#define FEW_FOR_RANGE 3
#define FEW_FOR_SET 14

#define PREFETCH_BYTES 1024
#define REGISTER_BITS 256
#define GROUPS (64 / LANES)

/* Four wide fields from "row" on, each by a load of its own */
AVX2 static inline __m256i
unpack_wide(const BlockColumn *block, uint32 row, __m256i offsets)
{
	uint32 width = block->width;
	uint32 bit = row * width;
	const uint8 *packed = block->packed;
	__m256i words = _mm256_setr_epi64x((int64) load_word(packed + bit / 8),
									   (int64) load_word(packed + (bit + width) / 8),
									   (int64) load_word(packed + (bit + 2 * width) / 8),
									   (int64) load_word(packed + (bit + 3 * width) / 8));

	return _mm256_and_si256(_mm256_srlv_epi64(words, offsets),
							_mm256_set1_epi64x((int64) block->mask));
}

/* Where in its byte each of four fields starts.  That repeats after eight rows. */
AVX2 static inline __m256i
wide_offsets(int row, int width)
{
	return _mm256_setr_epi64x(row * width % 8, (row + 1) * width % 8, (row + 2) * width % 8,
							  (row + 3) * width % 8);
}

/* Adding the least integer makes a signed comparison of the differences an unsigned one. */
AVX2 static inline uint64
wide_beyond(const BlockColumn *block, int index, uint64 low, uint64 span)
{
	__m256i offsets[2] = {wide_offsets(0, block->width), wide_offsets(4, block->width)};
	__m256i bias = _mm256_set1_epi64x((int64) ((uint64) PG_INT64_MIN - low));
	__m256i limit = _mm256_set1_epi64x((int64) ((uint64) PG_INT64_MIN + span));
	uint64 beyond = 0;

#pragma GCC unroll 16
	for (int i = 0; i < 16; i++)
	{
		__m256i fields = unpack_wide(block, index * 64 + i * 4, offsets[i % 2]);
		__m256i above = _mm256_cmpgt_epi64(_mm256_add_epi64(fields, bias), limit);

		beyond |= (uint64) _mm256_movemask_pd(_mm256_castsi256_pd(above)) << i * 4;
	}
	return beyond;
}

/* The signs of four groups' lanes, in the order of their rows */
AVX2 static inline uint64
lane_signs(const __m256i *groups)
{
	__m256i bytes = _mm256_packs_epi16(_mm256_packs_epi32(groups[0], groups[1]),
									   _mm256_packs_epi32(groups[2], groups[3]));

	return (uint32) _mm256_movemask_epi8(
		_mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
}

AVX2 static inline uint64
narrow_beyond(const Unpacker *unpacker, const uint8 *group, int width, uint32 low, uint32 span)
{
	__m256i bias = _mm256_set1_epi32((int) (0x80000000U - low));
	__m256i limit = _mm256_set1_epi32((int) (0x80000000U + span));
	__m256i beyond[GROUPS];

#pragma GCC unroll 8
	for (int i = 0; i < GROUPS; i++, group += width)
		beyond[i] =
			_mm256_cmpgt_epi32(_mm256_add_epi32(unpack_group(unpacker, group, width), bias), limit);
	return lane_signs(beyond) | lane_signs(beyond + 4) << 32;
}

/* Prefetches, since a block's column ends before the processor notices that it is read in order. */
static inline const uint8 *
word_start(const BlockColumn *block, int index)
{
	const uint8 *start = block->packed + (Size) index * LANES * block->width;

	for (int line = 0; line < LANES * block->width; line += 64)
		__builtin_prefetch(start + PREFETCH_BYTES + line);
	return start;
}

AVX2 static void
test_range(const BlockColumn *block, int nrows, uint64 low, uint64 span, bool outside, uint64 *mask)
{
	const BlockColumn column = *block;
	Unpacker unpacker = unpacker_for(Min(column.width, MAX_LANE_WIDTH));
	uint64 flip = outside ? 0 : PG_UINT64_MAX;

	for (int i = 0; i < mask_words(nrows); i++)
	{
		const uint8 *start = word_start(&column, i);

		if (i == nrows / 64 || __builtin_popcountll(mask[i]) <= FEW_FOR_RANGE)
			mask[i] = word_test_range(&column, i, mask[i], low, span, outside);
		else if (column.width > MAX_LANE_WIDTH)
			mask[i] &= flip ^ wide_beyond(&column, i, low, span);
		else
			mask[i] &=
				flip ^ narrow_beyond(&unpacker, start, column.width, (uint32) low, (uint32) span);
	}
}

/* Plain loads: the gather instruction is slower on AMD's processors, and on many of Intel's. */
AVX2 static inline __m256i
load_each(const uint32 *words, const volatile uint32 *at)
{
	__m256i loaded = _mm256_set1_epi32((int) words[at[0]]);

	loaded = _mm256_blend_epi32(loaded, _mm256_set1_epi32((int) words[at[1]]), 0x02);
	loaded = _mm256_blend_epi32(loaded, _mm256_set1_epi32((int) words[at[2]]), 0x04);
	loaded = _mm256_blend_epi32(loaded, _mm256_set1_epi32((int) words[at[3]]), 0x08);
	loaded = _mm256_blend_epi32(loaded, _mm256_set1_epi32((int) words[at[4]]), 0x10);
	loaded = _mm256_blend_epi32(loaded, _mm256_set1_epi32((int) words[at[5]]), 0x20);
	loaded = _mm256_blend_epi32(loaded, _mm256_set1_epi32((int) words[at[6]]), 0x40);
	return _mm256_blend_epi32(loaded, _mm256_set1_epi32((int) words[at[7]]), 0x80);
}

/* "held" is the set, if that fits in a register. */
AVX2 static pg_attribute_always_inline uint64
narrow_members(const Unpacker *unpacker, const uint8 *group, int width, FieldSet set,
			   const __m256i *held)
{
	__m256i bias = _mm256_set1_epi32((int) set.bias);
	__m256i last = _mm256_set1_epi32((int) set.size - 1);
	__m256i
		shifts[GROUPS]; /* move each lane's bit to the sign, or out if the lane is past the set */
	__m256i found[GROUPS];
	uint32 indexes[64];

#pragma GCC unroll 8
	for (int i = 0; i < GROUPS; i++, group += width)
	{
		__m256i wanted = _mm256_add_epi32(unpack_group(unpacker, group, width), bias);
		__m256i member = _mm256_min_epu32(wanted, last);
		__m256i outside =
			_mm256_andnot_si256(_mm256_cmpeq_epi32(member, wanted), _mm256_set1_epi32(32));

		shifts[i] = _mm256_or_si256(_mm256_andnot_si256(member, _mm256_set1_epi32(31)), outside);
		found[i] = _mm256_srli_epi32(member, 5);
		if (held == NULL)
			_mm256_storeu_si256((__m256i *) &indexes[i * LANES], found[i]);
	}
#pragma GCC unroll 8
	for (int i = 0; i < GROUPS; i++)
		found[i] = _mm256_sllv_epi32(held ? _mm256_permutevar8x32_epi32(*held, found[i]) :
											load_each(set.bits, &indexes[i * LANES]),
									 shifts[i]);
	return lane_signs(found) | lane_signs(found + 4) << 32;
}

AVX2 static void
test_set(const BlockColumn *block, int nrows, FieldSet set, uint64 *mask)
{
	const BlockColumn column = *block;
	Unpacker unpacker = unpacker_for(Min(column.width, MAX_LANE_WIDTH));
	bool fits_lanes =
		column.width <= MAX_LANE_WIDTH && (int64) set.bias == (int32) set.bias && set.size > 0;
	bool is_small = set.size <= REGISTER_BITS;
	__m256i held = _mm256_setzero_si256();

	if (is_small)
		memcpy(&held, set.bits, (set.size + 31) / 32 * sizeof(uint32));
	for (int i = 0; i < mask_words(nrows); i++)
	{
		const uint8 *start = word_start(&column, i);

		if (!fits_lanes || i == nrows / 64 ||
			__builtin_popcountll(mask[i]) <= (is_small ? FEW_FOR_RANGE : FEW_FOR_SET))
			mask[i] = word_test_set(&column, i, mask[i], set);
		else if (is_small)
			mask[i] &= narrow_members(&unpacker, start, column.width, set, &held);
		else
			mask[i] &= narrow_members(&unpacker, start, column.width, set, NULL);
	}
}

static inline void
prefetch_next_batch(const uint8 *group, int width)
{
	__builtin_prefetch(group + BATCH_ROWS / LANES * width);
}

AVX2 static void
read_words(const BlockColumn *block, int first, int count, Datum *words)
{
	int width = block->width;
	int done = width <= MAX_LANE_WIDTH ? count / LANES * LANES : 0;
	Unpacker unpacker = unpacker_for(Min(width, MAX_LANE_WIDTH));
	const uint8 *group = block->packed + (Size) first / LANES * width;
	__m256i min = _mm256_set1_epi64x(block->min);

	for (int k = 0; k < done; k += LANES, group += width)
	{
		__m256i fields = unpack_group(&unpacker, group, width);
		__m256i lower = _mm256_cvtepu32_epi64(_mm256_castsi256_si128(fields));
		__m256i upper = _mm256_cvtepu32_epi64(_mm256_extracti128_si256(fields, 1));

		prefetch_next_batch(group, width);
		_mm256_storeu_si256((__m256i *) &words[k], _mm256_add_epi64(lower, min));
		_mm256_storeu_si256((__m256i *) &words[k + LANES / 2], _mm256_add_epi64(upper, min));
	}
	portable_kernels.read_words(block, first + done, count - done, words + done);
}

AVX2 static void
read_codes(const BlockColumn *block, int first, int count, uint16 *codes)
{
	int width = block->width;
	int done = count / LANES * LANES;
	Unpacker unpacker = unpacker_for(width);
	const uint8 *group = block->packed + (Size) first / LANES * width;
	__m256i min = _mm256_set1_epi32((int) block->min);

	for (int k = 0; k < done; k += LANES, group += width)
	{
		__m256i words = _mm256_add_epi32(unpack_group(&unpacker, group, width), min);

		prefetch_next_batch(group, width);
		_mm_storeu_si128(
			(__m128i *) &codes[k],
			_mm_packus_epi32(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1)));
	}
	portable_kernels.read_codes(block, first + done, count - done, codes + done);
}

static const PackedKernels avx2_kernels = {test_range, test_set, read_words, read_codes};
#endif

const PackedKernels *
fastest_kernels(void)
{
#ifdef __x86_64__
	if (cpu_has_avx2())
		return &avx2_kernels;
#endif
	return &portable_kernels;
}
