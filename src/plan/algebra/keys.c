/*
 * keys.c
 *	  Classifies equality operators.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "compat/compat.h"
#include "plan/algebra/keys.h"

/* These have no names in pg_operator_d.h. */
#define RECORD_IMAGE_EQ_OP 3188
#define RECORD_IMAGE_LT_OP 3190

bool
is_integer_type(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID;
}

bool
type_is_word(Oid type)
{
	return is_integer_type(type) || type == BOOLOID || type == DATEOID || type == TIMEOID ||
		   type == TIMESTAMPOID || type == TIMESTAMPTZOID;
}

bool
equal_means_identical(const Node *expr)
{
	int32 typmod = exprTypmod(expr);
	Oid type = getBaseTypeAndTypmod(exprType(expr), &typmod);

	switch (type)
	{
		case TEXTOID:
		case VARCHAROID:
			return collation_is_bytewise(exprCollation(expr));
		case BPCHAROID:
			return typmod >= 0 && collation_is_bytewise(exprCollation(expr));
		case NUMERICOID:
			return typmod >= 0;
		case BYTEAOID:
		case CHAROID:
		case OIDOID:
		case UUIDOID:
			return true;
		default:
			return type_is_word(type) || type_is_enum(type);
	}
}

static KeyKind
equality_kind(Oid function, Oid collation)
{
	switch (function)
	{
		case F_INT2EQ:
		case F_INT4EQ:
		case F_INT8EQ:
		case F_BOOLEQ:
		case F_CHAREQ:
		case F_OIDEQ:
		case F_ENUM_EQ:
		case F_DATE_EQ:
		case F_TIME_EQ:
		case F_TIMESTAMP_EQ:
		case F_TIMESTAMPTZ_EQ:
			return KEY_WORD;
		case F_TEXTEQ:
			return collation_is_bytewise(collation) ? KEY_BYTES : KEY_GENERIC;
		case F_BYTEAEQ:
		case F_UUID_EQ:
			return KEY_BYTES;
		default:
			return KEY_GENERIC;
	}
}

bool
key_spec_make(KeySpec *key, Oid opno, Oid stored_type, Oid probe_type, Oid collation)
{
	Oid probe_eqop;

	if (!op_hashjoinable(opno, stored_type) || !op_strict(opno) ||
		!get_compatible_hash_operators(opno, &key->eqop, &probe_eqop))
		return false;
	key->type = getBaseType(stored_type);
	key->collation = collation;
	key->kind = equality_kind(get_opcode(key->eqop), collation);

	/* An indeterminate collation is an error that only the operator itself should raise. */
	if (!OidIsValid(collation) && type_is_collatable(stored_type))
		return false;
	return key->eqop == probe_eqop || (key->kind == KEY_WORD && is_integer_type(key->type) &&
									   is_integer_type(getBaseType(probe_type)));
}

SortGroupClause *
identity_clause(void)
{
	return make_sort_group_clause(0, RECORD_IMAGE_EQ_OP, RECORD_IMAGE_LT_OP, false, true);
}

/* One that a user wrote with that operator is not hashable. */
bool
is_identity_clause(const SortGroupClause *clause)
{
	return is_identity_operator(clause->eqop) && clause->hashable;
}

bool
is_identity_operator(Oid opno)
{
	return opno == RECORD_IMAGE_EQ_OP;
}

void
key_spec_for_identity(KeySpec *key, Oid type)
{
	*key = (KeySpec){get_typbyval(type) ? KEY_WORD : KEY_BYTES, getBaseType(type),
					 RECORD_IMAGE_EQ_OP, InvalidOid};
}

bool
key_spec_for_group(KeySpec *key, const Node *expr, const SortGroupClause *clause)
{
	if (is_identity_clause(clause))
	{
		key_spec_for_identity(key, exprType(expr));
		return true;
	}
	return clause->hashable &&
		   key_spec_make(key, clause->eqop, exprType(expr), exprType(expr), exprCollation(expr));
}

bool
key_specs_share_codes(const KeySpec *a, const KeySpec *b)
{
	if (a->kind == KEY_WORD && b->kind == KEY_WORD && is_integer_type(a->type) &&
		is_integer_type(b->type))
		return true;
	return a->kind == b->kind && a->eqop == b->eqop && a->type == b->type &&
		   (a->kind != KEY_GENERIC || a->collation == b->collation);
}

SortGroupClause *
key_group_clause(const KeySpec *key)
{
	return make_sort_group_clause(0, key->eqop, InvalidOid, false, true);
}
