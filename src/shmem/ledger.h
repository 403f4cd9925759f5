/*
 * ledger.h
 *	  How much each role has of something that the server has a fixed amount of,
 *	  so that none takes more than weir.max_memory_per_role percent.
 *
 * A ledger is guarded by the lock of what it counts, and starts as all zeros.
 */
#ifndef WEIR_LEDGER_H
#define WEIR_LEDGER_H

#include "compat/assertion.h"

/* Past so many roles, the rest have one share between them. */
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

/* The same, to be charged before the lock is let go */
extern Account *ledger_open(Ledger *ledger, Oid payer);

/* Charges one of "total" to the payer, unless its share is used up */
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
