// The monitor's page against a real server.  Each test goes on from where the last one ended.

import assert from "node:assert/strict";
import { after, afterEach, before, test } from "node:test";
import type { Browser, Page } from "playwright-core";
import {
  cell,
  controlServer,
  holds,
  launch,
  lock,
  open,
  panel,
  reads,
  setting,
  show,
  sql,
} from "./session";

const STREAM = 'public."<img src=stream>"';
const QUERY = 'public."<img src=query>"';
const STATEMENT = "<img src=statement>";
const CALL = `SELECT v, '</pre><img src=sql>' FROM "<img src=table>" WHERE id = 1;`;
const POSITIVE = /^[1-9]/;

const mishaps: string[] = [];
let modelReadings = 0;
let browser: Browser;
let page: Page;

function insert(rows: number, amount = "2"): void {
  sql(`INSERT INTO ${STREAM} SELECT '<img src=' || n % 2 || '>', n % 2 * 30, n % 5 / 4 * 10, '${amount}'
         FROM generate_series(1, ${rows}) n; SELECT weir.sync()`);
}

async function choose(view: string, name: string): Promise<void> {
  await show(page, view);
  if (view === "Results" || view === "Models")
    await page.getByLabel(/^Show the/).selectOption(name);
  else await page.getByRole("link", { name, exact: true }).click();
}

before(async () => {
  browser = await launch();
  page = await open(browser, setting("ADMIN_PAGE"), mishaps);
  page.on("request", (request) => {
    if (request.url().includes("/models.sql")) modelReadings++;
  });
});

afterEach(async () => {
  assert.equal(await page.locator("img").count(), 0, "text has become markup");
  assert.deepEqual(mishaps.splice(0), []);
});

after(() => browser.close());

test("a request without the token is refused", async () => {
  const stranger = await browser.newPage();

  assert.equal((await stranger.goto(new URL(setting("ADMIN_PAGE")).origin))?.status(), 403);
  await reads(stranger.locator("body"), /token is missing/);
  await stranger.close();
});

