/*
 * time_zero.c
 *	  Time 0: runs each synopsis's source program, and lays out what it gives.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "engine/synopses/arranger.h"
#include "engine/driver.h"
#include "engine/synopses/time_zero.h"

typedef struct DomainBuilder
{
	KeyCodec codec;
	KeyTable table;
} DomainBuilder;

typedef struct SynopsisBuilder
{
	const SynopsisPlan *plan;
	DomainBuilder *domains;
	RowBuffer rows; /* the plan's columns, then the key's code */
	Code ncodes;
	uint32 *order;
	Datum *starts;
} SynopsisBuilder;

static BufferedColumn *
key_codes(const SynopsisBuilder *builder)
{
	return &builder->rows.columns[builder->rows.ncolumns - 1];
}

/* A row whose key is null can never be found, so it is left out. */
static void
collect_rows(SynopsisBuilder *builder, Executable *source)
{
	int ncolumns = list_length(builder->plan->columns);
	int nkeys = source->noutputs - ncolumns;
	DomainBuilder *domain = nkeys > 0 ? &builder->domains[builder->plan->domain] : NULL;
	Vector **vectors = palloc(sizeof(Vector *) * (ncolumns + 1));
	MemoryContext context = CurrentMemoryContext;
	int count;

	memcpy(vectors, source->outputs + nkeys, sizeof(Vector *) * ncolumns);
	vectors[ncolumns] = vector_create(value_type(INT8OID));
	rows_init(&builder->rows, context, vectors, ncolumns + 1);

	executable_begin(source, 0);
	while ((count = executable_next(source)) > 0)
	{
		Code codes[BATCH_ROWS];
		RowIndex kept[BATCH_ROWS];
		int nkept = 0;

		MemoryContextSwitchTo(source->scratch);
		if (domain != NULL)
			key_table_insert(&domain->table, &domain->codec, source->outputs, count, codes);
		MemoryContextSwitchTo(context);
		for (int row = 0; row < count; row++)
		{
			Code code = domain ? codes[row] : KEYLESS_CODE;

			vectors[ncolumns]->values[row] = code;
			builder->ncodes = Max(builder->ncodes, code);
			kept[nkept] = (RowIndex) row;
			nkept += code != NO_CODE;
		}
		rows_append(&builder->rows, vectors, (Selection){nkept, kept});
		executable_check_memory(source, context);
	}
}

/*
 * This comes after all keys have their codes, so that codes follow the table's
 * order and the runs of keys that are close in it are close in memory.
 */
