/*
 * like.c
 *	  The LIKE kernel.
 */
#include "postgres.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "mb/pg_wchar.h"
#include "port/pg_bitutils.h"

#include "column/like.h"
#include "column/value.h"

#define NOT_FOUND (-1)

bool
encoding_is_bytewise(void)
{
	return GetDatabaseEncoding() == PG_UTF8 || pg_database_encoding_max_length() == 1;
}

bool
like_compile(LikePattern *pattern, const char *text, int length)
{
	int used = 0;

	if (length > LIKE_MAX_BYTES)
		return false;
	pattern->nsegments = 0;
	for (int i = 0; i < length; i++)
	{
		if (text[i] == '%' && pattern->nsegments < LIKE_MAX_SEGMENTS - 1)
			pattern->ends[pattern->nsegments++] = (uint8) used;
		else if (text[i] == '%' || text[i] == '_' || (text[i] == '\\' && ++i == length))
			return false;
		else
			pattern->bytes[used++] = text[i];
	}
	pattern->ends[pattern->nsegments++] = (uint8) used;
	return true;
}

/* An escape at a pattern's end, or a pattern that recurses deeply, fails for some texts only. */
bool
like_cannot_fail(Datum pattern)
{
	const struct varlena *text = varlena_flat(pattern);

	return VARSIZE_ANY_EXHDR(text) <= LIKE_MAX_BYTES &&
		   memchr(VARDATA_ANY(text), '\\', VARSIZE_ANY_EXHDR(text)) == NULL;
}

int
like_fixed_prefix(const char *text, int length, char *prefix)
{
	int used = 0;

	for (int i = 0; i < length && text[i] != '%' && text[i] != '_'; i++)
	{
		if (text[i] == '\\' && ++i == length)
			break;
		prefix[used++] = text[i];
	}
	return used;
}

static inline bool
same_bytes(const char *a, const char *b, int length)
{
	for (int i = 0; i < length; i++)
	{
		if (a[i] != b[i])
			return false;
	}
	return true;
}

#ifdef __SSE2__
#define LANES 16

static inline __m128i
equal_lanes(const char *text, char byte)
{
	return _mm_cmpeq_epi8(_mm_loadu_si128((const __m128i *) text), _mm_set1_epi8(byte));
}

/* Tests three of the needle's bytes at 16 places at once; the last stride overlaps. */
static int
find_in_strides(const char *text, int from, int last, const char *needle, int length)
{
	int middle = (length - 1) / 2;

	while (from <= last)
	{
		int start = Min(from, last - (LANES - 1));
		const char *at = text + start;
		uint32 candidates = _mm_movemask_epi8(_mm_and_si128(
			_mm_and_si128(equal_lanes(at, needle[0]), equal_lanes(at + middle, needle[middle])),
			equal_lanes(at + length - 1, needle[length - 1])));

		for (candidates >>= from - start; candidates != 0; candidates &= candidates - 1)
		{
			int place = from + pg_rightmost_one_pos32(candidates);

			if (same_bytes(text + place, needle, length))
				return place;
		}
		from = start + LANES;
	}
	return NOT_FOUND;
}
#endif

/* The first place, from "from" to "last", where the needle starts */
static int
find_bytes(const char *text, int from, int last, const char *needle, int length)
{
#ifdef __SSE2__
	if (last >= LANES - 1 && length > 0)
		return find_in_strides(text, from, last, needle, length);
#endif
	for (int place = from; place <= last; place++)
	{
		if (same_bytes(text + place, needle, length))
			return place;
	}
	return NOT_FOUND;
}

bool
like_matches(const LikePattern *pattern, const char *text, int length)
{
	int last = pattern->nsegments - 1;
	int from = pattern->ends[0];
	int end;

	if (length < pattern->ends[last] || !same_bytes(text, pattern->bytes, from))
		return false;
	if (last == 0)
		return length == from;
	end = length - (pattern->ends[last] - pattern->ends[last - 1]);
	if (!same_bytes(text + end, pattern->bytes + pattern->ends[last - 1], length - end))
		return false;

	for (int i = 1; i < last; i++)
	{
		int size = pattern->ends[i] - pattern->ends[i - 1];
		int place = find_bytes(text, from, end - size, pattern->bytes + pattern->ends[i - 1], size);

		if (place == NOT_FOUND)
			return false;
		from = place + size;
	}
	return true;
}
