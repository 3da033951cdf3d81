// Source and assembly, in an exported file and from the server.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { readFileSync, rmSync } from "node:fs";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

import { formatPercent, formatValue } from "../../web/common/numbers.js";
import { CANNOT_RECORD, buildProgram, dwell, open, openPage, publish } from "./browser.js";
import { press, rowsOf, wordsOf } from "./page.js";
import { DWELL, startViewer } from "./programs.js";

/** @import { Page } from "playwright-core" */

const SOURCE = `static volatile unsigned long sum;
__attribute__((noinline)) static void churn(void)
{
    for (unsigned long i = 1; i < 30000000; i++)
        sum += sum / i + 1; /* </script><b>hot</b> \x1b */
}
int main(void)
{
    churn();
    return 0;
}
`;
/** Its hottest function has no source. */
const NAPPER = `#include <unistd.h>
static void spin(void);
int main(void)
{
    spin();
    for (int i = 0; i < 300; i++)
        usleep(1000);
}
#line 1 "/nowhere/spin.c"
__attribute__((noinline)) static void spin(void)
{
    for (volatile long i = 1, sum = 0; i < 20000000; i++)
        sum += sum / i + 1;
}
`;
const OPTIONS = { skip: CANNOT_RECORD };
const churn = buildProgram("churn", new URL(publish("c", SOURCE)));
const profile = CANNOT_RECORD ? Buffer.of() : churn.record();

/** @param {Page} page */
async function hottestLine(page) {
    await page.getByRole("grid", { name: "Source" }).getByRole("row", { selected: true }).waitFor();
    return wordsOf(page.getByRole("grid", { name: "Source" }).getByRole("row", { selected: true }));
}

/**
 * @param {Page} page
 * @param {string[]} options
 */
async function assertSameCosts(page, ...options) {
    const json = dwell(["annotate", "-", "-f", "churn", "--json", "--metric", "cpu", ...options], profile);
    const { total, lines } = JSON.parse(json.toString());
    assert.ok((await hottestLine(page)).startsWith(formatPercent(lines[0].self, total)));
    assert.equal(await wordsOf(page.locator(".code-view .cost b")), formatValue(total, "nanoseconds"));
}

test("a file has the hottest function as annotate does, and says that it holds source", OPTIONS, async () => {
    const page = await openPage(profile, { hash: "#view=code&metric=cpu" });
    await assertSameCosts(page);
    assert.match(await wordsOf(page.getByRole("grid", { name: "Source" })), /5 sum .* <\/script><b>hot<\/b> \\x1b/);
    assert.match((await rowsOf(page.getByRole("grid", { name: "Assembly" }))).join("\n"), /\bdiv\b/);
    assert.match(await wordsOf(page.locator(".code-view footer")), /with their source code/);
    const { stderr } = spawnSync(DWELL, ["export", "-", "-f", "html"], { input: profile, maxBuffer: Infinity });
    assert.match(stderr.toString(), /holds \d+ lines of source code/);

    await page.getByRole("tab", { name: "Functions" }).click();
    await page.getByRole("searchbox").fill("__libc_start_main");
    await press(page, "Enter", "Home", "a");
    await page.getByText("only the hottest functions").waitFor();
});

test("--no-source and --no-code leave them out", OPTIONS, async () => {
    const page = await openPage(profile, { hash: "#view=code", args: ["--no-source"] });
    await hottestLine(page);
    assert.doesNotMatch(await wordsOf(page.locator(".code-view")), /sum \+=|unsigned/);
    assert.match(await wordsOf(page.locator(".code-view")), /\bdiv\b.*no source code/);
    const bare = await openPage(profile, { hash: "#view=code", args: ["--no-code"] });
    await bare.getByText("exported without code").waitFor();
});

test("record takes --no-source and --no-code too", OPTIONS, async () => {
    for (const [option, words] of [["--no-source", "as --no-source asked"], ["--no-code", "exported without code"]]) {
        const address = publish("html", "");
        dwell(["record", option, "-o", fileURLToPath(address), "--", churn.program]);
        await (await open(`${address}#view=code`)).getByText(words).waitFor();
    }
});

test("a program that mostly waits opens on its own code, with source or without", OPTIONS, async (context) => {
    const source = new URL(publish("c", NAPPER)), naps = buildProgram("napper", source).record();
    const opening = async (/** @type {Page} */ page) => {
        await hottestLine(page);
        return page.getByLabel("Function", { exact: true }).locator(":checked").textContent();
    };
    const { address, stop } = await startViewer(fileURLToPath(publish("dwell", naps)));
    context.after(stop);
    assert.equal(await opening(await openPage(naps, { hash: "#view=code" })), "main");
    assert.equal(await opening(await open(`${address}#view=code`, {}, address)), "main");
    rmSync(source);
    assert.equal(await opening(await openPage(naps, { hash: "#view=code" })), "spin");
});

test("the server annotates any function for the range, and takes no paths", OPTIONS, async (context) => {
    const { address, stop } = await startViewer(new URL(publish("dwell", profile)).pathname);
    context.after(stop);
    const half = Math.round(JSON.parse(dwell(["info", "-", "--json"], profile).toString()).duration_ns / 2000);
    const page = await open(`${address}#view=code&metric=cpu&from=${1000 * half}`, {}, address);
    await assertSameCosts(page, "--time", `${half}us..`);

    const ask = async (/** @type {string} */ request) => (await fetch(`${address}code/${request}`)).json();
    assert.match(JSON.stringify((await ask("0/0/0/1/all/=main")).files), /churn\(\);/);
    assert.match((await ask(`0/0/0/1/all/=${encodeURIComponent(import.meta.url)}`)).problem, /no function/);
    for (const request of ["", "99/0/0/1/all/=main", "0/0/0/1/ffffffff/=main", "0/0/0/1/all"]) {
        assert.match((await ask(request)).problem, /malformed/);
    }
});

test("a binary that is gone leaves the lines, and says why", async () => {
    const fixture = readFileSync(new URL("../e2e/data/version1.1.dwell", import.meta.url));
    const page = await openPage(fixture, { hash: "#view=code" });
    await page.getByLabel("Function", { exact: true }).selectOption({ label: "update" });
    await page.getByText("No disassembly").first().waitFor();
    assert.match(await wordsOf(page.getByRole("grid", { name: "Source" })), /update demo.c .*% 7/);
});
