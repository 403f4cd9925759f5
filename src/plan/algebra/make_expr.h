/*
 * make_expr.h
 *	  The expressions that planners make up, beyond those of makefuncs.h.
 */
#ifndef WEIR_MAKE_EXPR_H
#define WEIR_MAKE_EXPR_H

#include "nodes/params.h"
#include "nodes/primnodes.h"

extern Expr *make_comparison(Oid opno, Expr *left, Expr *right, Oid collation);
extern Expr *null_test(Expr *operand, NullTestType kind);
extern Expr *case_when(Expr *condition, Expr *result, Expr *otherwise);
extern Expr *with_collation(Expr *expr, Oid collation);
extern Node *make_parameter(int number, Oid type, int32 typmod, Oid collation);
extern Expr *integer_constant(int32 value);
extern Expr *bigint_constant(int64 value);

/* ROW(value) */
extern Expr *as_row(Expr *value);

/* True if both are null or have the same bytes, whatever their type */
extern Expr *make_identity_test(Expr *left, Expr *right);

/* COALESCE, for a type that has no collation */
extern Expr *value_or(Expr *value, Expr *otherwise);

/* Parameters of the expressions' types, whose values the caller sets */
extern ParamListInfo parameters_for(const List *exprs, uint16 flags);

#endif
