// The summary and the timeline of a trace, on that of support/game_trace.py.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";

import { dwell, openPage, publish } from "./browser.js";
import { press, wordsOf } from "./page.js";

/** @import { Page } from "playwright-core" */

const MARKUP = "<img src=x>";
const [GAME, MARKED] = ["render", MARKUP].map((name) => (
    execFileSync("python3", ["-B", "-m", "support.game_trace", name], { cwd: new URL("..", import.meta.url) })));

/**
 * Opens the timeline on some milliseconds.
 * @param {number} from
 * @param {number} until
 */
async function openTimeline(from, until, trace = GAME) {
    const hash = `#view=trace&left=${from * 1e6}&right=${until * 1e6}`;
    const page = await openPage(trace, { hash, viewport: { width: 1260, height: 900 } });
    const canvas = page.getByRole("img", { name: "The trace over time" });
    /** @type {(band: string, ms: number, depth?: number) => Promise<[number, number]>} */
    const place = async (band, ms, depth = 11) => {
        const { x = 0, width = 0 } = await canvas.boundingBox() ?? {};
        const { y = 0 } = await page.getByRole("listitem").getByRole("button", { name: band }).boundingBox() ?? {};
        return [x + (ms - from) / (until - from) * width, y + depth];
    };
    return { page, canvas, place, details: page.getByRole("region", { name: "Details" }) };
}

/** @param {Page} page */
function labelsOf(page) {
    return page.locator(".band .title").allInnerTexts();
}

/** @param {Page} page */
async function sightOf(page) {
    return (await page.getByText("in sight").innerText()).replace(" in sight", "");
}

test("the summary leads to the late frames, and n goes round them", async () => {
    const page = await openPage(GAME), details = page.getByRole("region", { name: "Details" });
    assert.deepEqual(await page.getByRole("tab").allInnerTexts(), ["Summary", "Trace"]);
    assert.match(await wordsOf(page.getByRole("region", { name: "How far to trust it" })), /1 gap, with 25 events/);
    await page.getByRole("row", { name: "ran long" }).getByRole("link").click();
    assert.match(await wordsOf(details), /^render 101: late frame 33.3 ms .* Why ran long: its jobs ran for 20.0 ms/);
    await press(page, "n");
    assert.match(await wordsOf(details), /Why not scheduled: .* for 15.0 ms .* behind backup/);
    await press(page, "n");
    await page.reload();
    assert.match(await wordsOf(details), /Why ran long/);
    assert.equal(await sightOf(page), "100 ms");
});

test("a thread's time on a CPU is that within the selected time", async () => {
    const page = await openPage(GAME, { args: ["--time", "2.5ms..3ms"] });
    assert.match(await wordsOf(page.getByRole("row", { name: "render 101" }).last()), /^500 us /);
});

test("a slice has its fields, and links that follow the arrows", async () => {
    const { page, place, details } = await openTimeline(0, 12);
    await page.mouse.click(...await place("gfx running", 10.3));
    assert.match(await wordsOf(details), new RegExp("^compositor 200: gfx job, on the GPU 1.00 ms from 9.800 ms .* " +
        "Queued 300 us In the hardware's queue 4.60 ms .* drm_sched_job_done 10.800 ms, CPU 3 fence_context 200 "));
    await page.mouse.click(...await place("gfx running", 6));
    await details.getByRole("link", { name: "render 101" }).click();
    assert.match(await wordsOf(details),
        /^render 101: running on CPU 1 2.00 ms .* Woken by game 100 Ran 20.0 us after .* Submitted gfx job, 6.00 ms/);
    assert.match(await wordsOf(details), /prev_comm render prev_pid 101 prev_prio 120 prev_state S next_comm swapper/);
    await press(page, ",");
    assert.match(await wordsOf(details), /^game 100: running on CPU 0 .* by an interrupt on CPU 0 .* Woke render/);
    await press(page, ".", "ArrowRight");
    assert.match(await wordsOf(details), /^render 101: sleeping 14.6 ms/);
});

test("an event's fields are those of report, and names stay text", async () => {
    const { page, place, details } = await openTimeline(2, 3, MARKED);
    await page.mouse.click(...await place(`${MARKUP} 101`, 2.5, 23));
    const fields = [["text", MARKUP], ["level", "-3"], ["big", "9223372036854775809"], ["place", "start_here"]];
    assert.deepEqual(await details.locator(".fields > *").allInnerTexts(), fields.flat());
    const log = dwell(["report", "-", "--table", "log", "--time", "2.4ms..2.6ms"], MARKED).toString();
    for (const [name, value] of fields) assert.ok(log.includes(`${name}=${value}`), log);
    assert.equal(await page.locator("img").count(), 0);
});

