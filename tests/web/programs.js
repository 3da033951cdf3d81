// Chromium, dwell and speedscope, for the tests and the benchmark. $DWELL and $CHROMIUM choose other programs.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createReadStream, existsSync } from "node:fs";
import { createServer } from "node:http";
import { basename, delimiter, extname, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

import { chromium } from "playwright-core";

export const DWELL = resolve(process.env.DWELL ?? fileURLToPath(new URL("../../build/dwell", import.meta.url)));
export const SPEEDSCOPE = fileURLToPath(new URL("../../node_modules/speedscope/dist/release", import.meta.url));
const TYPES = new Map([[".html", "text/html"], [".js", "text/javascript"], [".css", "text/css"]]);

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

/**
 * Serves speedscope on loopback. The address opens the file in it.
 * @param {string} file
 */
export async function startSpeedscope(file) {
    const server = createServer(({ url = "" }, response) => {
        const path = basename(url) === basename(file) ? file : join(SPEEDSCOPE, basename(url));
        if (!existsSync(path)) return response.writeHead(404).end();
        response.setHeader("Content-Type", TYPES.get(extname(path)) ?? "application/octet-stream");
        return createReadStream(path).pipe(response);
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
    return { address: `http://127.0.0.1:${port}/index.html#profileURL=${basename(file)}`, stop: () => server.close() };
}
