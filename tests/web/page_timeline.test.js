// The timeline and the flame chart, on the profile of shifts.py.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

import { openPage, publish } from "./browser.js";
import { colourAt, footerOf, press, wordsOf } from "./page.js";

/** @import { Page } from "playwright-core" */

const [WALL, CPU, LATER] = ["wall", "cpu", "later"].map((kind) => (
    execFileSync("python3", ["-m", "web.shifts", kind], { cwd: new URL("..", import.meta.url) })));
const LANES = "Each thread over time";

/**
 * @param {Page} page
 * @param {number} row
 * @param {number} share of the width
 */
async function placeIn(page, row, share, name = LANES) {
    const { x = 0, y = 0, width = 0 } = await page.getByRole("img", { name }).boundingBox() ?? {};
    return /** @type {const} */ ([x + share * width, y + 20 * row + 8]);
}

/** @param {Parameters<typeof placeIn>} place */
async function hover(...place) {
    await place[0].mouse.move(...await placeIn(...place));
    return wordsOf(place[0].getByRole("tooltip"));
}

/**
 * The colours of ten pixels in a row, at some height in a lane.
 * @param {Page} page
 * @param {number} y
 * @param {number} share
 */
function coloursAt(page, y, share) {
    return page.getByRole("img", { name: LANES }).evaluate((/** @type {HTMLCanvasElement} */ canvas, place) => {
        const pixels = canvas.getContext("2d")?.getImageData(place.share * canvas.width, place.y, 10, 1).data ?? [];
        return [...new Set(Array.from({ length: 10 }, (_, x) => pixels.slice(4 * x, 4 * x + 3).join()))];
    }, { y, share });
}

/** @param {Page} page */
async function lanesOf(page) {
    const labels = await page.getByRole("listbox", { name: "Threads" }).getByRole("option").allInnerTexts();
    return labels.map((text) => text.replace(/\s+/g, " ").trim());
}

test("busy threads come first, names stay text, and an idle pool is one row until it is opened", async () => {
    const page = await openPage(WALL);
    assert.deepEqual(await lanesOf(page), ["boss 10 70.1%", "<img src=x> 11 50.0%", "▸ spare-* ×2,000"]);
    await page.locator(".timeline-view").getByText("▸").click();
    const lanes = await lanesOf(page);
    assert.equal(lanes[3], "spare-0 100");
    assert.ok(lanes.length < 12, "only the rows in sight are elements");
});

test("an exact wait is solid and has its length; sampled ones are hatched and approximate", async () => {
    const page = await openPage(WALL);
    assert.deepEqual(await coloursAt(page, 5, 0.2), ["234,138,32"]);
    assert.deepEqual(await coloursAt(page, 5, 0.5), ["7,113,30"]);
    assert.ok((await coloursAt(page, 25, 0.5)).length > 1);
    assert.match(await wordsOf(page.locator(".timeline-view .legend")), /estimated running lock disk condition/);
    assert.match(await hover(page, 0, 0.5), /^boss 10 At \d+.* Waits disk, 300 ms In nap ← main$/);
    assert.match(await hover(page, 0, 0.2), /running 100.0% Nearest sample parse ← main/);
    assert.match(await hover(page, 1, 0.5), /lock ~50.0%/);
});

test("dragging a range filters the tab, a click chooses a thread, and Back undoes each", async () => {
    const page = await openPage(WALL, { hash: "#view=flame&metric=cpu" });
    await page.getByRole("option", { name: "boss" }).click();
    assert.match(await footerOf(page), /total 701 ms/);
    await page.mouse.move(...await placeIn(page, 0, 0.3));
    await page.mouse.down();
    await page.mouse.move(...await placeIn(page, 0, 0.6), { steps: 3 });
    await page.mouse.up();
    assert.match(await footerOf(page), /total (99.0|100|101) ms/);
    await page.goBack();
    assert.match(await footerOf(page), /total 701 ms/);
});

test("the keyboard selects a range and a thread, and zooms, and the address keeps them", async () => {
    const page = await openPage(WALL, { hash: "#view=flame" });
    await press(page, "w", "ArrowRight", "Shift+ArrowRight", "Shift+ArrowRight", "ArrowDown", " ", "Enter");
    assert.match(await footerOf(page), /total 20.0 ms/);
    await page.reload();
    await page.getByText("10.0 ms to 30.0 ms").waitFor();
    assert.match(await hover(page, 0, 0.5), /At (19.9|20.0)\d ms/);
    await press(page, "0");
    assert.match(await hover(page, 0, 0.9), /sort/);
});