test("a gap is explained, and no thread has a state in it", async () => {
    const { page, place } = await openTimeline(1000, 1070);
    await page.mouse.move(...await place("CPU 2", 1050));
    assert.match(await wordsOf(page.getByRole("tooltip")), /^not recorded 39.0 ms .* Lost 25 events/);
    await page.mouse.move(...await place("audio", 1050));
    assert.match(await wordsOf(page.getByRole("tooltip")), /^Not recorded: CPU 2/);
});

test("slices narrower than a pixel are as high as their share of it", async () => {
    const lines = Array.from({ length: 20_000 }, (_, turn) => [[0, 0, 7], [turn < 10_000 ? 30 : 90, 7, 0]].map(
        ([us, from, to]) => `a-${from} [000] ${(1 + (100 * turn + us) / 1e6).toFixed(6)}: sched_switch: prev_comm=a ` +
            `prev_pid=${from} prev_prio=120 prev_state=S ==> next_comm=a next_pid=${to} next_prio=120\n`));
    const { page, canvas, place } = await openTimeline(0, 2000, Buffer.from(`# tracer: nop\n${lines.flat().join("")}`));
    const { x = 0, y = 0 } = await canvas.boundingBox() ?? {};
    for (const [ms, height] of [[500, 5], [1500, 16]]) {
        const [left, top] = await place("CPU 0", ms, 2);
        const column = await canvas.evaluate((/** @type {HTMLCanvasElement} */ own, at) => (
            [...own.getContext("2d")?.getImageData(at[0], at[1], 1, 18).data ?? []]), [left - x, top - y]);
        assert.equal(column.filter((red, index) => index % 4 === 0 && red < 200).length, height);
    }
    assert.equal(await sightOf(page), "2.00 s");
});

test("the wheel, a drag and the keys zoom and pan", async () => {
    const { page, place } = await openTimeline(100, 200), left = () => page.waitForFunction((before) => (
        location.hash !== before), hash).then(() => Number(/left=(\d+)/.exec(hash = new URL(page.url()).hash)?.[1]));
    let { hash } = new URL(page.url());
    await page.mouse.move(...await place("CPU 0", 150));
    await page.mouse.down();
    await page.mouse.move(...await place("CPU 0", 130));
    await page.mouse.up();
    assert.equal(Math.round(await left() / 1e6), 120);
    await press(page, "d");
    assert.ok(await left() > 127e6);
    await page.keyboard.down("Control");
    await page.mouse.wheel(0, -30);
    await page.keyboard.up("Control");
    await page.getByText("70.7 ms in sight").waitFor();
    await press(page, "w");
    assert.ok(parseFloat(await sightOf(page)) < 60);
});

test("threads are grouped, filtered, pinned and folded", async () => {
    const { page } = await openTimeline(0, 100), threads = async () => (await labelsOf(page)).slice(-6);
    assert.deepEqual(await threads(), ["game", "game", "render", "audio", "compositor", "backup"]);
    await page.getByRole("button", { name: "backup 300" }).click();
    await page.getByRole("button", { name: "CPUs" }).click();
    await page.getByRole("searchbox", { name: "Filter threads" }).fill("AUD, 200");
    assert.equal((await labelsOf(page))[0], "backup");
    assert.deepEqual(await threads(), ["Frequency", "CPUs", "Threads", "game", "audio", "compositor"]);
});

test("a slice has the stacks that were sampled within it", async (t) => {
    const file = new URL(publish("dwell", "")).pathname;
    try {
        dwell(["trace", "-F", "--profile", "--preset", "sched", "-o", file, "--", "sleep", "0.2"]);
    } catch (error) {
        if (process.getuid?.() === 0) throw error;
        return t.skip("this user may not trace");
    }
    const page = await openPage(dwell(["export", file, "-f", "dwell"]), { hash: "#view=trace" });
    const { x = 0, width = 0 } = await page.getByRole("img", { name: "The trace over time" }).boundingBox() ?? {};
    const { y = 0 } = await page.getByRole("button", { name: /^sleep \d+/ }).boundingBox() ?? {};
    const wait = page.getByRole("region", { name: "Wait" }).getByText("[wait:sleep]");
    for (let share = 0.9; share > 0 && !await wait.count(); share -= 0.1) {
        await page.mouse.click(x + share * width, y + 11);
    }
    assert.match(await wordsOf(page.getByRole("region", { name: "Details" })), /: sleeping .*nanosleep/);
    const options = { hash: new URL(page.url()).hash, args: ["--ignore", "nanosleep"] };
    const narrowed = await openPage(dwell(["export", file, "-f", "dwell"]), options);
    return assert.match(await wordsOf(narrowed.getByRole("region", { name: "Stacks" })), /that --ignore selected/);
});