test("a stream's figures move", async () => {
  const streams = panel(page, "Streams");

  await reads(streams.getByRole("link"), STREAM);
  await reads(cell(streams, STREAM, "Rows kept"), "0");
  insert(1000);
  await reads(cell(streams, STREAM, "Rows kept"), "1,000");
  await reads(cell(streams, STREAM, "Rows/s"), POSITIVE);
  await reads(page.locator(".tile strong").first(), POSITIVE);
  await reads(page.locator(".u-legend"), /<img src=stream>"[1-9]/);
  await show(page, "Streams");
  await reads(cell(panel(page, "Consumers"), "<img src=consumer>", "Rows unread"), "1,000");
});

test("a statement shows its hit rate, latency, reasons and SQL", async () => {
  const figure = (title: string) => cell(panel(page, "Accelerated statements"), STATEMENT, title);

  await choose("Statements", STATEMENT);
  sql(`${CALL.repeat(75)} BEGIN ISOLATION LEVEL SERIALIZABLE; ${CALL.repeat(25)} COMMIT`);
  await reads(figure("Fallbacks"), "25");
  await reads(figure("Hit rate now"), "75%");
  await reads(figure("Mean latency"), /^[\d.]+ [µm]s$/);
  await reads(panel(page, "Why it fell back").locator(".bar"), "the transaction is serializable25");
  await reads(page.locator("pre"), /'<\/pre><img src=sql>'/);
});

test("a result is a table, bars, lines or a heat map, and stays current", async () => {
  await choose("Results", QUERY);
  await page.getByRole("link", { name: "<img src=column>" }).click();
  await reads(page.locator("td"), "<img src=1>|1000|<img src=0>|1000");
  await page.getByRole("link", { name: "Bars" }).click();
  await page.getByRole("link", { name: "Add to the overview" }).click();
  await show(page, "Overview");
  insert(10);
  await reads(panel(page, QUERY).locator(".bar"), "<img src=0>1,010|<img src=1>1,010");

  await choose("Results", "public.by_place");
  await page.getByRole("link", { name: "Heat map" }).click();
  await reads(
    page.locator("rect"),
    "x 0, y 0: count 404|x 0, y 10: count 101|x 30, y 0: count 404|x 30, y 10: count 101",
  );

  await choose("Results", "public.by_time");
  await page.getByRole("link", { name: "Lines" }).click();
  await reads(page.locator(".u-legend"), /^Time\d{4}-.*<img src=0>[1-9].*<img src=1>[1-9]/);
});

test("a plan is a tree, whose operators count the rows that pass", async () => {
  const figure = (operator: string, title: string) =>
    page
      .locator(`.operator:has(strong:text-is("${operator}"))`)
      .locator(`dt:text-is("${title}") + dd`);

  await choose("Queries", "public.both_sides");
  await reads(figure("Union", "rows out"), "0");
  await reads(
    page.locator("li:has(> .operator:has-text('Union')) > ul > li > .edge"),
    "↑ 0 rows/s|↑ 0 rows/s",
  );
  await reads(figure("Select", "selectivity"), "0.5|0.2", () => insert(100));
  await reads(figure("Union", "rows out"), /^[1-9][\d,]*0$/);
  await reads(page.locator(".operator", { hasText: "Read" }).first(), /<img src=stream>/);
  await reads(page.locator(".operator", { hasText: "Read" }).first(), /a stream's new rows/);
});

test("a source's models are read only on their tab, and plotted", async () => {
  assert.equal(modelReadings, 0);
  await choose("Models", STREAM);
  await reads(
    panel(page, "Column <img src=column>").locator(".bar"),
    /^(<img src=[01]>[\d.]+%\|?){2}$/,
  );
  await reads(panel(page, "Column x").locator(".u-legend"), /kernel\d.*wavelet\d/);
  await reads(panel(page, "Source models"), /Refreshed every [\d.]+ min/);
});

test("the optimizer's candidates are listed", async () => {
  const plans = sql(`SELECT plan FROM weir.optimize('${QUERY}') ORDER BY candidate`).split("\n");
  const decision = page.getByRole("region", { name: "<img src=query>" }).first();

  await show(page, "Optimizer");
  await reads(decision.locator("code"), plans.join("|"));
  await reads(cell(decision, "was running", "Rows/s, simulated"), POSITIVE);
});

test("memory is accounted for", async () => {
  await show(page, "Memory");
  await reads(panel(page, "Shared memory"), /of the 64 MB.*statement <img src=statement>[1-9]/);
  await reads(cell(panel(page, "Attached tables"), "<img src=table>", "Rows"), "100");
  await reads(panel(page, "State of continuous queries"), /<img src=query>"[1-9]/);
});

test("the advice has a call that works when it is pasted", async () => {
  const lookup = 'SELECT id FROM "<img src=table>" WHERE v = 5;';

  sql(lookup.repeat(20));
  await show(page, "Advice");

  const row = page.locator("tr", { hasText: "WHERE v = $1" });

  await row.getByText("show the call").click();
  await reads(panel(page, "Advice"), /[1-9]\d* more of them can be accelerated/);
  assert.doesNotMatch(await panel(page, "Advice").innerText(), /weir\.streams/);
  sql(`${await row.locator("details pre").innerText()}; SELECT weir.sync()`);
  assert.equal(sql(`SELECT name IS NOT NULL FROM weir.match($$${lookup}$$)`), "t");
});

test("an error appears, and the lag grows", async () => {
  await show(page, "Overview");
  assert.equal(await panel(page, "Needs attention").count(), 0);
  insert(3, "<img src=error>");
  await reads(panel(page, "Needs attention"), /paused by an error: invalid input.*<img src=error>/);
  await panel(page, "Needs attention").getByRole("link").click();

  const queries = panel(page, "Continuous queries");

  await reads(cell(queries, QUERY, "State"), /^paused.*<img src=error>/);
  await reads(cell(queries, QUERY, "Lag, rows"), "3");
  await page.getByRole("link", { name: "Show all" }).click();
  await reads(cell(queries, "by_time", "Watermark"), /s ago$/);
});

test("a stream that is locked is said to be", async () => {
  const unlock = lock(STREAM);

  try {
    await show(page, "Streams");
    await reads(cell(panel(page, "Streams"), STREAM, "Stream"), /locked by another session/);
    await reads(cell(panel(page, "Consumers"), "<img src=consumer>", "State"), "locked");
  } finally {
    unlock();
  }
});

test("a role without rights gets words in place of figures", async () => {
  const guest = await open(browser, setting("GUEST_PAGE"), mishaps);

  await reads(panel(guest, "Streams"), /no stream that this role may see/);
  await guest.goto(`${setting("GUEST_PAGE")}#view=results&name=public.by_place`);
  await reads(panel(guest, "public.by_place"), /may not see this: permission denied/);
  await show(guest, "Statements");
  await guest.getByRole("link", { name: STATEMENT }).click();
  await reads(panel(guest, `SQL of ${STATEMENT}`), /Only its owner/);
  await reads(panel(guest, `Plan of ${STATEMENT}`), /may not see this/);
  await guest.close();
});

test("a database that lacks something says so in that panel", async () => {
  sql("ALTER VIEW weir.decisions RENAME TO absent; DROP EXTENSION pg_stat_statements");
  await show(page, "Optimizer");
  await reads(page.locator(".notice"), /not in the database: .*weir.decisions/);
  await show(page, "Advice");
  await reads(page.locator(".notice"), /pg_stat_statements/);
  sql("ALTER VIEW weir.absent RENAME TO decisions; CREATE EXTENSION pg_stat_statements");
});

test("no view is wider than a phone", async () => {
  await page.setViewportSize({ width: 360, height: 700 });
  for (const view of await page.locator("nav a").allTextContents()) {
    await show(page, view);
    await reads(page.locator("nav [aria-current=true], .loading"), view);
    await holds(page, "document.documentElement.scrollWidth <= innerWidth");
  }
});

test("it says when the server goes away, and comes back by itself", async () => {
  await show(page, "Overview");
  controlServer("stop");
  await reads(page.getByRole("alert"), /database server cannot be reached/);
  controlServer("start");
  insert(7);

  const rows = sql(`SELECT count(*) FROM ${STREAM}`);

  await reads(cell(panel(page, "Streams"), STREAM, "Rows kept"), Number(rows).toLocaleString("en"));
  await reads(page.getByRole("alert"), "");
});
