import assert from "node:assert/strict";
import { test } from "node:test";

import { flameGraph, open, publish, recordedFlameGraph } from "./browser.js";

/** @typedef {import("playwright-core").Page} Page */

const STACKS = `main;parse;read;vfs_read_[k] 20000
main;parse;speck 10
main;parse 4990
main;walk;walk;walk;visit 50000
main;walk;visit 15000
[truncated];visit 10000
`;

/**
 * @param {Page} page
 * @param {string | RegExp} label
 */
function box(page, label) {
    return page.locator(".box", { has: page.getByText(label, { exact: true }) }).first();
}

/**
 * A box's width, as a whole percentage of the root's.
 * @param {Page} page
 * @param {string} label
 */
async function widthOf(page, label) {
    const [part, whole] = await Promise.all([box(page, label).boundingBox(), box(page, "all").boundingBox()]);
    return Math.round(100 * (part?.width ?? NaN) / (whole?.width ?? NaN));
}

/** @param {Page} page */
function labels(page, selector = ".box") {
    return page.locator(`${selector} > text`).allTextContents();
}

/**
 * @param {Page} page
 * @param {string} query
 */
async function search(page, query) {
    await page.keyboard.press("Control+f");
    await page.keyboard.insertText(query);
    return page.textContent("#status");
}

test("a click zooms, and Back, Escape and Reset undo it", async () => {
    const page = await open(flameGraph(STACKS));
    assert.equal(await widthOf(page, "parse"), 25);
    const place = await box(page, "parse").boundingBox();

    await box(page, "parse").click();
    assert.deepEqual(await labels(page), ["all", "main", "parse", "read", "vfs_read_[k]"]);
    assert.deepEqual([await widthOf(page, "parse"), await widthOf(page, "read")], [100, 80]);
    assert.equal(Math.round((await box(page, "parse").boundingBox())?.y ?? NaN), Math.round(place?.y ?? NaN));
    assert.equal(await page.textContent("#status"), "Zoomed to 25.00% of all");

    for (const undo of [() => page.goBack(), () => page.keyboard.press("Escape"), () => page.click("#reset")]) {
        await undo();
        await box(page, "walk").waitFor();
        assert.equal(await widthOf(page, "parse"), 25);
        await box(page, "parse").click();
    }
});

test("a search counts each stack once, drawn or not", async () => {
    const page = await open(flameGraph(STACKS));
    assert.equal(await search(page, "^(walk|visit)$"), "2 names · 75.00% of all");
    assert.deepEqual(new Set(await labels(page, ".match")), new Set(["walk", "visit"]));
    assert.equal(await search(page, "speck"), "1 name · 0.01% of all");
    assert.equal(await search(page, "READ"), "No match");
    assert.equal(await search(page, "(?i)READ"), "2 names · 20.00% of all");
    assert.equal(await search(page, "_[k"), "1 name · 20.00% of all · taken as plain text");

    await box(page, "parse").click();
    assert.equal(await search(page, "read"), "2 names · 20.00% of all · 80.00% of the zoom");
    assert.equal(await search(page, "main"), "1 name · 90.00% of all · 100.00% of the zoom");
});

test("/ starts a search, and Enter visits the matches from the widest on", async () => {
    const page = await open(flameGraph(STACKS));
    await page.keyboard.type("/speck|read\n");
    assert.deepEqual(await labels(page), ["all", "main", "parse", "read", "vfs_read_[k]"]);
    await page.keyboard.press("Enter");
    assert.deepEqual(await labels(page), ["all", "main", "parse", "speck"]);
});

test("the tooltip gives totals and shares, and stays in the window", async () => {
    const page = await open(flameGraph(STACKS));
    await box(page, "parse").hover();
    assert.equal(await page.textContent("#tooltip b"), "parse");
    assert.deepEqual(await page.locator("#tooltip td").allTextContents(),
        ["Total", "25,000", "25.00%", "Self", "4,990", "4.99%", "Of its caller", "", "27.78%"]);

    await box(page, "all").hover({ position: { x: 1150, y: 8 } });
    const { x, width } = await page.locator("#tooltip").boundingBox() ?? assert.fail("no tooltip");
    assert.ok(x + width <= 1200);
    await page.mouse.move(600, 690);
    assert.ok(await page.isHidden("#tooltip"));
});

test("a recording's tooltip has the binary, and the same times as the still picture", async (context) => {
    const address = recordedFlameGraph("i=0; while [ $i -lt 300000 ]; do i=$((i + 1)); done");
    if (!address) return context.skip("kernel.perf_event_paranoid forbids recording");
    const page = await open(address), still = await open(address, { javaScriptEnabled: false });
    await page.locator(".box.user, .box.unnamed").filter({ has: page.locator("text") }).first().hover();
    const [name, binary, , total, share, , self] = await page.locator("#tooltip :is(b, p, td)").allTextContents();

    assert.match(binary, /^\/.+/);
    assert.match(total, /^[\d.]+ m?s$/);
    const titles = await still.locator(".box > title").allTextContents();
    assert.ok(titles.some((title) => title.startsWith(`${name}\n${binary}\ntotal ${total} (${share}), self ${self} `)));
    assert.match(await page.textContent("#facts") ?? "", /^cpu: .* samples at 999 Hz .*truncated stacks$/);
});

