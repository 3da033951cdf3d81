import assert from "node:assert/strict";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

import { dwell, open, publish } from "./browser.js";

/** @typedef {import("playwright-core").Page} Page */

const BASE = "main;parse;lex 3001\nmain;hash 2003\nmain;old 1401\nmain;emit 997\nmain;read_[k] 7\n";
const NEW = "main;parse;lex 3907\nmain;hash 2041\nmain;fresh 1293\nmain;emit 503\nmain;read_[k] 2\n";

/**
 * @param {string} format
 * @param {{base?: string, next?: string, args?: string[], hash?: string}} options
 */
async function openDiff(format, { base = BASE, next = NEW, args = [], hash = "" } = {}) {
    const files = [base, next].map((stacks) => fileURLToPath(publish("folded", stacks)));
    const page = await open(publish(format, dwell(["diff", ...files, "-f", format, ...args])) + hash);
    await page.locator("h1").waitFor();
    return page;
}

/** @param {Page} page */
function rowsOf(page) {
    return page.locator(".changes-view tbody tr").evaluateAll(
        (rows) => rows.map((row) => [...row.children].slice(0, 6).map((cell) => cell.textContent).join(" ")));
}

/**
 * The tooltip of the page's flame graph at a row, and a share of its width.
 * @param {Page} page
 * @param {number} row
 * @param {number} share
 */
async function tooltipAt(page, row, share) {
    const canvas = await page.locator("canvas").boundingBox() ?? assert.fail("no flame graph");
    await page.mouse.move(canvas.x + share * canvas.width, canvas.y + 19 * row + 9);
    return (await page.locator("#tooltip").innerText()).replace(/\s+/g, " ");
}

test("the page opens on what grew, what shrank, and then noise", async () => {
    const page = await openDiff("html", { args: ["--fail-above", "50%"] });
    assert.deepEqual(await page.getByRole("tab").allTextContents(), ["Changes", "Flame graph"]);
    assert.match(await page.innerText(".findings"), /Passed.*from 7,409 to 7,746.*one run a side/s);
    assert.deepEqual(await rowsOf(page), [
        "new fresh 0 1,293 +1,293 new",
        "grew lex 3,001 3,907 +906 +30.2%",
        "gone old 1,401 0 -1,401 gone",
        "shrank emit 997 503 -494 -49.5%",
        "within noise hash 2,003 2,041 +38 +1.9%",
        "within noise read_[k] 7 2 -5 -71.4%",
    ]);
    const gone = page.locator("tr", { hasText: "gone" }).locator(".swatch");
    assert.equal(await gone.evaluate((swatch) => swatch.style.borderStyle), "dashed");
});

test("keys choose the cost and the order, a search filters, and Back undoes", async () => {
    const page = await openDiff("html");
    await page.keyboard.press("o");
    assert.match((await rowsOf(page))[0], /^gone old/);
    await page.keyboard.press("s");
    await page.keyboard.press("/");
    await page.keyboard.insertText("pars");
    assert.deepEqual(await rowsOf(page), ["grew parse 3,001 3,907 +906 +30.2%"]);
    await page.goBack();
    assert.equal((await rowsOf(page)).length, 8);
});

test("a function leads to the flame graph, which has what is gone unless widths are the new ones", async () => {
    const page = await openDiff("html", { hash: "#kernel=0&inverted=1&byName=1" });
    await page.getByRole("button", { name: "read_[k]" }).click();
    assert.equal(await page.textContent(".found"), "1 function");
    assert.match(await tooltipAt(page, 2, 0.5), /^old .*Total 1,401 0 -1,401 gone Interval .* beyond noise/);
    assert.match(await tooltipAt(page, 2, 0.3), /^hash .* within noise/);
    await page.getByRole("button", { name: "New", exact: true }).click();
    assert.match(await tooltipAt(page, 2, 0.52), /^parse .*Total 3,001 3,907 .*Self 0 0/);
});

test("shares are shown as shares, and what cannot be judged says so", async () => {
    const shares = await openDiff("html", { args: ["--normalize"] });
    assert.equal((await rowsOf(shares))[0], "new fresh 0 16.69% +16.69% new");
    const page = await openDiff("html", { base: "f 1.37\ng 2.5\n", next: "f 3.11\ng 2.5\n" });
    assert.match(await page.innerText(".note"), /cannot judge significance/);
    assert.match(await page.innerText("tbody"), /\+1\.74.*unknown/s);
});

test("names stay text, a deep stack opens, and so does nothing at all", async () => {
    const name = "</script><img id=injected src=x onerror=alert(1)>";
    const deep = Array.from({ length: 20000 }, (_, n) => `f${n}`).join(";");
    const page = await openDiff("html", { base: `${deep};${name} 51\n`, next: `${deep};${name} 503\n` });
    await page.getByRole("button", { name }).click();
    assert.match(await tooltipAt(page, 3, 0.5), /^f2 .*Total 51 503/);
    assert.equal(await page.locator("#injected").count(), 0);
    const empty = await openDiff("html", { args: ["--focus", "nothing"] });
    assert.match(await empty.innerText("main"), /There are no samples/);
    await empty.keyboard.press("2");
    assert.match(await empty.innerText(".flame-view"), /no samples|weigh nothing/);
});

test("the SVG's tooltip gives both sides and the interval", async () => {
    const page = await openDiff("svg");
    await page.locator(".box.vanished").hover();
    const tooltip = (await page.innerText("#tooltip")).replace(/\s+/g, " ");
    assert.match(tooltip, /^old .*Total 1,401 0 -1,401 gone Interval -1,5\d\d to -1,2\d\d beyond noise/);
    assert.match(await page.innerText("#key"), /new.*grew.*within noise.*shrank.*gone/s);
});
