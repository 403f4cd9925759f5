/*
 * patch.h
 *	  Gives a key of a live synopsis a new run, in the overlay.  The old run
 *	  stays for readers of earlier versions.
 */
#ifndef WEIR_PATCH_H
#define WEIR_PATCH_H

#include "engine/executable.h"
#include "engine/synopses/arranger.h"
#include "engine/synopses/removals.h"

typedef struct Patcher
{
	const SynopsisPlan *plan;
	Synopsis *synopsis;
	Contents *contents;
	const KeyCodec *codecs; /* of each domain */
	Region *region;
	Arranger arranger;
	Vector **vectors; /* the synopsis's columns, the key's code, and the sign */
	NullableDatum *row;
} Patcher;

extern void patcher_init(Patcher *patcher, const Program *program, Contents *contents, int number,
						 const KeyCodec *codecs, Region *region);

/* Signed rows, in the form that the synopsis stores */
extern void patcher_begin_rows(const Patcher *patcher, RowBuffer *rows);
extern void patcher_add_rows(const Patcher *patcher, RowBuffer *rows, Executable *source, int sign);
extern void patcher_add_removal(const Patcher *patcher, RowBuffer *rows, Code code,
								uint32 position);
extern Code patcher_row_code(const Patcher *patcher, const RowBuffer *rows, uint32 row);

/* One column of at most a batch of consecutive positions */
extern Vector *patcher_read_column(const Patcher *patcher, Run piece, int column);

/* Adds and takes away the rows, each in its key's run */
extern void patch_signed(const Patcher *patcher, const RowBuffer *rows, uint64 sequence);

/* Makes the rows the whole of one key's run */
extern void patch_refill(const Patcher *patcher, Code code, const RowBuffer *rows, uint64 sequence);

/* Makes them the whole synopsis.  "codes" must have all that have rows, now or before. */
extern void patch_all(const Patcher *patcher, const Bitmapset *codes, const RowBuffer *rows,
					  uint64 sequence);

/* For splice.c.  A row that is not new already has its values in the region. */
extern void patcher_read_run(const Patcher *patcher, Run run, RowBuffer *rows);
extern uint32 patcher_store_row(const Patcher *patcher, const RowBuffer *rows, uint32 row,
								bool is_new);

/* splice.c.  "added" are rows of the removals' buffer. */
extern Run splice_run(const Patcher *patcher, Run run, Removals *removals, uint32 *added,
					  uint32 nadded);

#endif
