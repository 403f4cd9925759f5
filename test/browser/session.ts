// The browser and the server that test/integration/monitor_page.pl names in the environment.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { setTimeout as pause } from "node:timers/promises";
import { type Browser, chromium, type Locator, type Page } from "playwright-core";

const TIMEOUT_MS = 60_000;

export function setting(name: string): string {
  return process.env[name] ?? assert.fail(`${name} is not set`);
}

export function sql(script: string): string {
  const options = ["--no-psqlrc", "--quiet", "-At", "--set=ON_ERROR_STOP=on"];

  return execFileSync("psql", options, { input: script, encoding: "utf8" }).trim();
}

/** Returns what ends the session that takes the lock. */
export function lock(relation: string): () => void {
  const { stdin } = spawn("psql", ["--no-psqlrc"], { stdio: ["pipe", "ignore", "inherit"] });

  stdin.write(`BEGIN; LOCK TABLE ${relation};\n`);
  return () => void stdin.end();
}

export function controlServer(action: "start" | "stop"): void {
  execFileSync("pg_ctl", [action, "--log", setting("SERVER_LOG")], { stdio: "ignore" });
}

export function launch(): Promise<Browser> {
  return chromium.launch({
    executablePath: setting("CHROMIUM"),
    args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"],
  });
}

export async function open(browser: Browser, address: string, mishaps: string[]): Promise<Page> {
  const page = await browser.newPage();

  page.setDefaultTimeout(TIMEOUT_MS);
  page.on("pageerror", (error) => mishaps.push(String(error)));
  page.on("console", (message) => mishaps.push(message.text()));
  page.on("request", (request) => {
    if (!request.url().startsWith(address)) mishaps.push(`requested ${request.url()}`);
  });
  await page.goto(address);
  return page;
}

export const panel = (page: Page, title: string): Locator =>
  page.getByRole("region", { name: title, exact: true });

export const cell = (within: Locator, row: string, column: string): Locator =>
  within.locator("tr", { hasText: row }).locator(`td[data-title="${column}"]`);

export const show = (page: Page, view: string): Promise<void> =>
  page.locator("nav").getByRole("link", { name: view }).click();

/** Polls until the text is the one given, or matches it.  "meanwhile" runs before each look. */
export async function reads(
  where: Locator,
  wanted: string | RegExp,
  meanwhile?: () => void,
): Promise<void> {
  let text = "";

  for (const end = Date.now() + TIMEOUT_MS; Date.now() < end; await pause(50)) {
    meanwhile?.();
    text = (await where.allTextContents()).join("|");
    if (typeof wanted === "string" ? text === wanted : wanted.test(text)) return;
  }
  assert.fail(`wanted ${wanted} in ${where}, which reads: ${text}`);
}

/** The page's security policy refuses the script by which waitForFunction would poll. */
export async function holds(page: Page, condition: string): Promise<void> {
  for (const end = Date.now() + TIMEOUT_MS; Date.now() < end; await pause(50))
    if (await page.evaluate(condition)) return;
  assert.fail(`never came true: ${condition}`);
}
