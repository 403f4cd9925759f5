/*
 * access.h
 *	  Chooses how a synopsis of one join item is keyed and sorted.
 */
#ifndef WEIR_ACCESS_H
#define WEIR_ACCESS_H

#include "plan/algebra/conditions.h"
#include "plan/lowering/mode.h"
#include "plan/lowering/program.h"

/* An order that the caller would otherwise have to sort into */
typedef struct OrderHint
{
	List *keys;
	List *clauses;
	bool limited; /* only the first rows are wanted */
} OrderHint;

typedef struct AccessKey
{
	Comparison comparison;
	KeySpec spec;
} AccessKey;

/* A column of the synopsis, by what it is computed from */
typedef struct StoredExpr
{
	Expr *expr;
	SynopsisColumn column;
} StoredExpr;

typedef struct AccessOrder
{
	StoredExpr stored;
	Oid sortop;
	Oid collation;
	bool nulls_first;
} AccessOrder;

typedef struct AccessBound
{
	StoredExpr stored;
	BoundKind kind;
	Comparison comparison;
} AccessBound;

typedef struct Access
{
	List *filters;		 /* run at time 0 */
	List *keys;			 /* of AccessKey */
	AccessKey *list_key; /* the one among them that is probed with a list */
	List *order;		 /* of AccessOrder */
	List *bounds;		 /* of AccessBound */
	List *residual;		 /* run for each row found */
	bool meets_hint;
	double visited; /* rows, for one probe */
	double returned;
} Access;

extern Access *choose_access(const PlanMode *mode, Logical *source, List *quals,
							 const OrderHint *hint);

/* AccessOrders for sort keys */
extern List *order_of_keys(List *keys, List *clauses);

/* Must the rows of this source be kept in the order in which it gives them? */
extern bool source_is_ordered(const Logical *source);

#endif
