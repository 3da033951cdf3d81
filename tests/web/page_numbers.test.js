// The page works its numbers out by itself, and they must be the command line's.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { formatPercent, formatValue } from "../../web/common/numbers.js";
import { dwell, openPage } from "./browser.js";
import { rowsOf } from "./page.js";

const PROFILE = readFileSync(new URL("../e2e/data/version1.1.dwell", import.meta.url));
const TALL = { viewport: { width: 2000, height: 6000 } };

/** @param {string[]} options */
function report(...options) {
    return JSON.parse(dwell(["report", "-", "--json", "--limit", "0", ...options], PROFILE).toString());
}

/**
 * @param {number} weight
 * @param {number} whole
 */
function cost(weight, whole) {
    return weight ? `${formatValue(weight, "nanoseconds")} ${formatPercent(weight, whole)} ` : "";
}

test("the table of functions is that of report, under each toggle and selection", async () => {
    const duration = JSON.parse(dwell(["info", "-", "--json"], PROFILE).toString()).duration_ns;
    const [from, until] = [0.3, 0.6].map((part) => Math.round(part * duration / 1000));
    const page = await openPage(PROFILE, TALL);
    for (const [state, ...options] of [
        [""],
        ["metric=cpu", "--metric", "cpu"],
        ["metric=wait&kernel=0", "--metric", "wait", "--user"],
        ["metric=blame", "--metric", "blame"],
        ["inlined=0&byThread=1&idle=0", "--no-inline", "--threads", "--no-idle"],
        ["sort=total&recursion=0", "--sort", "total"],
        [`from=${from}000&until=${until}000`, "--time", `${from}us..${until}us`],
    ]) {
        await page.goto(`${page.url().split("#")[0]}#view=functions&${state}`);
        const { total, functions } = report(...options), rows = await rowsOf(page.getByRole("grid"));
        assert.ok(rows.length > 3, state);
        assert.equal(rows.length, functions.length, state);
        for (const [index, row] of rows.entries()) {
            const wanted = functions[index];
            assert.ok(row.startsWith(cost(wanted.self, total) + cost(wanted.total, total)), `${state}: ${row}`);
            assert.ok(row.includes(` ${wanted.name}`), `${state}: ${row}`);
        }
    }
});

test("an interpreter's frames fold as they do in report", async () => {
    const python = readFileSync(new URL("../e2e/data/version1.4.dwell", import.meta.url));
    const page = await openPage(python, { ...TALL, hash: "#view=functions" });
    for (const options of [[], ["--native"]]) {
        const printed = dwell(["report", "-", "--json", "--limit", "0", ...options], python).toString();
        /** @type {{total: number, functions: {self: number, total: number}[]}} */
        const { total, functions } = JSON.parse(printed);
        const costs = functions.map((wanted) => cost(wanted.self, total) + cost(wanted.total, total));
        await page.goto(`${page.url().split("#")[0]}#view=functions&native=${options.length}`);
        const rows = await rowsOf(page.getByRole("grid"));
        assert.deepEqual(rows.map((row, index) => row.slice(0, costs[index]?.length)), costs);
    }
});

test("the summary has the words and the places of report, with its selection", async () => {
    const args = ["--ignore", "nanosleep", "--time", "1ms.."];
    const page = await openPage(PROFILE, { args });
    const text = dwell(["report", "-", "--limit", "0", ...args], PROFILE).toString().replace(/ +/g, " ");
    const rows = await rowsOf(page.getByRole("region", { name: "Waiting" }));
    assert.ok(rows.length > 1);
    for (const row of rows) {
        const [amount, unit, share, name] = row.split(" ");
        assert.ok(text.includes(`${share} ${amount} ${unit} ${name}`), `${row} is not in:\n${text}`);
    }
    assert.match(await page.getByRole("region", { name: "How far to trust it" }).innerText(), /--ignore 'nanosleep'/);
});

test("callers and callees are those of report, through recursion", async () => {
    const stacks = "main;a;f;b;f;c 50\nmain;f;f 30\nmain;a;f;c 15\nmain 5\n";
    const page = await openPage(stacks, { hash: "#view=functions&listed=1&search=^f$" });
    for (const name of ["Callers", "Callees"]) {
        const side = name.toLowerCase();
        /** @type {{depth: number, name: string, total: number}[]} */
        const lines = JSON.parse(dwell(["report", "-", "--json", `--${side}`, "^f$"], stacks).toString())[side];
        const rows = await page.getByRole("treegrid", { name }).locator("[aria-level='1']").allInnerTexts();
        assert.deepEqual(rows.map((row) => row.trim().split(/\s+/)).map((words) => [words.at(-1), Number(words[0])]),
            lines.filter(({ depth }) => depth === 1).map((line) => [line.name, line.total]));
    }
});

test("halves round as they do in C", () => {
    const text = dwell(["report", "-"], "a 1\nb 15\n").toString();
    assert.ok(text.includes(` ${formatPercent(1, 16)} `) && text.includes(`${formatPercent(15, 16)} `), text);
});
