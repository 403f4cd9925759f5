/*
 * plain_value.c
 *	  The plain spellings of numbers, booleans and UUIDs.
 */
#include "postgres.h"

#include "copy/plain.h"

/* So many digits fit a uint64, whatever they are. */
#define MAX_UINT64_DIGITS 19

/* The short form of a numeric.  Its layout is private to numeric.c, but fixed by pg_upgrade. */
#define NUMERIC_IS_SHORT 0x8000
#define NUMERIC_IS_NEGATIVE 0x2000
#define NUMERIC_SCALE_SHIFT 7
#define NUMERIC_WEIGHT_MASK 0x7F
#define DIGITS_PER_WORD 4

/* -?[0-9]+(\.[0-9]+)? */
typedef struct Decimal
{
	bool is_negative;
	Field integer; /* without leading zeros, so perhaps empty */
	Field fraction;
} Decimal;

static inline bool
spells(Field field, const char *word)
{
	return field.length == (int) strlen(word) && memcmp(field.bytes, word, strlen(word)) == 0;
}

bool
plain_bool(Field field, bool *result)
{
	*result = spells(field, "t") || spells(field, "true") || spells(field, "1") ||
			  spells(field, "True") || spells(field, "TRUE");
	return *result || spells(field, "f") || spells(field, "false") || spells(field, "0") ||
		   spells(field, "False") || spells(field, "FALSE");
}

bool
plain_integer(Field field, int64 *result)
{
	bool is_negative = field.length > 0 && field.bytes[0] == '-';
	uint64 magnitude = 0;

	if (field.length == is_negative || field.length - is_negative > MAX_UINT64_DIGITS)
		return false;
	for (int i = is_negative; i < field.length; i++)
	{
		unsigned digit = digit_value(field.bytes[i]);

		if (digit > 9)
			return false;
		magnitude = magnitude * 10 + digit;
	}
	*result = (int64) (is_negative ? -magnitude : magnitude);
	return magnitude <= (uint64) PG_INT64_MAX + is_negative;
}

static inline Field
leading_digits(const char *start, const char *end)
{
	const char *cursor = start;

	while (cursor < end && digit_value(*cursor) <= 9)
		cursor++;
	return (Field){start, cursor - start};
}

static inline bool
read_decimal(Field field, Decimal *decimal)
{
	const char *end = field.bytes + field.length;
	const char *point;
	Field integer;

	decimal->is_negative = field.length > 0 && field.bytes[0] == '-';
	integer = leading_digits(field.bytes + decimal->is_negative, end);
	if (integer.length == 0)
		return false;
	point = integer.bytes + integer.length;
	while (integer.length > 0 && integer.bytes[0] == '0')
		integer = (Field){integer.bytes + 1, integer.length - 1};
	decimal->integer = integer;
	decimal->fraction = (Field){point, 0};
	if (point == end)
		return true;
	decimal->fraction = leading_digits(point + 1, end);
	return *point == '.' && decimal->fraction.length > 0 &&
		   decimal->fraction.length == end - point - 1;
}

/* Its digits as one integer, as if there were no point */
static inline bool
read_significand(const Decimal *decimal, uint64 *result)
{
	uint64 significand = 0;

	if (decimal->integer.length + decimal->fraction.length > MAX_UINT64_DIGITS)
		return false;
	for (int i = 0; i < decimal->integer.length; i++)
		significand = significand * 10 + digit_value(decimal->integer.bytes[i]);
	for (int i = 0; i < decimal->fraction.length; i++)
		significand = significand * 10 + digit_value(decimal->fraction.bytes[i]);
	*result = significand;
	return true;
}

static const float8 powers_of_ten[MAX_UINT64_DIGITS + 1] = {
	1e0,  1e1,	1e2,  1e3,	1e4,  1e5,	1e6,  1e7,	1e8,  1e9,
	1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19};

