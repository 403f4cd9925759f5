/*
 * ledger.c
 *	  Finds and opens roles' accounts.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "catalog/settings.h"
#include "shmem/ledger.h"

Oid
payer_for(Oid owner)
{
	return superuser_arg(owner) ? InvalidOid : owner;
}

int64
role_quota(int64 total)
{
	return Max(total * weir_max_memory_per_role / 100, 1);
}

void
require_within_quota(int own, int total, const char *things)
{
	if (!superuser() && own >= role_quota(total))
		ereport(ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("one role cannot have more than %d %s", (int) role_quota(total), things),
				errhint("Remove one, or have a superuser raise weir.max_memory_per_role."));
}

Account *
ledger_find(Ledger *ledger, Oid payer)
{
	Account *spare = &ledger->accounts[MAX_ACCOUNTS - 1];

	if (!OidIsValid(payer))
		return NULL;
	for (int i = MAX_ACCOUNTS - 1; i >= 0; i--)
	{
		if (ledger->accounts[i].used == 0)
			spare = &ledger->accounts[i];
		else if (ledger->accounts[i].payer == payer)
			return &ledger->accounts[i];
	}
	return spare;
}

Account *
ledger_open(Ledger *ledger, Oid payer)
{
	Account *account = ledger_find(ledger, payer);

	if (account != NULL && account->used == 0)
		account->payer = payer;
	return account;
}

bool
ledger_take(Ledger *ledger, Oid payer, int64 total, Account **account)
{
	Account *found = ledger_open(ledger, payer);

	if (account_allowance(found, total) == 0)
		return false;
	account_charge(found, 1);
	*account = found;
	return true;
}
