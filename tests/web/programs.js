// Chromium and dwell, for the tests and the benchmark. $DWELL and $CHROMIUM choose other programs.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

import { chromium } from "playwright-core";

export const DWELL = resolve(process.env.DWELL ?? fileURLToPath(new URL("../../build/dwell", import.meta.url)));

function findChromium() {
    const paths = (process.env.PATH ?? "").split(delimiter).flatMap(
        (directory) => ["chromium", "chromium-browser"].map((name) => join(directory, name)));
    return process.env.CHROMIUM ?? paths.find(existsSync) ?? assert.fail("chromium is not on PATH");
}

/** @param {string[]} flags */
export function launchChromium(...flags) {
    const args = ["--disable-quic", "--disable-background-networking", "--disable-sync", ...flags];
    return chromium.launch({ executablePath: findChromium(), args });
}

/**
 * Starts `dwell view`, and returns once it serves.
 * @param {string[]} args
 */
export async function startViewer(...args) {
    const child = spawn(DWELL, ["view", "--no-browser", ...args], { stdio: ["ignore", "pipe", "ignore"] });
    const exited = once(child, "exit");
    for await (const address of createInterface(child.stdout)) {
        return { address, stop: () => child.kill("SIGINT") && exited };
    }
    return assert.fail(`dwell view ${args.join(" ")} failed`);
}
