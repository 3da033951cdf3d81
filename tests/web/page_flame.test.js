import assert from "node:assert/strict";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

import { open, openPage, publish } from "./browser.js";
import { colourAt, footerOf, placeIn, press, rowsOf } from "./page.js";
import { startViewer } from "./programs.js";

const STACKS = `main;walk;walk;walk;visit 50
main;walk;visit 10
main;parse;read;vfs_read_[k] 15
main;parse;pthread_mutex_lock;[wait:lock] 20
main;parse 5
`;
const FLAME = { hash: "#view=flame" };

test("a click zooms, a reload keeps the zoom, and Back undoes it", async () => {
    const page = await openPage(STACKS, FLAME);
    await page.mouse.move(...await placeIn(page, 2, 0.9));
    assert.match(await page.getByRole("tooltip").innerText(), /parse\s+total\s+40\s+40.00%\s+self\s+5\s+5.00%/);
    await page.mouse.click(...await placeIn(page, 2, 0.9));
    await page.reload();
    assert.match(await footerOf(page), /^parse total 40 40.0%/);
    await page.goBack();
    await page.getByText("all", { exact: true }).waitFor();
});

test("the keys move, zoom, invert and fold", async () => {
    const page = await openPage(STACKS);
    await press(page, "2", "ArrowDown", "ArrowDown", "ArrowRight", "Enter", "ArrowDown");
    assert.match(await footerOf(page), /^pthread_mutex_lock total 20/);
    await press(page, "Escape", "b", "ArrowDown");
    assert.match(await footerOf(page), /^visit total 60/);
    await press(page, "b", "r", "k", "3");
    const rows = await rowsOf(page.getByRole("treegrid"));
    assert.deepEqual(rows.slice(1, 3), ["60 60.0% walk", "60 60.0% 60 60.0% visit"]);
    assert.ok(rows.includes("15 15.0% 15 15.0% read"));
    await press(page, "?");
    assert.match(await page.getByRole("dialog").innerText(), /top-down or bottom-up/);
});

test("a search counts a stack once, marks its matches, and leads to them", async () => {
    const page = await openPage(STACKS, FLAME);
    await page.getByRole("searchbox").fill("^WALK$|visit");
    await page.getByText("60.0% (60) in 1 function").waitFor();
    await page.getByRole("searchbox").fill("^walk$|visit");
    await page.getByText("60.0% (60) in 2 functions").waitFor();
    assert.equal(await colourAt(page, 2, 0.3), "#7326b8");
    await page.getByRole("searchbox").fill("read_[");
    await press(page, "Enter", "n");
    assert.match(await footerOf(page), /^vfs_read_\[k\] total 15/);
});

test("a wait has the SVG's colour at any density and width, and a lighter one in the dark", async () => {
    const page = await openPage(STACKS, { ...FLAME, deviceScaleFactor: 2 });
    assert.equal(await colourAt(page, 4, 0.78), "#882255");
    await page.setViewportSize({ width: 400, height: 700 });
    await page.waitForFunction(() => Number(document.querySelector(".flame-graph canvas")?.clientWidth) < 400);
    assert.equal(await colourAt(page, 4, 0.78), "#882255");
    await press(page, "d");
    assert.equal(await colourAt(page, 4, 0.78), "#b32481");
});

test("frames too narrow to draw are reached by zooming to them", async () => {
    const page = await openPage(Array.from({ length: 4000 }, (_, i) => `main;f${1000 + i} 1\n`).join(""), FLAME);
    await page.mouse.click(...await placeIn(page, 2, 0.01));
    await page.mouse.move(...await placeIn(page, 2, 0.001));
    assert.match(await page.getByRole("tooltip").innerText(), /^f1000\s+total\s+1\s/);
});

test("dwell view serves the same page", async () => {
    const { address, stop } = await startViewer(fileURLToPath(publish("folded", STACKS)), "--user");
    try {
        const page = await open(`${address}#view=functions`, {}, address);
        await page.getByRole("grid").waitFor();
        assert.ok((await rowsOf(page.getByRole("grid"))).includes("15 15.0% 15 15.0% read"));
    } finally {
        await stop();
    }
});
