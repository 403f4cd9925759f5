/*
 * decimal.c
 *	  numeric's digits, which are in base 10000.
 */
#include "postgres.h"

#include "common/int.h"
#include "libpq/pqformat.h"

#include "column/decimal.h"

#define BASE 10000
#define BASE_DIGITS 4
#define MAX_INT128_DIGITS 11
#define PREFETCH_BYTES 1024

/* The header, as in numeric.c */
#define FORM_MASK 0xC000
#define FORM_NEGATIVE 0x4000
#define FORM_SHORT 0x8000
#define FORM_SPECIAL 0xC000
#define SPECIAL_NAN 0xC000
#define SPECIAL_INFINITY 0xD000
#define SPECIAL_MINUS_INFINITY 0xF000
#define LONG_SCALE_MASK 0x3FFF
#define SHORT_NEGATIVE 0x2000
#define SHORT_SCALE_SHIFT 7
#define SHORT_SCALE_MASK 0x3F
#define SHORT_WEIGHT_BITS 7

typedef struct Digits
{
	uint16 special; /* the header of a value that is not finite, else 0 */
	bool negative;
	int weight; /* of the first digit */
	int scale;
	int count;
	const char *bytes; /* perhaps unaligned */
} Digits;

const int64 powers_of_ten[] = {1,
							   10,
							   100,
							   1000,
							   10000,
							   100000,
							   1000000,
							   10000000,
							   100000000,
							   1000000000,
							   10000000000,
							   100000000000,
							   1000000000000,
							   10000000000000,
							   100000000000000,
							   1000000000000000,
							   10000000000000000,
							   100000000000000000,
							   1000000000000000000};

static inline int
load_half(const char *bytes, int index)
{
	uint16 half;

	memcpy(&half, bytes + index * sizeof(half), sizeof(half));
	return half;
}

static inline int
short_weight(uint32 header)
{
	return (int32) (header << (32 - SHORT_WEIGHT_BITS)) >> (32 - SHORT_WEIGHT_BITS);
}

static Digits
digits_of(Datum value)
{
	const struct varlena *flat = varlena_flat(value);
	const char *data = VARDATA_ANY(flat);
	int halves = (int) (VARSIZE_ANY_EXHDR(flat) / sizeof(uint16));
	int header = load_half(data, 0);

	if (likely((header & FORM_MASK) == FORM_SHORT))
		return (Digits){.negative = header & SHORT_NEGATIVE,
						.weight = short_weight(header),
						.scale = header >> SHORT_SCALE_SHIFT & SHORT_SCALE_MASK,
						.count = halves - 1,
						.bytes = data + sizeof(uint16)};
	if ((header & FORM_MASK) == FORM_SPECIAL)
		return (Digits){.special = (uint16) header};
	return (Digits){.negative = header & FORM_NEGATIVE,
					.weight = (int16) load_half(data, 1),
					.scale = header & LONG_SCALE_MASK,
					.count = halves - 2,
					.bytes = data + 2 * sizeof(uint16)};
}

static bool
magnitude_of(const Digits *digits, int64 *units)
{
	int shift = (digits->weight + 1 - digits->count) * BASE_DIGITS + digits->scale;
	int128 whole = 0;

	if (digits->special || digits->scale > MAX_DECIMAL_SCALE || digits->count > 6 ||
		shift > MAX_DECIMAL_SCALE || shift <= -BASE_DIGITS)
		return false;
	for (int i = 0; i < digits->count; i++)
		whole = whole * BASE + load_half(digits->bytes, i);
	if (shift < 0)
		whole /= powers_of_ten[-shift];
	return whole <= PG_INT64_MAX &&
		   !pg_mul_s64_overflow((int64) whole, powers_of_ten[Max(shift, 0)], units);
}

static pg_noinline bool
decode_any(Datum value, int64 *units, uint8 *scale)
{
	Digits digits = digits_of(value);

	if (!magnitude_of(&digits, units))
		return false;
	*units = digits.negative ? -*units : *units;
	*scale = (uint8) digits.scale;
	return true;
}

/*
 * A stored value of up to three digits, without a branch on how many: real columns mix the lengths
 * at random.  A digit that is not there is read from the header's place, and counts for nothing.
 * Digits past the scale are zero, so dividing is exact: a shift, and the inverse of a power of
 * five.
 */
