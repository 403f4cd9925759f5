/*
 * density.h
 *	  Two estimators of the density of a sample of numbers.
 *
 * The wavelet one follows sharp edges, and leaves a flat stretch flat.  The kernel
 * one copes with any scale, so it is used where the first does not fit the sample.
 */
#ifndef WEIR_DENSITY_H
#define WEIR_DENSITY_H

#include "common/pg_prng.h"

#define WAVELET_BINS 128

typedef struct Density
{
	int count;
	const double *sorted;
	double low;
	double high;
	double *bandwidths;					 /* of each value's kernel */
	double cumulative[WAVELET_BINS + 1]; /* the wavelet estimate's, at the bins' edges */
	bool wavelet_fits;
} Density;

/* Of finite values in ascending order.  NULL unless they differ. */
extern Density *density_fit(const double *sorted, int count);

extern double density_by_kernel(const Density *density, double x);
extern double density_by_wavelet(const Density *density, double x);

/* A number near the value of that rank.  Over all ranks, they follow the density. */
extern double density_draw(const Density *density, int rank, pg_prng_state *random);

#endif
