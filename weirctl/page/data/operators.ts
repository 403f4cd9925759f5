// What the operators of a plan do, in words.

/** By the start of an operator's line.  The first that fits counts. */
const MEANINGS: [RegExp, string][] = [
  [/^Now/, "one row for each call, with its parameters"],
  [/^Read /, "takes a stream's new rows"],
  [/^Select/, "keeps the rows that meet a condition"],
  [/^Project/, "computes columns"],
  [/^Unnest/, "gives a row for each value of a list"],
  [/^(\w+ )?Join synopsis/, "looks rows up in what was precomputed"],
  [/^(\w+ )?Apply/, "runs a subquery for each row"],
  [/^As-of Join/, "joins each row to the nearest in time"],
  [/^(\w+ )?Join/, "joins two inputs that change"],
  [/^Lookup/, "joins rows to a table"],
  [/^Split/, "gives each worker its share of the rows"],
  [/^(Gather|Union of partitions)/, "collects the workers' rows"],
  [/^Slice/, "aggregates new rows in advance"],
  [/^Hop/, "repeats a row for each window that holds it"],
  [/^Group/, "keeps aggregates current"],
  [/^Session/, "keeps aggregates by session current"],
  [/^(Running|Window)/, "keeps window functions current"],
  [/^Top/, "keeps the first rows of each partition"],
  [/^Expire/, "takes back rows that leave a sliding window"],
  [/^Delay/, "holds rows until their time comes"],
  [/^Final/, "holds rows until they can no longer change"],
  [/^Net/, "cancels rows that came and went again"],
];

export const meaningOf = (operator: string): string | undefined =>
  MEANINGS.find(([start]) => start.test(operator))?.[1];
