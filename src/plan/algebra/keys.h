/*
 * keys.h
 *	  How the values of a hash key are compared.
 */
#ifndef WEIR_KEYS_H
#define WEIR_KEYS_H

#include "nodes/parsenodes.h"

typedef enum KeyKind
{
	KEY_WORD,	/* equal when they are equal as signed integers */
	KEY_BYTES,	/* equal when their bytes are */
	KEY_GENERIC /* by the type's own functions */
} KeyKind;

typedef struct KeySpec
{
	int kind; /* a KeyKind */
	Oid type; /* of the stored side */
	Oid eqop; /* between two of them */
	Oid collation;
} KeySpec;

/* Can "stored opno probe" be answered from a hash table of the stored values? */
extern bool key_spec_make(KeySpec *key, Oid opno, Oid stored_type, Oid probe_type, Oid collation);

/* The same for grouping by an expression */
extern bool key_spec_for_group(KeySpec *key, const Node *expr, const SortGroupClause *clause);

/* May the two keys' values share one table of codes? */
extern bool key_specs_share_codes(const KeySpec *a, const KeySpec *b);

extern SortGroupClause *key_group_clause(const KeySpec *key);

/*
 * A key of any type whose values are equal only if they are identical.  Its operators are those for
 * records, so PostgreSQL must be given ROW(key).
 */
extern SortGroupClause *identity_clause(void);
extern bool is_identity_clause(const SortGroupClause *clause);
extern bool is_identity_operator(Oid opno);
extern void key_spec_for_identity(KeySpec *key, Oid type);

/* Are values of the expression that its type calls equal the same bytes, unlike 1.0 and 1.00? */
extern bool equal_means_identical(const Node *expr);

extern bool is_integer_type(Oid type);

/* Does the type's default btree order match that of its Datums as signed integers? */
extern bool type_is_word(Oid type);

#endif
