/*
 * commands.c
 *	  Runs the DDL that weir's own functions are made of.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "api/api.h"

char *
qualified_name(Oid relid)
{
	return quote_qualified_identifier(get_namespace_name(get_rel_namespace(relid)),
									  get_rel_name(relid));
}

void
run_command(const char *sql)
{
	SPI_connect();
	if (SPI_execute(sql, false, 0) < 0)
		elog(ERROR, "could not run \"%s\"", sql);
	SPI_finish();
	CommandCounterIncrement();
}

char *
random_name(void)
{
	uint64 number;

	if (!pg_strong_random(&number, sizeof(number)))
		elog(ERROR, "could not generate a random number");
	return psprintf("%016llx", (unsigned long long) number);
}
