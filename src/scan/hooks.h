/*
 * hooks.h
 *	  Where weir enters the planner and the executor.
 */
#ifndef WEIR_HOOKS_H
#define WEIR_HOOKS_H

extern void scan_install_hooks(void);

#endif
