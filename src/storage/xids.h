/*
 * xids.h
 *	  Transaction ids at their full width.
 */
#ifndef WEIR_XIDS_H
#define WEIR_XIDS_H

#include "storage/procarray.h"
#include "utils/snapmgr.h"

#include "compat/compat.h"

/*
 * Any recent value of nextXid gives the right epoch to an xid from a live
 * snapshot, and 64-bit loads do not tear, so XidGenLock is not needed.
 */
static inline FullTransactionId
xid_widen(TransactionId xid)
{
	uint64 next = *(volatile uint64 *) &TransamVariables->nextXid.value;

	return FullTransactionIdFromU64(next + (int32) (xid - (TransactionId) next));
}

/* For a top-level xid of any age.  If not, every snapshot taken from now on has it finished. */
static inline bool
xid_is_running(FullTransactionId xid)
{
	return !FullTransactionIdPrecedes(xid, xid_widen(RecentXmin)) &&
		   TransactionIdIsInProgress(XidFromFullTransactionId(xid));
}

#endif
