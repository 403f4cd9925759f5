/*
 * safety.h
 *	  The allow-list: what may run outside the caller's session.
 *
 * Time 0 and serving workers have neither the caller's role nor its settings.
 * Time 0 also sees rows that no request may ever ask for, and an error on one
 * of those must not cost the statement its acceleration.  So a build that
 * fails is tried again "cautiously", with only what cannot fail at time 0.
 */
#ifndef WEIR_SAFETY_H
#define WEIR_SAFETY_H

#include "plan/algebra/algebra.h"

extern bool function_is_in_sql(Oid function);

/* One that is neither built in nor IMMUTABLE, and so may read tables */
extern bool calls_mutable_user_function(const void *expr);

/* Does this one node, its operands aside, give the same result in any session? */
extern bool node_is_portable(Node *node);
extern bool type_is_portable(Oid type);

/* Whatever the values of its columns */
extern bool expr_cannot_fail(const void *expr);

extern bool expr_is_safe_at_time_zero(const void *expr, bool cautious);
extern bool logical_is_safe_at_time_zero(const Logical *rel, bool cautious);

#endif