test("a search's share and marks follow the range, the threads and the direction", async () => {
    const page = await openPage(WALL, { hash: "#view=flame&metric=cpu&search=sort" });
    const marked = async (/** @type {number} */ row) => (
        Promise.all([0.1, 0.5, 0.9].map(async (share) => await colourAt(page, row, share) === "#7326b8")));
    await page.getByText("25.1% (301 ms) in 1 function").waitFor();
    assert.deepEqual(await marked(3), [false, true, false]);
    await page.getByRole("option", { name: "boss" }).click();
    await page.getByText("42.9% (301 ms) in 1 function").waitFor();
    assert.deepEqual(await marked(3), [false, false, true]);
    await page.evaluate(() => location.hash += "&from=300000000&until=1000000000");
    await page.getByText("75.0% (300 ms) in 1 function").waitFor();
    assert.deepEqual(await marked(3), [true, true, false]);

    await press(page, "b");
    await page.getByText("75.0% (300 ms) in 1 function").waitFor();
    assert.deepEqual([await marked(1), await marked(2)], [[true, true, false], [false, false, false]]);
    await page.getByRole("searchbox").fill("main");
    await page.getByText("100.0% (400 ms) in 1 function").waitFor();
    assert.deepEqual([await marked(1), await marked(2)], [[false, false, false], [true, true, true]]);
    await page.getByRole("searchbox").fill("chat");
    await page.getByText("No match").waitFor();
    assert.deepEqual(await marked(1), [false, false, false]);
});

test("the summary is not made anew by changes that it does not show, and its links keep up", async () => {
    const page = await openPage(WALL), link = await page.getByRole("link", { name: "parse" }).first().elementHandle();
    await press(page, "+", "W");
    assert.ok(await link?.evaluate((element) => element.isConnected));
    await link?.hover();
    assert.match(await link?.getAttribute("href") ?? "", /view=functions.*left=\d+.*lanes=many/);
});

test("without waits the timeline shows CPU load, and does not guess at the gaps", async () => {
    const page = await openPage(CPU);
    assert.match(await wordsOf(page.locator(".timeline-view")), /CPUs in use/);
    assert.match(await hover(page, 0, 0.2), /running ~(9\d|100).*parse/);
    assert.match(await hover(page, 0, 0.5), /No samples here/);
});

test("the flame chart is in order of time, and a frame can become the range", async () => {
    const page = await openPage(WALL, { hash: "#view=chart" }), footer = page.locator(".chart-view footer");
    assert.match(await hover(page, 1, 0.9, "Flame chart"), /^sort ~30\d ms from 700 ms: 301 samples/);
    await press(page, "ArrowRight", "ArrowDown");
    assert.match(await wordsOf(footer), /^parse app ~400 ms/);
    await press(page, "ArrowRight", "Enter");
    assert.match(await wordsOf(footer), /^nap app 300 ms from 400 ms 1 exact wait/);
    await page.getByText("385 ms to 715 ms").waitFor();
});

test("hovering over a recorded wait tells what it was for and who woke it", async () => {
    const page = await openPage(readFileSync(new URL("../e2e/data/version1.1.dwell", import.meta.url)));
    const told = [];
    for (let share = 0.004; share < 0.05; share += 0.002) told.push(await hover(page, 0, share));
    assert.match(told.join("\n"), /Waits lock, .* ms In .*update.* For table_lock Woken by \S+ \d+ .*update/);
});

test("a profile without times, waits or binaries says what it lacks", async () => {
    const page = await openPage("main;walk 75\n");
    assert.equal(await page.locator(".timeline-view").count(), 0);
    for (const [name, words] of [["Flame chart", "no times"], ["Locks", "no waits"], ["Source", "no binaries"]]) {
        await page.getByRole("tab", { name }).click();
        assert.ok((await wordsOf(page.locator("main"))).includes(words), name);
    }
});

test("no average of busy CPUs takes in the time between merged recordings", async () => {
    const leadWith = async (/** @type {Buffer} */ other) => (
        wordsOf((await openPage(WALL, { args: [fileURLToPath(publish("dwell", other))] })).locator(".lead")));
    assert.match(await leadWith(WALL), /in 1\.00 s .* It kept 2\.40 CPUs busy/);
    const apart = await leadWith(LATER);
    assert.match(apart, /of the CPU time is in/);
    assert.doesNotMatch(apart, /CPUs busy/);
});
