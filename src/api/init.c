/*
 * init.c
 *	  Loads the library.  Unless that happens at server start, all it offers is
 *	  the access methods, so that tables and streams can still be read and detached.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_namespace.h"
#include "miscadmin.h"
#include "utils/syscache.h"

#include "api/api.h"
#include "api/queries/query_api.h"
#include "api/streams/stream_api.h"
#include "capture/capture.h"
#include "catalog/invalidation.h"
#include "catalog/settings.h"
#include "column/bitmap.h"
#include "scan/hooks.h"
#include "storage/access_method.h"
#include "storage/journal.h"
#include "stream/stream_am.h"
#include "stream/writer.h"
#include "workers/worker.h"

PG_MODULE_MAGIC;

extern PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	journal_init();
	capture_init();
	stream_guards_init();
	if (!process_shared_preload_libraries_in_progress)
		return;
	weir_preloaded = true;
	settings_define();
	invalidation_init();
	segment_install_hooks();
	vectors_init();
	bitmap_kernels_init();
	writer_init();
	scan_install_hooks();
	ddl_install_hook();
	query_guard_init();
	stream_labels_init();
	launcher_register();
}

WEIR_FUNCTION(weir_handler);
Datum
weir_handler(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(access_method_routine());
}

WEIR_FUNCTION(weir_stream_handler);
Datum
weir_stream_handler(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(stream_routine());
}

/*
 * CREATE EXTENSION takes a schema that is already there.  That cannot be an error, since a dump
 * gives the schema back to its owner first.
 */
WEIR_FUNCTION(weir_check_installation);
Datum
weir_check_installation(PG_FUNCTION_ARGS)
{
	HeapTuple tuple = SearchSysCacheCopy1(NAMESPACEOID, PG_GETARG_DATUM(0));
	Form_pg_namespace schema = tuple ? (Form_pg_namespace) GETSTRUCT(tuple) : NULL;

	require_preload();
	if (schema != NULL && !superuser_arg(schema->nspowner))
		ereport(
			WARNING, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("schema \"%s\" belongs to role \"%s\", which is no superuser",
				   NameStr(schema->nspname), GetUserNameFromId(schema->nspowner, false)),
			errdetail("That role can add functions that are called in place of the extension's."),
			errhint("Unless you trust it, drop the schema and create the extension again."));
	PG_RETURN_VOID();
}

/* The planner replaces this call; see scan/statements/lateral.c. */
WEIR_FUNCTION(weir_parameter_stream);
Datum
weir_parameter_stream(PG_FUNCTION_ARGS)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("weir.parameter_stream cannot be called directly"),
			errhint("Write the declared statement as a LATERAL subquery."));
	PG_RETURN_VOID();
}