test("the address restores the zoom and the search, and a bad one is ignored", async () => {
    const address = flameGraph(STACKS), page = await open(address);
    await box(page, "parse").click();
    await search(page, "read$|&=#%");

    const copy = await open(page.url());
    assert.equal(await widthOf(copy, "parse"), 100);
    assert.deepEqual(await labels(copy, ".match"), ["read"]);
    for (const zoom of ["3-5", "4-9999", "-1-2", "1.5-3", "x"]) {
        await copy.goto(`${address}#zoom=${zoom}`);
        await copy.reload();
        assert.equal(await widthOf(copy, "parse"), 25);
    }
});

test("the graph follows the window's width", async () => {
    const page = await open(flameGraph(STACKS));
    for (const width of [1900, 500]) {
        await page.setViewportSize({ width, height: 700 });
        await page.waitForFunction((wanted) => {
            const root = document.querySelector(".box")?.getBoundingClientRect();
            return root && root.right < wanted && root.right > wanted - 40;
        }, width);
        assert.equal(await widthOf(page, "parse"), 25);
    }
});

test("narrow frames appear on a click on the box that stands for them", async () => {
    const page = await open(flameGraph(Array.from({ length: 1300 }, (_, i) => `main;${1000 + i} 1\n`).join("")));
    assert.deepEqual(await labels(page), ["all", "main"]);
    await search(page, "1005");
    await page.locator(".narrow.holds-match").click();
    await page.locator(".match").click();
    assert.deepEqual(await labels(page), ["all", "main", "1005"]);
});

test("a graph that omits frames says so, in a search too", async () => {
    const fan = Array.from({ length: 250000 }, (_, i) => `main;${i % 500};${Math.floor(i / 500)} 1\n`);
    const page = await open(flameGraph(`${fan.join("")}main;wide 250000\n`));
    assert.match(await page.textContent("#caveats") ?? "", /the tips of 10.10% of the graph are \[omitted\]/);
    assert.equal(await widthOf(page, "wide"), 50);
    assert.equal(await search(page, "wide|omitted"), "1 name · 50.00% of all · not counting what is [omitted]");
});

test("a very deep stack opens at its root, and its leaf is a click away", async () => {
    const page = await open(flameGraph(`main;${"again;".repeat(29998)}leaf 1\n`));
    const root = await box(page, "all").boundingBox();
    assert.ok(root && root.y > 0 && root.y < 700);
    await box(page, "29,746 more rows").click();
    assert.deepEqual(await labels(page), ["all", "29,987 more callers", ...Array(12).fill("again"), "leaf"]);
    const leaf = await box(page, "leaf").boundingBox();
    assert.ok(leaf && leaf.y > 0 && leaf.y < 700);
});

test("hostile names stay text", async () => {
    const names = ["<script>alert(1)</script>", "]]></metadata><img src='x' onerror='alert(2)'/>", "\"],\\\"\\", "&lt",
        "${alert(3)}", "__proto__", "日本語😀"];
    const raw = Buffer.from("\x00\x1b[2J\xff\xe2\x80\xae", "latin1"), shown = [...names, "\\x00\\x1b[2J\\xff\\u202e"];
    const address = flameGraph(Buffer.concat([Buffer.from(`main;${names.join(";")};`), raw, Buffer.from(" 1\n")]));

    const page = await open(address), still = await open(address, { javaScriptEnabled: false });
    assert.deepEqual(await labels(page), ["all", "main", ...shown]);
    assert.deepEqual(await labels(still), ["all", "main", ...shown]);
    for (const name of shown) {
        await box(page, name).hover();
        assert.equal(await page.textContent("#tooltip b"), name);
    }
    assert.equal(await search(page, "<img"), "1 name · 100.00% of all");
    assert.equal(await page.locator("img, script").count(), 1);
});

test("the still picture and the live page draw the same boxes, with labels that fit", async () => {
    const stack = (/** @type {number} */ i) => `app;space::Class${i % 7}::method_of_some_length;é${i % 40};f${i}`;
    const address = flameGraph(Array.from({ length: 900 }, (_, i) => `${stack(i)} ${1 + i % 40 * (i % 7) ** 2}\n`)
        .join(""));
    const still = await open(address, { javaScriptEnabled: false }), page = await open(address);
    const drawn = (/** @type {Page} */ which) => which.locator(".box").evaluateAll((boxes) => boxes.map((group) => {
        const [rect, label] = ["rect", "text"].map((name) => group.querySelector(name)?.getBoundingClientRect());
        return { width: rect?.width ?? NaN, overflow: (label?.right ?? 0) - (rect?.right ?? 0) };
    }));
    const expected = await drawn(still), actual = await drawn(page);

    assert.deepEqual(await labels(page), await labels(still));
    assert.equal(actual.length, expected.length);
    actual.forEach(({ width, overflow }, i) => assert.ok(Math.abs(width - expected[i].width) < 0.1 && overflow <= 0));
});

test("it has its own size in an img and in an object", async () => {
    const address = flameGraph(STACKS);
    const page = await open(publish("html", `<img src="${address}"><object data="${address}"></object>`));
    const [image, object] = await Promise.all(["img", "object"].map((name) => page.locator(name).boundingBox()));
    assert.equal(image?.width, 1200);
    assert.deepEqual([object?.width, object?.height], [image?.width, image?.height]);
});
