/*
 * driver.h
 *	  Makes an executable's operators, and runs requests through them.
 *
 * Give it a batch of the parameter stream with executable_feed().  For each row
 * of that, a request, call executable_begin(), then executable_next() until it
 * returns 0 or enough, then executable_end().
 * All buffers are made once, so a light request allocates nothing.
 */
#ifndef WEIR_DRIVER_H
#define WEIR_DRIVER_H

#include "engine/executable.h"

/* Compiled, in the current memory context: the program, or one of its subprograms */
extern Executable *executable_for_loader(const Program *program, const Subprogram *subprogram,
										 const Contents *contents);

/* Instantiates the whole program, or only what is below a merge */
extern void executable_compile(Executable *executable);
extern void executable_compile_share(Executable *executable, const MergePlan *merge, List *columns);

extern void executable_feed(Executable *executable, const NullableDatum *batch, int nrows);
extern void executable_begin(Executable *executable, int row);
extern int executable_next(Executable *executable);
extern void executable_end(Executable *executable);

#endif