static inline bool
decode_short(const char *stored, int64 *units, uint8 *scale)
{
	static const struct
	{
		uint32 worth[3]; /* of the last digit, and of those before */
		uint8 at[3];
	} layouts[] = {{{0, 0, 0}, {1, 1, 1}},
				   {{1, 0, 0}, {3, 1, 1}},
				   {{1, BASE, 0}, {5, 3, 1}},
				   {{1, BASE, BASE * BASE}, {7, 5, 3}}};
	static const struct
	{
		uint64 factor;
		uint64 halvings;
	} shifts[] = {{0x1CAC083126E978D5, 3},
				  {0x8F5C28F5C28F5C29, 2},
				  {0xCCCCCCCCCCCCCCCD, 1},
				  {1, 0},
				  {10, 0},
				  {100, 0},
				  {1000, 0},
				  {10000, 0},
				  {100000, 0},
				  {1000000, 0}};
	uint32 count = (VARSIZE_1B(stored) - VARHDRSZ_SHORT - sizeof(uint16)) / sizeof(uint16);
	uint32 header;
	uint32 shift;
	uint64 whole = 0;
	uint64 sign;

	if (unlikely(!VARATT_IS_1B(stored) || count >= lengthof(layouts)))
		return false;
	header = load_half(stored + VARHDRSZ_SHORT, 0);
	*scale = header >> SHORT_SCALE_SHIFT & SHORT_SCALE_MASK;
	shift = (short_weight(header) + 1 - count) * BASE_DIGITS + *scale + BASE_DIGITS - 1;
	if (unlikely((header & FORM_MASK) != FORM_SHORT || shift >= lengthof(shifts) ||
				 *scale > MAX_DECIMAL_SCALE))
		return false;
	for (int i = 0; i < 3; i++)
		whole += (uint64) load_half(stored + layouts[count].at[i], 0) * layouts[count].worth[i];
	sign = -(uint64) ((header & SHORT_NEGATIVE) != 0);
	*units = (int64) ((((whole >> shifts[shift].halvings) * shifts[shift].factor) ^ sign) - sign);
	return true;
}

bool
decimals_from_numerics(const Datum *values, const bool *nulls, Selection selection,
					   int64 *restrict units, uint8 *restrict scales)
{
	for (int k = 0; k < selection.count; k++)
	{
		int row = selection.rows[k];

		/* A block's values lie in the order of its rows. */
		__builtin_prefetch(DatumGetPointer(values[row] + PREFETCH_BYTES));
		if (unlikely(nulls[row]))
			units[row] = scales[row] = 0;
		else if (!decode_short(DatumGetPointer(values[row]), &units[row], &scales[row]) &&
				 !decode_any(values[row], &units[row], &scales[row]))
			return false;
	}
	return true;
}

Datum
numeric_from_units(int128 units, int scale, int shown)
{
	uint128 left = units < 0 ? -(uint128) units : (uint128) units;
	int partial = scale % BASE_DIGITS;
	uint16 digits[MAX_INT128_DIGITS]; /* the least first */
	int count = 0;
	int zeros = 0;
	int weight;
	struct varlena *result;
	uint16 *halves;

	if (partial > 0)
	{
		digits[count++] =
			(uint16) (left % powers_of_ten[partial] * powers_of_ten[BASE_DIGITS - partial]);
		left /= powers_of_ten[partial];
	}
	for (; left > PG_UINT64_MAX; left /= BASE)
		digits[count++] = (uint16) (left % BASE);
	for (uint64 rest = (uint64) left; rest > 0; rest /= BASE)
		digits[count++] = (uint16) (rest % BASE);
	while (zeros < count && digits[zeros] == 0)
		zeros++;
	weight = units == 0 ? 0 : count - 1 - (scale + BASE_DIGITS - 1) / BASE_DIGITS;

	result = palloc(VARHDRSZ + sizeof(uint16) * (1 + count - zeros));
	SET_VARSIZE(result, VARHDRSZ + sizeof(uint16) * (1 + count - zeros));
	halves = (uint16 *) VARDATA(result);
	*halves++ = FORM_SHORT | (units < 0 ? SHORT_NEGATIVE : 0) | shown << SHORT_SCALE_SHIFT |
				(weight & ((1 << SHORT_WEIGHT_BITS) - 1));
	while (count > zeros)
		*halves++ = digits[--count];
	return PointerGetDatum(result);
}

/* As int8_avg_serialize() and numeric_avg_serialize() write it */
Datum
numeric_sum_state(int64 count, Datum sum, bool of_numerics)
{
	Digits digits = digits_of(sum);
	int room = 64 + (int) sizeof(uint16) * digits.count;
	StringInfoData state = {.data = palloc(room), .len = VARHDRSZ, .maxlen = room};

	pq_sendint64(&state, count);
	pq_sendint32(&state, digits.count);
	pq_sendint32(&state, digits.weight);
	pq_sendint32(&state, digits.negative ? FORM_NEGATIVE : 0);
	pq_sendint32(&state, digits.scale);
	for (int i = 0; i < digits.count; i++)
		pq_sendint16(&state, (uint16) load_half(digits.bytes, i));
	if (of_numerics)
	{
		/* The greatest scale and its count serve only the inverse function. */
		pq_sendint32(&state, digits.scale);
		pq_sendint64(&state, count);
		pq_sendint64(&state, digits.special == SPECIAL_NAN);
		pq_sendint64(&state, digits.special == SPECIAL_INFINITY);
		pq_sendint64(&state, digits.special == SPECIAL_MINUS_INFINITY);
	}
	return PointerGetDatum(pq_endtypsend(&state));
}
