/*
 * density.c
 *	  Epanechnikov kernels of varying width, and thresholded Haar wavelets.
 */
#include "postgres.h"

#include <math.h>

#include "tuning/models/density.h"

/* Silverman's rule for this kernel, in interquartile ranges */
#define BANDWIDTH_FACTOR 1.74

/* A detail coefficient is kept if it is this many standard deviations from 0. */
#define THRESHOLD 2.5

/* The 5% point of the Kolmogorov distribution */
#define KOLMOGOROV_LIMIT 1.36

/* A kernel is narrower where values crowd, or it would smear a peak. */
static void
fit_kernels(Density *density)
{
	const double *sorted = density->sorted;
	int count = density->count;
	int neighbours = (int) (2 * sqrt(count));
	double spread = sorted[count * 3 / 4] - sorted[count / 4];
	double widest =
		BANDWIDTH_FACTOR * (spread > 0 ? spread : density->high - density->low) * pow(count, -0.2);

	density->bandwidths = palloc(sizeof(double) * count);
	for (int i = 0; i < count; i++)
	{
		double near = sorted[Min(i + neighbours, count - 1)] - sorted[Max(i - neighbours, 0)];

		density->bandwidths[i] = near > 0 ? Min(widest, near) : widest / count;
	}
}

static double
bin_of(const Density *density, double x)
{
	return Max(Min((x - density->low) / (density->high - density->low), 1), 0) * WAVELET_BINS;
}

/*
 * Divides a range's probability between its halves: by their counts if those differ significantly,
 * and otherwise evenly.
 */
static void
refine(double *cumulative, const int *counted, int first, int end)
{
	int middle = (first + end) / 2;
	double left = counted[middle] - counted[first];
	double right = counted[end] - counted[middle];
	double fraction =
		fabs(left - right) > THRESHOLD * sqrt(left + right) ? left / (left + right) : 0.5;

	if (end - first == 1)
		return;
	cumulative[middle] = cumulative[first] + fraction * (cumulative[end] - cumulative[first]);
	refine(cumulative, counted, first, middle);
	refine(cumulative, counted, middle, end);
}

static void
fit_wavelets(Density *density)
{
	int counted[WAVELET_BINS + 1] = {0};
	double distance = 0;

	for (int i = 0; i < density->count; i++)
		counted[Min((int) bin_of(density, density->sorted[i]), WAVELET_BINS - 1) + 1]++;
	for (int bin = 0; bin < WAVELET_BINS; bin++)
		counted[bin + 1] += counted[bin];
	density->cumulative[WAVELET_BINS] = 1;
	refine(density->cumulative, counted, 0, WAVELET_BINS);

	for (int i = 0; i < density->count; i++)
	{
		double place = bin_of(density, density->sorted[i]);
		int bin = Min((int) place, WAVELET_BINS - 1);
		const double *edges = density->cumulative + bin;

		distance = Max(distance, fabs(edges[0] + (place - bin) * (edges[1] - edges[0]) -
									  (i + 0.5) / density->count));
	}
	density->wavelet_fits = distance < KOLMOGOROV_LIMIT / sqrt(density->count);
}

Density *
density_fit(const double *sorted, int count)
{
	Density *density;

	if (count < 2 || sorted[0] == sorted[count - 1] || isinf(4 * (sorted[count - 1] - sorted[0])))
		return NULL;
	density = palloc0(sizeof(Density));
	density->count = count;
	density->sorted = sorted;
	density->low = sorted[0];
	density->high = sorted[count - 1];
	fit_kernels(density);
	fit_wavelets(density);
	return density;
}

/* What a kernel would put beyond an end is reflected there. */
double
density_by_kernel(const Density *density, double x)
{
	double images[] = {x, density->low - (x - density->low), density->high + (density->high - x)};
	double sum = 0;

	for (int i = 0; i < density->count; i++)
	{
		for (size_t k = 0; k < lengthof(images); k++)
		{
			double u = (images[k] - density->sorted[i]) / density->bandwidths[i];

			sum += fabs(u) < 1 ? 0.75 * (1 - u * u) / density->bandwidths[i] : 0;
		}
	}
	return sum / density->count;
}

double
density_by_wavelet(const Density *density, double x)
{
	const double *edges = density->cumulative + Min((int) bin_of(density, x), WAVELET_BINS - 1);

	return (edges[1] - edges[0]) * WAVELET_BINS / (density->high - density->low);
}

static double
wavelet_quantile(const Density *density, double fraction)
{
	const double *cumulative = density->cumulative;
	int bin = 0;

	for (int step = WAVELET_BINS / 2; step > 0; step /= 2)
		bin += cumulative[bin + step] <= fraction ? step : 0;
	return density->low + (density->high - density->low) / WAVELET_BINS *
							  (bin + (fraction - cumulative[bin]) /
										 Max(cumulative[bin + 1] - cumulative[bin], 1e-12));
}

double
density_draw(const Density *density, int rank, pg_prng_state *random)
{
	double a = pg_prng_double(random);
	double b;
	double c;
	double x;

	if (density->wavelet_fits)
		return wavelet_quantile(density, (rank + a) / density->count);

	/* The median of three uniform numbers has the Epanechnikov distribution. */
	b = pg_prng_double(random);
	c = pg_prng_double(random);
	x = density->sorted[rank] +
		density->bandwidths[rank] * (2 * Max(Min(a, b), Min(Max(a, b), c)) - 1);
	x = x < density->low  ? density->low + (density->low - x) :
		x > density->high ? density->high - (x - density->high) :
							x;
	return Max(Min(x, density->high), density->low);
}
