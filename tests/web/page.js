// Reading the page as a user does.
/** @import { Locator, Page } from "playwright-core" */

/**
 * The rows of a table, each as its words with one space between them.
 * @param {Locator} table
 */
export async function rowsOf(table) {
    // In one step, since rows are made anew when the table's size changes.
    const rows = await table.evaluate((element) => (
        Array.from(element.querySelectorAll(".row:not(.head *)"), (row) => /** @type {any} */ (row).innerText)));
    return rows.map((text) => text.replace(/[▾▸↳]/g, "").trim().replace(/\s+/g, " "));
}

/**
 * What the line under the flame graph says.
 * @param {Page} page
 */
export async function footerOf(page) {
    return (await page.locator(".flame-view footer").innerText()).replace(/\s+/g, " ");
}

/**
 * A place in the flame graph.
 * @param {Page} page
 * @param {number} row
 * @param {number} share of the width
 */
export async function placeIn(page, row, share) {
    const { x = 0, y = 0, width = 0 } = await page.getByRole("img", { name: "Flame graph" }).boundingBox() ?? {};
    return /** @type {const} */ ([x + share * width, y + 19 * row + 2]);
}

/**
 * The colour at a place in the flame graph.
 * @param {Page} page
 * @param {number} row
 * @param {number} share of the width
 */
export function colourAt(page, row, share) {
    const graph = page.getByRole("img", { name: "Flame graph" });
    return graph.evaluate((/** @type {HTMLCanvasElement} */ canvas, [x, y]) => {
        const pixel = canvas.getContext("2d")?.getImageData(x * canvas.width, y * devicePixelRatio, 1, 1).data ?? [];
        return `#${[...pixel].slice(0, 3).map((part) => part.toString(16).padStart(2, "0")).join("")}`;
    }, [share, 19 * row + 2]);
}

/**
 * @param {Page} page
 * @param {string[]} keys
 */
export async function press(page, ...keys) {
    for (const key of keys) await page.keyboard.press(key);
}

/**
 * An element's words, with one space between them.
 * @param {Locator} element
 */
export async function wordsOf(element) {
    return (await element.innerText()).replace(/\s+/g, " ").trim();
}
