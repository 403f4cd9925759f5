/*
 * spread.c
 *	  Gives each partition, the heaviest first, to the share with the least load.
 */
#include "postgres.h"

#include "continuous/planning/spread.h"
#include "engine/rows/key_table.h"

#define HEAVY_PERCENT 3
#define MAX_HEAVY 8
#define UNDEALT PG_UINT8_MAX

List *
heavy_partitions(const int64 *rows)
{
	bool is_listed[KEY_PARTITIONS] = {false};
	List *heavy = NIL;
	int64 total = 1;

	for (int i = 0; i < KEY_PARTITIONS; i++)
		total += rows[i];
	while (list_length(heavy) < 2 * MAX_HEAVY)
	{
		int heaviest = -1;

		for (int i = 0; i < KEY_PARTITIONS; i++)
		{
			if (!is_listed[i] && (heaviest < 0 || rows[i] > rows[heaviest]))
				heaviest = i;
		}
		if (rows[heaviest] * 100 < total * HEAVY_PERCENT)
			break;
		is_listed[heaviest] = true;
		heavy = lappend_int(lappend_int(heavy, heaviest), (int) (rows[heaviest] * 100 / total));
	}
	return heavy;
}

/* Among equals the last, since the runner has the writing to do as well */
static uint8
take_least_loaded(double *loads, int nshares, double load)
{
	int least = 0;

	for (int share = 1; share < nshares; share++)
		least = loads[share] <= loads[least] ? share : least;
	loads[least] += load;
	return (uint8) least;
}

uint8 *
spread_partitions(const List *heavy, int nshares)
{
	double rest = 100;
	double *loads;
	uint8 *shares;

	if (heavy == NIL || nshares == 1)
		return NULL;
	loads = palloc0(sizeof(double) * nshares);
	shares = memset(palloc(KEY_PARTITIONS), UNDEALT, KEY_PARTITIONS);
	for (int i = 0; i + 1 < list_length(heavy); i += 2)
	{
		shares[list_nth_int(heavy, i) % KEY_PARTITIONS] =
			take_least_loaded(loads, nshares, list_nth_int(heavy, i + 1));
		rest -= list_nth_int(heavy, i + 1);
	}
	for (int i = 0; i < KEY_PARTITIONS; i++)
	{
		if (shares[i] == UNDEALT)
			shares[i] = take_least_loaded(loads, nshares, Max(rest, 1) / KEY_PARTITIONS);
	}
	return shares;
}
