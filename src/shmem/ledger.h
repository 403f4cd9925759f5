/*
 * ledger.h
 *	  Counts each role's use of a fixed resource against its quota, which is
 *	  weir.max_memory_per_role percent of the whole.
 *
 * A ledger is guarded by the lock of what it counts, and starts as all zeros.
 */
#ifndef WEIR_LEDGER_H
#define WEIR_LEDGER_H

#include "compat/assertion.h"

/* Roles beyond this many all use one account, and so one quota. */
#define MAX_ACCOUNTS 256

typedef struct Account
{
	Oid payer;
	int64 used; /* 0 when the account is free */
} Account;

typedef struct Ledger
{
	Account accounts[MAX_ACCOUNTS];
} Ledger;

/* InvalidOid, the payer for a superuser, has no account and no limit. */
extern Oid payer_for(Oid owner);
extern int64 role_quota(int64 total);

/* Raises an error unless the current user, who has "own" of the things, may have another */
extern void require_within_quota(int own, int total, const char *things);

/* The payer's account, or the one that it would get.  This changes nothing. */
extern Account *ledger_find(Ledger *ledger, Oid payer);

/* The same, but claims a free account.  The caller must charge it before releasing the lock. */
extern Account *ledger_open(Ledger *ledger, Oid payer);

/* Charges one unit out of "total" to the payer.  Returns false if its quota is used up. */
extern bool ledger_take(Ledger *ledger, Oid payer, int64 total, Account **account);

static inline int64
account_allowance(const Account *account, int64 total)
{
	return account ? Max(role_quota(total) - account->used, 0) : total;
}

static inline void
account_charge(Account *account, int64 amount)
{
	if (account != NULL)
		account->used += amount;
	weir_assert(account == NULL || account->used >= 0);
}

/* Undoes ledger_take() */
static inline void
account_give_back(Account **account)
{
	account_charge(*account, -1);
	*account = NULL;
}

#endif