/* When both operands are exact, a division rounds once, and so gives what strtod() gives. */
bool
plain_float8(Field field, float8 *result)
{
	Decimal decimal;
	uint64 significand;

	if (!read_decimal(field, &decimal) || !read_significand(&decimal, &significand) ||
		significand > UINT64CONST(1) << 53)
		return false;
	*result = (float8) significand / powers_of_ten[decimal.fraction.length];
	if (decimal.is_negative)
		*result = -*result;
	return true;
}

bool
plain_float4(Field field, float4 *result)
{
	const int max_exact_power = 10;
	Decimal decimal;
	uint64 significand;

	if (!read_decimal(field, &decimal) || !read_significand(&decimal, &significand) ||
		significand > 1 << 24 || decimal.fraction.length > max_exact_power)
		return false;
	*result = (float4) significand / (float4) powers_of_ten[decimal.fraction.length];
	if (decimal.is_negative)
		*result = -*result;
	return true;
}

/* The four digits from "first" on, of which any outside the field are zeros */
static inline uint16
numeric_word(Field digits, int first)
{
	unsigned word = 0;

	for (int i = first; i < first + DIGITS_PER_WORD; i++)
		word = word * 10 + (i >= 0 && i < digits.length ? digit_value(digits.bytes[i]) : 0);
	return word;
}

/* A value that the shape would round is not plain. */
bool
plain_numeric(Field field, NumericShape shape, uint16 words[MAX_NUMERIC_WORDS], int *count)
{
	Decimal decimal;
	int integer_words;
	int weight;
	int used = 1;

	if (!read_decimal(field, &decimal) || decimal.integer.length > shape.integer_digits ||
		decimal.fraction.length > (shape.scale < 0 ? MAX_PLAIN_DIGITS : shape.scale))
		return false;

	integer_words = (decimal.integer.length + DIGITS_PER_WORD - 1) / DIGITS_PER_WORD;
	weight = integer_words - 1;
	for (int i = integer_words; i > 0; i--)
		words[used++] = numeric_word(decimal.integer, decimal.integer.length - i * DIGITS_PER_WORD);
	for (int first = 0; first < decimal.fraction.length; first += DIGITS_PER_WORD)
	{
		uint16 word = numeric_word(decimal.fraction, first);

		if (word == 0 && used == 1)
			weight--;
		else
			words[used++] = word;
	}
	while (used > 1 && words[used - 1] == 0)
		used--;

	words[0] = NUMERIC_IS_SHORT | (shape.scale < 0 ? decimal.fraction.length : shape.scale)
									  << NUMERIC_SCALE_SHIFT;
	if (used > 1) /* zero has neither sign nor weight */
		words[0] |=
			(decimal.is_negative ? NUMERIC_IS_NEGATIVE : 0) | (weight & NUMERIC_WEIGHT_MASK);
	*count = used;
	return true;
}

/* Above 15 if the byte is no hexadecimal digit.  It has no branch, as none could be predicted. */
static inline unsigned
hex_value(char byte)
{
	unsigned digit = digit_value(byte);
	unsigned letter = (uint8) ((byte | 0x20) - 'a');

	return ((uint8) byte & 0x0F) + 9 * (letter < 6) + 16 * ((digit > 9) & (letter >= 6));
}

bool
plain_uuid(Field field, uint8 result[UUID_BYTES])
{
	static const uint8 offsets[UUID_BYTES] = {0,  2,  4,  6,  9,  11, 14, 16,
											  19, 21, 24, 26, 28, 30, 32, 34};
	const char *text = field.bytes;
	unsigned seen = 0;

	if (field.length != 36 || text[8] != '-' || text[13] != '-' || text[18] != '-' ||
		text[23] != '-')
		return false;
	for (int i = 0; i < UUID_BYTES; i++)
	{
		unsigned high = hex_value(text[offsets[i]]);
		unsigned low = hex_value(text[offsets[i] + 1]);

		seen |= high | low;
		result[i] = high << 4 | low;
	}
	return seen <= 15;
}
