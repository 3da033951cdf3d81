import assert from "node:assert/strict";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

import { dwell, openPage, publish } from "./browser.js";
import { footerOf, press, rowsOf } from "./page.js";

/**
 * What each tab says.
 * @param {import("playwright-core").Page} page
 */
async function tour(page) {
    const texts = [];
    for (const name of ["Summary", "Flame graph", "Call tree", "Functions"]) {
        await page.getByRole("tab", { name }).click();
        texts.push(await page.getByRole("main").innerText());
    }
    assert.doesNotMatch(texts.join(), /NaN|undefined|Infinity/);
    return texts;
}

test("names stay text", async () => {
    const markup = "</script><img src=x onerror=alert(1)><!--\"'";
    const valid = Buffer.from(`main;${markup} 5\nmain;a\x1b[31m\u202eb`);
    const stacks = Buffer.concat([valid, Buffer.from("\xff 3\n", "latin1")]);
    const page = await openPage(stacks, { args: ["--title", markup] });
    const [summary, , tree, functions] = await tour(page);
    for (const text of [summary, tree, functions]) {
        assert.ok(text.includes(markup) && text.includes("a\\x1b[31m\\u202eb\\xff"), text);
    }
    assert.equal(await page.getByRole("heading", { level: 1 }).innerText(), markup);
    assert.equal(await page.locator("img").count(), 0);
});

test("an empty profile says so on every tab", async () => {
    const page = await openPage(dwell(["export", "-", "-f", "dwell", "--focus", "absent"], "main 1\n"));
    for (const text of await tour(page)) assert.match(text, /There are no samples/);
    await press(page, "m", "ArrowDown", "ArrowLeft", "Enter", "2", "ArrowDown", "n", "Backspace");
});

test("a stack 20,000 deep is there to its end", async () => {
    const page = await openPage(`${Array.from({ length: 20000 }, (_, depth) => `f${depth}`).join(";")} 7\n`);
    assert.match((await tour(page))[0], /100.0% of the total is in f19999, called from f19998/);
    await page.getByRole("searchbox").fill("f19999");
    await press(page, "Enter", "2", "n");
    assert.match(await footerOf(page), /^f19999 total 7/);
});

test("fractions and negative weights are shown as they came", async () => {
    const page = await openPage("main;up 2.5\nmain;down -0.5\n");
    assert.match((await tour(page))[1], /Widths count negative values as positive/);
    assert.deepEqual(await rowsOf(page.getByRole("grid")),
        ["2.5 125.0% 2.5 125.0% up", "2 100.0% main", "-0.5 -25.0% -0.5 -25.0% down"]);
});

test("merged files keep their metrics apart", async () => {
    const paths = [new URL("../e2e/data/version1.dwell", import.meta.url), publish("folded", "main;counted 9\n")];
    const page = await openPage(dwell(["export", ...paths.map((path) => fileURLToPath(path)), "-f", "dwell"]));
    assert.doesNotMatch((await tour(page))[3], /counted/);
    await page.getByRole("button", { name: "samples" }).click();
    assert.equal((await rowsOf(page.getByRole("grid")))[0], "9 100.0% 9 100.0% counted");
});

test("a damaged address still opens", async () => {
    const hash = "#view=x&metric=y&frame=1e9&zoom=7.x.99999&span=9.2&from=5&until=1&sort=constructor&search=(";
    assert.match((await tour(await openPage("main;work 3\n", { hash })))[0], /work/);
});
