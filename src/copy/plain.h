/*
 * plain.h
 *	  Parsers for the plain spellings of common types.
 *
 * A spelling is plain if the type's input function reads it in one way under
 * every setting and version.  For any other, valid or not, these return false,
 * and the input function decides.  They touch no server state and raise no
 * error, so they can be fuzzed alone.
 */
#ifndef WEIR_PLAIN_H
#define WEIR_PLAIN_H

#include "datatype/timestamp.h"

#include "copy/split.h"

#define UUID_BYTES 16

/* On either side of the point */
#define MAX_PLAIN_DIGITS 40

/* A numeric after its varlena header: a word of sign, scale and weight, then base-10000 digits */
#define MAX_NUMERIC_WORDS (1 + 2 * MAX_PLAIN_DIGITS / 4)

typedef struct NumericShape
{
	int integer_digits; /* at most; from 0 to MAX_PLAIN_DIGITS */
	int scale;			/* from 0 to MAX_PLAIN_DIGITS, or -1 for as written */
} NumericShape;

typedef enum ZoneSpelling
{
	ZONE_ABSENT,
	ZONE_OFFSET,
	ZONE_Z /* an abbreviation like any other, which a server may redefine */
} ZoneSpelling;

typedef struct PlainTime
{
	Timestamp local; /* as written, without regard to the zone */
	ZoneSpelling zone;
	int seconds_east;
} PlainTime;

/* plain_value.c */
extern bool plain_bool(Field field, bool *result);
extern bool plain_integer(Field field, int64 *result);
extern bool plain_float4(Field field, float4 *result);
extern bool plain_float8(Field field, float8 *result);
extern bool plain_numeric(Field field, NumericShape shape, uint16 words[MAX_NUMERIC_WORDS],
						  int *count);
extern bool plain_uuid(Field field, uint8 result[UUID_BYTES]);

/* plain_time.c.  ISO 8601 with a year of four digits; days count from 2000-01-01. */
extern bool plain_date(Field field, int32 *days);
extern bool plain_timestamp(Field field, PlainTime *result);

/* Above 9 if the byte is no digit */
static inline unsigned
digit_value(char byte)
{
	return (uint8) (byte - '0');
}

#endif