static void
replace_with_codes(BufferedColumn *column, uint32 nrows, DomainBuilder *domain)
{
	Vector *batch = vector_create(column->type);
	RowBuffer view = {.columns = column};
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "weir coding", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(scratch);

	for (uint32 first = 0; first < nrows; first += BATCH_ROWS)
	{
		int count = (int) Min(nrows - first, BATCH_ROWS);
		Code codes[BATCH_ROWS];

		CHECK_FOR_INTERRUPTS();
		rows_read(&view, NULL, first, count, &batch, 1);
		key_table_insert(&domain->table, &domain->codec, &batch, count, codes);
		for (int k = 0; k < count; k++)
			column->values[first + k] = codes[k];
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(previous);
	column->nulls = NULL;
	column->type = value_type(INT8OID);
}

/* A counting sort, which keeps the source's order within each run */
static void
order_by_key(SynopsisBuilder *builder)
{
	const Datum *codes = key_codes(builder)->values;
	uint32 nrows = builder->rows.nrows;
	Datum *starts = palloc_extended(sizeof(Datum) * ((Size) builder->ncodes + 3),
									MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);

	builder->order = palloc_extended(sizeof(uint32) * nrows, MCXT_ALLOC_HUGE);
	for (uint32 row = 0; row < nrows; row++)
	{
		CHECK_FOR_INTERRUPTS();
		starts[codes[row] + 2]++;
	}
	for (Code code = 1; code <= builder->ncodes; code++)
		starts[code + 2] += starts[code + 1];
	for (uint32 row = 0; row < nrows; row++)
	{
		CHECK_FOR_INTERRUPTS();
		builder->order[starts[codes[row] + 1]++] = row;
	}
	builder->starts = starts;
}

static Run
builder_run(const SynopsisBuilder *builder, Code code)
{
	CHECK_FOR_INTERRUPTS();
	return (Run){(uint32) builder->starts[code], (uint32) builder->starts[code + 1], NULL};
}

static void
arrange_runs(const SynopsisBuilder *builder)
{
	Arranger arranger;

	arranger_init(&arranger, builder->plan);
	for (Code code = 1; arranger.long_sorter.nkeys > 0 && code <= builder->ncodes; code++)
	{
		Run run = builder_run(builder, code);
		uint32 *order = builder->order + run.start;

		arranger_sort(&arranger, &builder->rows, order, run.end - run.start);
		arranger_accumulate(&arranger, &builder->rows, order, run.end - run.start);
	}
}

static bool
sort_codes_are_unique(const SynopsisBuilder *builder)
{
	const SynopsisOrder *first = builder->plan->order ? linitial(builder->plan->order) : NULL;
	const Datum *codes;

	if (first == NULL || OidIsValid(first->sortop))
		return false;
	codes = builder->rows.columns[first->column].values;
	for (Code code = 1; code <= builder->ncodes; code++)
	{
		Run run = builder_run(builder, code);

		for (uint32 i = run.start + 1; i < run.end; i++)
		{
			if (codes[builder->order[i]] == codes[builder->order[i - 1]] &&
				codes[builder->order[i]] != NO_CODE)
				return false;
		}
	}
	return true;
}

static const Synopsis *
store_synopsis(const SynopsisBuilder *builder, Region *region)
{
	Synopsis *synopsis = region_alloc(region, sizeof(Synopsis));
	BufferedColumn starts = {builder->starts, NULL, value_type(INT8OID)};

	*synopsis = (Synopsis){.ncodes = builder->ncodes};
	synopsis->unique = sort_codes_are_unique(builder);
	rows_store_column(&starts, NULL, builder->ncodes + 2, &synopsis->starts, region);
	blockset_init(&synopsis->rows, region, builder->rows.nrows, builder->rows.ncolumns - 1);
	for (int i = 0; i < synopsis->rows.ncolumns; i++)
		rows_store_column(&builder->rows.columns[i], builder->order, builder->rows.nrows,
						  &synopsis->rows.columns[i], region);
	return synopsis;
}

/* The source's own synopses last as long as "scaffolding", for the domains' keys point there. */
static const Synopsis *
build_synopsis(const SynopsisPlan *plan, DomainBuilder *domains, List *tables, Region *region,
			   MemoryContext scaffolding)
{
	SynopsisBuilder builder = {.plan = plan, .domains = domains};
	Contents inputs = {0};
	Executable *source;
	ListCell *cell;

	if (plan->source->synopses != NIL)
		contents_build(&inputs, plan->source, tables, region_create_like(region, scaffolding));
	source = executable_for_loader(plan->source, NULL, &inputs);
	source->loader->inputs = tables;
	collect_rows(&builder, source);

	foreach(cell, plan->columns)
	{
		const SynopsisColumn *column = lfirst(cell);

		if (column->kind == STORED_CODE)
			replace_with_codes(&builder.rows.columns[foreach_current_index(cell)],
							   builder.rows.nrows, &domains[column->domain]);
	}
	order_by_key(&builder);
	arrange_runs(&builder);
	return store_synopsis(&builder, region);
}

void
contents_build(Contents *contents, const Program *program, List *tables, Region *region)
{
	int ndomains = list_length(program->domains);
	DomainBuilder *domains = palloc(sizeof(DomainBuilder) * ndomains);
	MemoryContext outer = CurrentMemoryContext;
	MemoryContext inner = AllocSetContextCreate(outer, "weir synopsis", ALLOCSET_DEFAULT_SIZES);
	ListCell *cell;

	check_stack_depth();
	for (int i = 0; i < ndomains; i++)
	{
		key_codec_init(&domains[i].codec, ((Domain *) list_nth(program->domains, i))->keys, false);
		key_table_init(&domains[i].table, &domains[i].codec, outer);
	}

	contents->synopses = region_alloc(region, sizeof(Synopsis *) * list_length(program->synopses));
	foreach(cell, program->synopses)
	{
		MemoryContextSwitchTo(inner);
		contents->synopses[foreach_current_index(cell)] =
			build_synopsis(lfirst(cell), domains, tables, region, outer);
		MemoryContextSwitchTo(outer);
		MemoryContextReset(inner);
	}

	contents->domains = region_alloc(region, sizeof(KeyTable *) * ndomains);
	for (int i = 0; i < ndomains; i++)
		contents->domains[i] = key_table_freeze(&domains[i].table, region);

	foreach(cell, program->synopses)
	{
		int domain = ((SynopsisPlan *) lfirst(cell))->domain;
		Code codes = domain == NO_DOMAIN ? KEYLESS_CODE : contents->domains[domain]->capacity;
		Size bytes = sizeof(Patch **) * (codes / PATCH_PAGE_CODES + 1);

		unconstify(Synopsis *, contents->synopses[foreach_current_index(cell)])->patches =
			memset(region_alloc(region, bytes), 0, bytes);
	}
}
