/*
 * outlet.c
 *	  Writes or sends encoded blocks.
 */
#include "postgres.h"

#include "access/xact.h"

#include "continuous/running/outlet.h"
#include "shmem/crew.h"
#include "stream/writer.h"

Outlet
outlet_begin(Relation rel, const Executable *executable)
{
	return (Outlet){rel, executable, builder_create(RelationGetDescr(rel)), 0};
}

static void
pass_image(Outlet *outlet, const BlockImage *image, Size value_bytes)
{
	if (outlet->executable->share.number > 0)
		crew_reply(REPLY_RESULT, (int64) value_bytes, image, image_bytes(image) + PACKED_SLACK);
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
	pfree(image);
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
		while (crew_receive(member, REPLY_RESULT, &part))
			pass_image(outlet, (const BlockImage *) part.data, (Size) part.tag);
	}
	return outlet->rows;
}
