// Pans and zooms a trace in headless Chromium, and prints milliseconds as JSON. Usage: node trace_page.js FILE
import assert from "node:assert/strict";

import { launchChromium, startViewer } from "../tests/web/programs.js";

/** @import { Page } from "playwright-core" */

const FRAMES = 120;

/**
 * Turns the wheel once in each frame, one way and then back. Gives the mean time between frames, and spent in the page.
 * @param {Page} page
 * @param {WheelEventInit} turn
 */
function timeWheel(page, turn) {
    return page.getByRole("img", { name: "The trace over time" }).evaluate(async (canvas, { frames, init }) => {
        const frame = () => new Promise(requestAnimationFrame), sights = new Set();
        const started = await frame(), shown = /** @type {HTMLElement} */ (document.querySelector(".map .window"));
        let work = 0, now = started;
        for (let i = 0; i < frames; i++) {
            const before = performance.now(), deltaY = (init.deltaY ?? 0) * (i < frames / 2 ? 1 : -1);
            canvas.dispatchEvent(new WheelEvent("wheel", { ...init, deltaY, clientX: 800, bubbles: true }));
            work += performance.now() - before;
            sights.add(shown.style.cssText);
            now = await frame();
        }
        if (sights.size < frames / 3) throw new Error("the timeline did not move");
        return { interval: (now - started) / frames, work: work / frames };
    }, { frames: FRAMES, init: turn });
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
