// The page's memory must be that of `dwell report`.
import assert from "node:assert/strict";
import { test } from "node:test";

import { formatValue } from "../../web/common/numbers.js";
import { CANNOT_RECORD, buildProgram, dwell, openPage } from "./browser.js";
import { footerOf, press, wordsOf } from "./page.js";

const skip = CANNOT_RECORD;
/** @type {Buffer | undefined} */
let recorded;

function profile() {
    const source = new URL("../e2e/workloads/leaky_server.c", import.meta.url);
    return (recorded ??= buildProgram("leaky_server", source).recordMemory("2000"));
}

/** @param {string[]} options */
function report(...options) {
    return JSON.parse(dwell(["report", "-", "--json", ...options], profile()).toString());
}

/** @param {number} bytes */
function size(bytes) {
    return formatValue(bytes, "bytes");
}

test("the summary leads to the leak, its curve and its stack", { skip }, async () => {
    const page = await openPage(profile()), [leak] = report("--table", "leaks").rows;
    assert.match(await wordsOf(page.locator(".lead")), /Live memory keeps growing, by .*\/s.* in remember_session\./);
    await page.locator(".lead li", { hasText: "growing" }).getByRole("link").click();
    const entry = page.getByLabel("Growing", { exact: true }).getByRole("button").first();
    assert.match(await wordsOf(entry), new RegExp(
        `^remember_session leaky_server.c:\\d+ ${size(leak.bytes)} ±[\\d.]+% \\+${size(leak.bytes_per_second)}/s`));
    assert.match(await wordsOf(page.getByLabel("Allocated and kept")), /load_dictionary/);
    await entry.click();
    await entry.click();
    assert.match(await wordsOf(page.locator(".memory-view > .bar")), new RegExp(`chosen ${size(leak.bytes)}`));
    assert.match(await footerOf(page), new RegExp(`^remember_session .*total ${size(leak.bytes)}`));
});

test("the flame graph is of the moment that is clicked or reached by keys", { skip }, async () => {
    const page = await openPage(profile(), { hash: "#view=memory" }), chart = page.getByRole("slider");
    const moment = async () => Number(await chart.getAttribute("aria-valuenow"));
    /** @param {string[]} options */
    const assertHeld = async (...options) => (
        assert.match(await footerOf(page), new RegExp(`total ${size(report(...options).total)}`)));
    await assertHeld("--metric", "peak");
    await press(page, "End");
    await assertHeld("--metric", "live");
    await chart.click({ position: { x: 500, y: 80 } });
    const clicked = await moment();
    assert.match(await page.evaluate(() => location.hash), new RegExp(`moment=${clicked}`));
    await assertHeld("--metric", "live", "--time", `${clicked}ns..${clicked + 1}ns`);
    await press(page, ".");
    assert.ok(await moment() > clicked);
    await chart.focus();
    await press(page, "ArrowLeft", "ArrowLeft");
    assert.ok(await moment() < clicked);
    await press(page, "p");
    await assertHeld("--metric", "peak");
});

test("a dragged range means what --time does", { skip }, async () => {
    const page = await openPage(profile(), { hash: "#view=memory" });
    const { x = 0, y = 0, width = 0 } = await page.getByRole("slider").boundingBox() ?? {};
    await page.mouse.move(x + 0.2 * width, y + 80);
    await page.mouse.down();
    await page.mouse.move(x + 0.5 * width, y + 80);
    await page.mouse.up();
    const state = new URLSearchParams(await page.evaluate(() => location.hash.slice(1)));
    const time = `${state.get("from")}ns..${state.get("until")}ns`;
    await page.getByRole("tab", { name: "Flame graph" }).click();
    for (const metric of ["live", "peak"]) {
        await page.getByRole("button", { name: metric, exact: true }).click();
        const { total } = report("--metric", metric, "--time", time);
        assert.match(await wordsOf(page.locator("main > .flame-view footer")), new RegExp(`total ${size(total)}`));
    }
});

test("functions have the sampling errors of the report", { skip }, async () => {
    for (const metric of ["alloc", "allocations", "live", "peak"]) {
        const page = await openPage(profile(), { hash: `#view=functions&metric=${metric}` });
        const [first] = report("--table", "functions", "--metric", metric).functions;
        const shown = await page.getByRole("grid", { name: "Functions" }).locator(".margin").first().textContent();
        const percent = 196 * first.self_standard_error / first.self;
        assert.ok(Math.abs(parseFloat(String(shown).slice(1)) - percent) <= 0.051 * (percent < 10 ? 1 : 10), metric);
    }
});

test("a profile without allocations has no such tab", async () => {
    const page = await openPage("main;work 1\n");
    assert.equal(await page.getByRole("tab", { name: "Memory" }).count(), 0);
});
