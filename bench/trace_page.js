// Pans and zooms a trace in headless Chromium, and prints milliseconds as JSON. Usage: node trace_page.js FILE
import assert from "node:assert/strict";

import { launchChromium, startViewer } from "../tests/web/programs.js";

/** @import { Page } from "playwright-core" */
/** @typedef {{deltaY: number, ctrlKey?: boolean, shiftKey?: boolean}} Turn */

const FRAMES = 120;

/**
 * In the page: turns the wheel once in each frame, one way and then back. Gives the mean time between frames.
 * @param {{frames: number, turn: Turn}} settings
 */
async function turnWheel({ frames, turn }) {
    const frame = () => new Promise(requestAnimationFrame), sights = new Set(), started = await frame();
    let now = started;
    for (let i = 0; i < frames; i++) {
        const wheel = { ...turn, deltaY: i < frames / 2 ? turn.deltaY : -turn.deltaY, clientX: 800, bubbles: true };
        document.querySelector(".stage canvas")?.dispatchEvent(new WheelEvent("wheel", wheel));
        sights.add(document.querySelector(".map .window")?.getAttribute("style"));
        now = await frame();
    }
    if (sights.size < frames / 3) throw new Error("the timeline did not move");
    return (now - started) / frames;
}

/**
 * Also gives the CPU time of the page's main thread for a frame, which other load does not change.
 * @param {Page} page
 * @param {Turn} turn
 */
async function timeWheel(page, turn) {
    const session = await page.context().newCDPSession(page);
    await session.send("Performance.enable", { timeDomain: "threadTicks" });
    const interval = await page.evaluate(turnWheel, { frames: FRAMES, turn });
    const { metrics } = await session.send("Performance.getMetrics");
    await session.detach();
    return { interval, work: 1000 * (metrics.find(({ name }) => name === "TaskDuration")?.value ?? NaN) / FRAMES };
}

/**
 * @param {Page} page
 * @param {number} halvings of the whole trace
 */
async function timePanning(page, halvings) {
    for (const key of "0".padEnd(halvings + 1, "+")) await page.keyboard.press(key);
    return timeWheel(page, { shiftKey: true, deltaY: 8 });
}

const browser = await launchChromium("--disable-gpu");
try {
    const page = await browser.newPage({ viewport: { width: 1400, height: 900 } });
    page.on("pageerror", (error) => assert.fail(error));
    const started = performance.now(), { address, stop } = await startViewer(process.argv[2]);
    try {
        await page.goto(`${address}#view=trace`);
        await page.getByText("in sight").waitFor();
        const opening = performance.now() - started;
        const bytes = await page.evaluate("performance.getEntriesByType('resource')[0].decodedBodySize");
        const moves = {
            "zoom from the whole to 1/16,000": await timeWheel(page, { ctrlKey: true, deltaY: -14 }),
            "pan, half in sight": await timePanning(page, 1),
            "pan, 1/64 in sight": await timePanning(page, 6),
            "pan, with arrows": await timePanning(page, 12),
        };
        console.log(JSON.stringify({ opening, bytes, moves }));
    } finally {
        await stop();
    }
} finally {
    await browser.close();
}
