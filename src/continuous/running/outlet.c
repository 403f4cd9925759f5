/*
 * outlet.c
 *	  Writes or sends encoded blocks.
 */
#include "postgres.h"

#include "access/xact.h"

#include "continuous/running/outlet.h"
#include "stream/writer.h"

typedef struct BlockCopy
{
	BlockImage *image;
	Size value_bytes;
} BlockCopy;

Outlet
outlet_begin(Relation rel, const Executable *executable, ReplyKind kind)
{
	return (Outlet){rel, executable, kind, builder_create(RelationGetDescr(rel)), 0, NULL};
}

static void
pass_image(Outlet *outlet, const BlockImage *image, Size value_bytes)
{
	if (outlet->executable->share.number > 0)
		crew_reply(outlet->kind, (int64) value_bytes, image, image_bytes(image) + PACKED_SLACK);
	else
		stream_write_image(outlet->rel, GetCurrentCommandId(true), image, value_bytes);
	outlet->rows += image->nrows;
}

void
outlet_flush(Outlet *outlet)
{
	Size value_bytes;
	BlockImage *image;

	if (outlet->builder->rows == 0)
		return;
	image = builder_encode(outlet->builder, &value_bytes);
	pass_image(outlet, image, value_bytes);
	if (outlet->copies != NULL)
	{
		Size size = image_bytes(image) + PACKED_SLACK;
		BlockCopy *copy = palloc(sizeof(BlockCopy));

		*copy = (BlockCopy){memcpy(palloc(size), image, size), value_bytes};
		*outlet->copies = lappend(*outlet->copies, copy);
	}
	pfree(image);
}

void
outlet_repeat(Outlet *outlet, const List *copies)
{
	ListCell *cell;

	foreach(cell, copies)
		pass_image(outlet, ((BlockCopy *) lfirst(cell))->image,
				   ((BlockCopy *) lfirst(cell))->value_bytes);
}

int64
outlet_end(Outlet *outlet)
{
	const Executable *executable = outlet->executable;
	ReplyMessage part;

	outlet_flush(outlet);
	builder_free(outlet->builder);
	for (int member = 0; executable->share.number == 0 && member < executable->share.count - 1;
		 member++)
	{
		while (crew_receive(member, outlet->kind, &part))
			pass_image(outlet, (const BlockImage *) part.data, (Size) part.tag);
	}
	return outlet->rows;
}
