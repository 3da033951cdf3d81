// The page's locks must be those of `dwell waits`.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { formatCount, formatValue } from "../../web/common/numbers.js";
import { CANNOT_RECORD, buildProgram, dwell, openPage } from "./browser.js";
import { press, wordsOf } from "./page.js";

/** @import { Locator, Page } from "playwright-core" */

const WORKLOADS = new URL("../e2e/workloads/", import.meta.url);

/** @param {number} weight */
function amount(weight) {
    return formatValue(weight, "nanoseconds");
}

/** @param {Locator} side */
async function amountsOf(side) {
    const texts = await side.locator(".cost-cell > :first-child").allInnerTexts();
    return texts.map((text) => text.replace("~", ""));
}

/**
 * @param {Page} page
 * @param {Buffer} profile
 * @param {string[]} options
 */
async function assertSameLocks(page, profile, ...options) {
    const { locks } = JSON.parse(dwell(["waits", "-", "--json", ...options], profile).toString());
    assert.ok(locks.length > 0);
    assert.deepEqual(await page.getByRole("grid", { name: "Locks" }).locator(".name").allInnerTexts(),
        locks.map((/** @type {any} */ { name }) => name));
    const [{ wait_ns: total, waits, longest_ns: longest, threads, waiters, holders, histogram, ...lock }] = locks;
    const card = page.locator(".lock-card"), words = (await wordsOf(card)).replaceAll("~", "");
    assert.match(words, new RegExp(
        `${amount(total)} of waiting, ${formatCount(waits)} waits?, longest ${amount(longest)}, ${threads} thread`));
    assert.deepEqual(await card.getByRole("listitem").locator(":scope > :first-child").allInnerTexts(),
        histogram.map((/** @type {any} */ bucket) => bucket.waits ? formatCount(bucket.waits) : ""));
    assert.deepEqual(await amountsOf(card.getByLabel("Waiters")),
        waiters.map((/** @type {any} */ waiter) => amount(waiter.wait_ns)));
    const blame = holders.map((/** @type {any} */ holder) => holder.blame_ns);
    if (lock.unattributed_ns && !words.includes("only a recording with BPF")) blame.push(lock.unattributed_ns);
    assert.deepEqual(await amountsOf(card.getByLabel("Holders")), blame.map(amount));
}

/** @param {Buffer} profile */
async function assertFollowsSelection(profile) {
    const page = await openPage(profile, { hash: "#view=locks&lanes=many" });
    await assertSameLocks(page, profile);
    await page.evaluate(() => location.hash += "&from=20000000&until=70000000");
    await page.getByText("20.0 ms to 70.0 ms").waitFor();
    await assertSameLocks(page, profile, "--time", "20ms..70ms");
    const lane = page.getByRole("listbox", { name: "Threads" }).getByRole("option").first();
    const tid = await lane.locator(".faint").innerText();
    await lane.click();
    await assertSameLocks(page, profile, "--time", "20ms..70ms", "--thread", tid);
    await press(page, "Escape");
    await assertSameLocks(page, profile);
    await assertSameLocks(await openPage(profile, { hash: "#view=locks", args: ["--thread", tid] }), profile,
        "--thread", tid);
}

test("locks follow the range and the threads, with the numbers of dwell waits", () => (
    assertFollowsSelection(readFileSync(new URL("../e2e/data/version1.1.dwell", import.meta.url)))));

test("so do those of a convoy with two kinds of holder", { skip: CANNOT_RECORD }, () => (
    assertFollowsSelection(buildProgram("contention", new URL("contention.c", WORKLOADS)).record("convoy"))));

test("a deadlock is shown whole while one of its threads is selected", { skip: CANNOT_RECORD }, async () => {
    const profile = await buildProgram("holdups", new URL("holdups.c", WORKLOADS)).watch("100", "two");
    const [{ cycle }] = JSON.parse(dwell(["waits", "-", "--json"], profile).toString()).deadlocks;
    const page = await openPage(profile, { hash: "#view=locks" });
    await page.getByRole("option", { name: String(cycle[0].tid) }).click();
    const words = await wordsOf(page.locator(".stall-card"));
    assert.match(words, /^Deadlock of 2 threads for .* or more/);
    for (const { tid, lock, owner_tid: owner } of cycle) {
        assert.ok(words.includes(`Thread ${tid} (holdups) waits for ${lock}, held by ${owner}`), words);
    }
});

test("folded stacks give the waiters, and say why there are no holders", async () => {
    const page = await openPage("main;save;[wait:lock] 30\nmain;work 70\n", { hash: "#view=locks" });
    assert.match(await wordsOf(page.locator(".lock-card")), /a lock in save .*30 of waiting.*recording with BPF/);
});
