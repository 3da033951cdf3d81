// Times a viewer in headless Chromium, and prints milliseconds as JSON. Usage: node page.js dwell|speedscope FILE
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

import { launchChromium, startSpeedscope, startViewer } from "../tests/web/programs.js";

/** @import { Page } from "playwright-core" */

const LIMIT_MS = 120_000;
const SEARCH = "module1.*::step_1";

// Scripts that log the page's clock once the profile is open.
const AFTER_SUMMARY = `requestAnimationFrame(function check() {
    if (document.querySelector("main section")) setTimeout(() => console.log("open", performance.now()));
    else requestAnimationFrame(check);
});`;
const AT_TITLE = `Object.defineProperty(document, "title", {
    set: (title) => title.endsWith(" - speedscope") && console.log("open", performance.now()),
});`;

/**
 * LIMIT_MS if it takes longer than that.
 * @param {Page} page
 * @param {string} address
 * @param {string} script
 */
async function timeOpening(page, address, script) {
    await page.addInitScript(script);
    const logged = new Promise((resolve) => page.on("console", (message) => {
        if (message.text().startsWith("open ")) resolve(message.text().split(" ")[1]);
    }));
    await page.goto(address, { waitUntil: "commit" });
    return Number(await Promise.race([logged, sleep(LIMIT_MS, LIMIT_MS, { ref: false })]));
}

/**
 * From an input event to the end of the next frame.
 * @param {Page} page
 * @param {string} type
 * @param {() => Promise<void>} act
 */
async function timeInput(page, type, act) {
    await page.evaluate(`void (window.taken = new Promise((resolve) => addEventListener("${type}", (event) => {
        requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - event.timeStamp)));
    }, { once: true, capture: true })))`);
    await act();
    return Number(await page.evaluate("window.taken"));
}

/** @param {Page} page */
async function timeZooms(page) {
    const graph = page.getByRole("img", { name: "Flame graph" }), times = [];
    for (let row = 2; row < 7; row++) {
        times.push(await timeInput(page, "click", () => graph.click({ position: { x: 20, y: 19 * row + 9 } })));
        await page.getByText("Reset zoom").waitFor();
        times.push(await timeInput(page, "keydown", () => page.keyboard.press("Escape")));
    }
    return times;
}

/** @param {Page} page */
async function timeSearches(page) {
    const times = [];
    await page.keyboard.press("/");
    for (const key of SEARCH) times.push(await timeInput(page, "input", () => page.keyboard.type(key)));
    await page.getByText(/% .* in [\d,]+ functions/).waitFor();
    return times;
}

/**
 * @param {Page} page
 * @param {string} file
 */
async function timeDwell(page, file) {
    const started = performance.now();
    const { address, stop } = await startViewer(file);
    try {
        const serve = performance.now() - started, paint = await timeOpening(page, address, AFTER_SUMMARY);
        await page.getByText("Hottest functions").waitFor();
        await page.getByRole("tab", { name: "Flame graph" }).click();
        return { serve, paint, zooms: await timeZooms(page), searches: await timeSearches(page) };
    } finally {
        await stop();
    }
}

/**
 * It fetches the file from loopback, which spares it the base64 that its own command writes. The clock stops when it
 * names the profile, before it draws: WebGL in software would be unfair to it.
 * @param {Page} page
 * @param {string} file
 */
async function timeSpeedscope(page, file) {
    const { address, stop } = await startSpeedscope(file);
    try {
        return { serve: 0, paint: await timeOpening(page, address, AT_TITLE) };
    } finally {
        stop();
    }
}

const [viewer, file] = process.argv.slice(2);
// Both draw in software. speedscope needs WebGL.
const browser = await launchChromium(viewer === "dwell" ? "--disable-gpu" : "--enable-unsafe-swiftshader");
try {
    const page = await browser.newPage({ viewport: { width: 1400, height: 900 } });
    page.setDefaultTimeout(LIMIT_MS);
    page.on("dialog", (dialog) => assert.fail(`${viewer} says: ${dialog.message()}`));
    page.on("pageerror", (error) => assert.fail(error));
    console.log(JSON.stringify(await (viewer === "dwell" ? timeDwell : timeSpeedscope)(page, file)));
} finally {
    await browser.close();
}
