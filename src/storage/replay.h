/*
 * replay.h
 *	  On a standby, does for the primary's writers what they did there.
 *
 * Replay calls no access method.  So whoever is about to judge a snapshot first
 * enlists the writers that have been announced since anyone last looked, and
 * dismisses those that have finished.  The primary's rule (stamp.h), journal
 * and folds then hold as they are.  After a promotion that is done once more.
 */
#ifndef WEIR_REPLAY_H
#define WEIR_REPLAY_H

/*
 * Call after taking the snapshot.  It takes no lock unless a transaction has
 * ended since the last call.  Returns false if replay cannot be followed.
 */
extern bool replay_catch_up(void);

/* For the loader: the same, even if no transaction has ended. */
extern void replay_poll(void);

/* For a backend on a standby, which sees the replayed DDL that no loader is there to see */
extern void replay_summon_loader(void);

#endif
