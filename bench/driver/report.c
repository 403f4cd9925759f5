#include "report.h"

#include <stdarg.h>
#include <stdio.h>

#include "options.h"

static Words target_lines;
static int targets_met;
static int targets_missed;
static int failures;

static const char *
judge(double figure, Bound bound, double target)
{
	bool met = bound == AT_MOST ? figure <= target : figure >= target;

	if (bound == AIM)
		return met ? "reached" : "not reached";
	if (met)
		targets_met++;
	else
		targets_missed++;
	return met ? "met" : "MISSED";
}

void
report_target(const Dataset *dataset, double figure, Bound bound, double target,
			  const char *pattern, ...)
{
	static const char *const bound_names[] = {[AT_LEAST] = ">=", [AT_MOST] = "<=", [AIM] = "aim"};
	char description[128];
	va_list arguments;

	if (target == 0 || options.demo)
		return;

	va_start(arguments, pattern);
	vsnprintf(description, sizeof(description), pattern, arguments);
	va_end(arguments);

	target_lines.items = reallocate(target_lines.items, target_lines.count + 1, sizeof(char *));
	target_lines.items[target_lines.count++] = format(
		"%-52s %5s %8.2f %4s %-4g %s", description, dataset->scale, figure, bound_names[bound],
		target, dataset->at_target_scale ? judge(figure, bound, target) : "(for another scale)");
}

void
report_failure(const char *pattern, ...)
{
	va_list arguments;

	failures++;
	fputs("FAILED: ", stdout);
	va_start(arguments, pattern);
	vprintf(pattern, arguments);
	va_end(arguments);
	putchar('\n');
}

bool
report_finish(void)
{
	if (target_lines.count > 0)
	{
		printf("\n== targets\n%-52s %5s %8s %9s\n", "", "scale", "figure", "target");
		for (int i = 0; i < target_lines.count; i++)
			puts(target_lines.items[i]);
		printf("%d targets met, %d missed\n", targets_met, targets_missed);
	}
	if (failures > 0)
		printf("%d checks FAILED; see above\n", failures);
	return failures == 0;
}
