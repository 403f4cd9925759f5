/*
 * crew.h
 *	  A runner's assistants, and the queues between them.
 *
 * The runner sends one request to all, and reads each one's reply: messages in
 * the order of their kinds, of which the last is REPLY_END.  Assistants write
 * nothing, so losing one loses only what it held in memory.  They are in the
 * runner's lock group, and so never queue for a lock that it holds.
 */
#ifndef WEIR_CREW_H
#define WEIR_CREW_H

#include "lib/stringinfo.h"

typedef enum ReplyKind
{
	REPLY_ROWS,	  /* a batch for an operator of the runner's */
	REPLY_RESULT, /* a block for the result */
	REPLY_STATE,  /* an extent for the state */
	REPLY_END,	  /* its tag is the bytes that the share has in memory */
	REPLY_FAILED  /* in place of any other; holds the message */
} ReplyKind;

/* "data" is aligned, and lasts until the next message is read from that member. */
typedef struct ReplyMessage
{
	int64 tag;
	const char *data;
	Size size;
} ReplyMessage;

/* For the runner.  Returns the serial of the crew, hired if need be, or 0 if there is none. */
extern uint64 crew_hire(void);
extern bool crew_is_intact(uint64 serial);
extern int crew_size(void);
extern void crew_request(const StringInfoData *request, bool has_reply);

/* Returns false if the next message is of a later kind.  Raises an error if the member failed. */
extern bool crew_receive(int member, ReplyKind kind, ReplyMessage *message);

/* After an error: stops the crew if it is still at work on a request */
extern void crew_abandon_request(void);

/* For an assistant.  Returns its number, or -1 if the runner no longer wants it. */
extern int crew_join(void);

/* Returns NULL if none has come.  Exits if the runner has gone. */
extern const char *crew_take_request(void);

/*
 * The runner reads only once its own share is done, so messages are held back until the last, or
 * until they take more than the limit.  The assistant then waits for the runner.
 */
extern void crew_limit_held(Size bytes);
extern void crew_reply(ReplyKind kind, int64 tag, const void *data, Size size);

#endif
