// A real `dwell serve`, what it is fed, and its page.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

import { open } from "./browser.js";
import { DWELL } from "./programs.js";

/** @import { Page } from "playwright-core" */

/** 2024-03-01 12:00 UTC */
export const NOON = 1709294400;
export const HOUR = 3600;

/** @param {string} [token] for reading */
export async function startServer(token) {
    const folder = mkdtempSync(join(tmpdir(), "dwell-serve-"));
    const child = spawn(DWELL, ["serve", "--listen", "127.0.0.1:0", "--data", folder, "--retention", "0"],
        { stdio: ["ignore", "pipe", "ignore"], env: { ...process.env, DWELL_READ_TOKEN: token } });
    const exited = once(child, "exit");
    for await (const url of createInterface(child.stdout)) {
        return {
            url,
            /**
             * @param {string} name with its labels
             * @param {number} from
             * @param {number} seconds
             * @param {Record<string, number>} counts of samples at 100 Hz, by stack
             */
            async ingest(name, from, seconds, counts) {
                const query = new URLSearchParams({ name, from: String(from), until: String(from + seconds) });
                const body = Object.entries(counts).map(([stack, count]) => `${stack} ${count}\n`).join("");
                const response = await fetch(`${url}/ingest?${query}`, { method: "POST", body });
                assert.equal(response.status, 200, await response.text());
            },
            async stop() {
                child.kill("SIGINT");
                await exited;
                rmSync(folder, { recursive: true });
            },
        };
    }
    return assert.fail("dwell serve failed");
}

/**
 * Waits until no part of the page waits for the server.
 * @param {Page} page
 */
export async function settled(page) {
    await page.waitForFunction(() => !document.querySelector("[aria-busy]"));
    return page;
}

/**
 * Opens the page on the two hours around noon, unless the choice has others.
 * @param {string} url
 * @param {Record<string, string | number>} choice
 * @param {import("playwright-core").BrowserContextOptions} options
 */
export async function openServer(url, choice = {}, options = {}) {
    const entries = Object.entries({ from: NOON - HOUR, until: NOON + HOUR, ...choice });
    const query = new URLSearchParams(entries.map(([key, value]) => [key, String(value)]));
    const usual = { timezoneId: "UTC", viewport: { width: 1300, height: 800 } };
    return settled(await open(`${url}/?${query}`, { ...usual, ...options }, `${url}/`));
}

/**
 * Where a minute of those two hours is on the chart.
 * @param {Page} page
 * @param {number} minute
 */
export async function placeOf(page, minute) {
    const { x, y, width } = await page.locator(".chart .grid").first().boundingBox() ?? assert.fail("no chart");
    return /** @type {const} */ ([x + width * (minute + 0.5) / 120, y - 30]);
}

/**
 * @param {Page} page
 * @param {number} first minute
 * @param {number} last
 */
export async function drag(page, first, last) {
    await page.mouse.move(...await placeOf(page, first));
    await page.mouse.down();
    await page.mouse.move(...await placeOf(page, last));
    await page.mouse.up();
    await settled(page);
}
