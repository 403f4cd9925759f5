/*
 * like.h
 *	  LIKE as a search for byte strings, for patterns whose only wildcard is %.
 *	  Right for UTF-8 and single-byte encodings, under a deterministic collation.
 */
#ifndef WEIR_LIKE_H
#define WEIR_LIKE_H

#define LIKE_MAX_BYTES 255
#define LIKE_MAX_SEGMENTS 16

/* The first segment is anchored at the start, and the last at the end; either may be empty. */
typedef struct LikePattern
{
	int nsegments;
	uint8 ends[LIKE_MAX_SEGMENTS];
	char bytes[LIKE_MAX_BYTES];
} LikePattern;

/* Can a search for bytes find only whole characters, in this database's encoding? */
extern bool encoding_is_bytewise(void);

/* Returns false for a pattern that needs the general matcher */
extern bool like_compile(LikePattern *pattern, const char *text, int length);
extern bool like_matches(const LikePattern *pattern, const char *text, int length);

/* Is PostgreSQL's own matcher sure to raise no error with this pattern, whatever the text? */
extern bool like_cannot_fail(Datum pattern);

/* Copies what every match must start with, and returns its length, at most "length" */
extern int like_fixed_prefix(const char *text, int length, char *prefix);

#endif
