// dwell's export in the real speedscope, and against its schema.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";

import Ajv from "ajv";

import { DWELL, SPEEDSCOPE, launchChromium, startSpeedscope } from "./programs.js";

const RECORDING = readFileSync(new URL("../e2e/data/version1.1.dwell", import.meta.url));
const THREADS = JSON.stringify({
    shared: { frames: [{ name: "main" }, { name: "work<\"é\">", file: "app.c", line: 7 }, { name: "[wait:sleep]" }] },
    profiles: [
        { name: "parked", unit: "milliseconds", samples: [[0, 2]], weights: [900] },
        { name: "busy", unit: "milliseconds", samples: [[0, 1], [0], [0, 1]], weights: [100, 100, 200] },
    ],
});

/** @param {string | Buffer} input */
function exported(input) {
    return execFileSync(DWELL, ["export", "-", "-f", "speedscope"], { input, encoding: "utf8", stdio: "pipe" });
}

/**
 * The rows of the table of functions.
 * @param {import("playwright-core").Page} page
 * @param {string} awaited
 */
async function sandwichRows(page, awaited) {
    await page.getByRole("row").filter({ hasText: awaited }).waitFor();
    const rows = await page.getByRole("row").filter({ hasText: "%" }).allInnerTexts();
    return rows.map((row) => row.replace(/\s+/g, " ").trim());
}

test("exports follow speedscope's schema", () => {
    const schema = JSON.parse(readFileSync(join(SPEEDSCOPE, "file-format-schema.json"), "utf8"));
    const validate = new Ajv({ extendRefs: true }).compile(schema);
    for (const input of [RECORDING, THREADS, "a;b 1.5\n 2\n"]) {
        assert.ok(validate(JSON.parse(exported(input))), JSON.stringify(validate.errors));
    }
    assert.ok(!validate(JSON.parse(THREADS)));
});

test("speedscope shows each thread, the busiest first", async (context) => {
    const folder = mkdtempSync(join(tmpdir(), "dwell-speedscope-")), file = join(folder, "any-name");
    context.after(() => rmSync(folder, { recursive: true }));
    writeFileSync(file, exported(THREADS));
    const { address, stop } = await startSpeedscope(file);
    context.after(stop);
    const browser = await launchChromium("--enable-unsafe-swiftshader"); // it needs WebGL
    context.after(() => browser.close());

    const page = await browser.newPage();
    await page.goto(`${address}&view=sandwich`);
    assert.deepEqual(await sandwichRows(page, "work"), [
        "300.00ms (75%) 300.00ms (75%) work<\"é\">",
        "400.00ms (100%) 100.00ms (25%) main",
    ]);
    assert.equal(await page.getByTitle("app.c").innerText(), "work<\"é\">");
    await page.getByText("busy (1/2)").waitFor();
    await page.keyboard.press("n");
    assert.equal((await sandwichRows(page, "sleep"))[0], "900.00ms (100%) 900.00ms (100%) [wait:sleep]");
});
