/*
 * Compares weir's answers, in auto and any other placement selected, with heap's.
 */
#ifndef BENCH_ANSWERS_H
#define BENCH_ANSWERS_H

#include "fleet.h"

extern void compare_answers(const Fleet *fleet);

#endif
