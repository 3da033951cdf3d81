import assert from "node:assert/strict";
import { test } from "node:test";

import { openPage } from "./browser.js";

test("a click zooms, and Back undoes it", async () => {
    const page = await openPage("main;walk;visit 75\nmain;parse 25\n", { hash: "#view=flame" });
    await page.getByRole("img", { name: "Flame graph" }).click({ position: { x: 1100, y: 48 } });
    assert.match(await page.locator("footer").innerText(), /parse\s+total 25 25.0%/);
    await page.goBack();
    assert.match(await page.locator("footer").innerText(), /all\s+total 100 100.0%/);
});
