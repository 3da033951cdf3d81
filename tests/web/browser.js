// Chromium, and the flame graphs and pages that the dwell under test makes.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, afterEach, before } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";

import { DWELL, launchChromium } from "./programs.js";

/** Why tests that record are skipped, or false. */
export const CANNOT_RECORD = process.getuid?.() !== 0 &&
    Number(readFileSync("/proc/sys/kernel/perf_event_paranoid")) > 2 && "this user may not record";

const folder = mkdtempSync(join(tmpdir(), "dwell-web-"));
let fileCount = 0;
/** @type {import("playwright-core").Browser} */
let browser;
/** What no test may cause: errors, dialogs and requests. @type {string[]} */
const incidents = [];

before(async () => {
    browser = await launchChromium("--disable-gpu");
});

afterEach(async () => {
    await Promise.all(browser.contexts().map((context) => context.close()));
    assert.deepEqual(incidents.splice(0), []);
});

after(async () => {
    await browser?.close();
    rmSync(folder, { recursive: true });
});

/**
 * Returns the address of a new file.
 * @param {string} extension
 * @param {string | Buffer} contents
 */
export function publish(extension, contents) {
    const path = join(folder, `${fileCount++}.${extension}`);
    writeFileSync(path, contents);
    return pathToFileURL(path).href;
}

/**
 * Records a shell command, and returns the address of its flame graph; null where this user may not record.
 * @param {string} script
 */
export function recordedFlameGraph(script) {
    if (CANNOT_RECORD) return null;
    dwell(["record", "-e", "cpu", "-o", "recorded.svg", "--", "sh", "-c", script]);
    return pathToFileURL(join(folder, "recorded.svg")).href;
}

/**
 * Compiles a C program. `record` runs it to its end; `watch` attaches to one that prints a line and then hangs.
 * @param {string} name
 * @param {URL} source
 */
export function buildProgram(name, source) {
    const program = join(folder, name), output = `${program}.dwell`;
    execFileSync("cc", ["-O2", "-g", "-D_GNU_SOURCE", "-pthread", fileURLToPath(source), "-o", program]);
    return {
        program,
        record(/** @type {string[]} */ ...args) {
            dwell(["record", "-o", output, "--", program, ...args]);
            return readFileSync(output);
        },
        recordMemory(/** @type {string[]} */ ...args) {
            dwell(["record", "-e", "alloc", "-o", output, "--", program, ...args]);
            return readFileSync(output);
        },
        async watch(/** @type {string[]} */ ...args) {
            const child = spawn(program, args);
            try {
                await once(child.stdout, "data");
                dwell(["record", "-o", output, "-p", String(child.pid), "-d", "1200ms"]);
            } finally {
                child.kill();
            }
            return readFileSync(output);
        },
    };
}

/** @param {string | Buffer} folded */
export function flameGraph(folded) {
    return publish("svg", execFileSync(DWELL, ["export", "-", "-f", "svg"], { input: folded, maxBuffer: Infinity }));
}

/**
 * Runs dwell in the tests' folder, and returns what it prints.
 * @param {string[]} args
 * @param {string | Buffer} [input]
 */
export function dwell(args, input) {
    return execFileSync(DWELL, args, { cwd: folder, input, maxBuffer: Infinity, stdio: "pipe" });
}

/**
 * Opens the exported page of a profile, and waits until it shows.
 * @param {string | Buffer} profile its contents, in any format
 * @param {{hash?: string, args?: string[]} & import("playwright-core").BrowserContextOptions} options
 */
export async function openPage(profile, { hash = "", args = [], ...options } = {}) {
    const page = await open(publish("html", dwell(["export", "-", "-f", "html", ...args], profile)) + hash, options);
    await page.getByRole("tablist").waitFor();
    return page;
}

/**
 * @param {string} address
 * @param {import("playwright-core").BrowserContextOptions} options
 * @param {string} home where alone it may make requests
 */
export async function open(address, options = {}, home = pathToFileURL(folder).href) {
    const page = await browser.newPage({ viewport: { width: 1200, height: 700 }, ...options });
    page.on("pageerror", (error) => incidents.push(String(error)));
    page.on("console", (message) => message.type() === "error" && incidents.push(message.text()));
    page.on("dialog", (dialog) => {
        incidents.push(`dialog: ${dialog.message()}`);
        return dialog.dismiss();
    });
    page.on("request", (request) => {
        if (!request.url().startsWith(home)) incidents.push(`request: ${request.url()}`);
    });
    await page.goto(address);
    return page;
}
