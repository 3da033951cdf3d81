// Where the boxes go. src/render/flame_layout.c does the same for the picture that shows without a script.

/** @import { Span, Tree } from "./tree.js" */

export const ROW_HEIGHT = 17;
const MAX_ROWS = 256;
const MIN_BOX_WIDTH = 1;
const MAX_NARROW_WIDTH = 60;
const CALLERS_KEPT = 12;
const CHARACTER_WIDTH = 6.63;
export const LABEL_PADDING = 3;
const MIN_LABEL_COLUMNS = 3;

/**
 * A box is one of these:
 *   frame    a node
 *   caller   a node under the zoomed ones, stretched to the whole width
 *   narrow   siblings that are too narrow to draw one by one
 *   deeper   a node in the last row, standing for what it calls too
 *   skipped  the callers of a deep zoom that are left out, from this node down
 *
 * @typedef {object} Box
 * @property {"frame" | "caller" | "narrow" | "deeper" | "skipped"} type
 * @property {Span} span
 * @property {number} row the root's is 0
 * @property {number} x
 * @property {number} width
 */

/**
 * @param {Tree} tree
 * @param {number} node
 * @param {number} width
 * @returns {Box[]}
 */
function layOutCallers(tree, node, width) {
    const callers = [];
    for (let caller = node; caller;) callers.push(caller = tree.parent[caller]);
    callers.reverse();
    const skip = callers.length > MAX_ROWS / 2;
    if (skip) callers.splice(1, callers.length - CALLERS_KEPT - 2);
    return callers.map((caller, row) => (
        { type: skip && row === 1 ? "skipped" : "caller", span: tree.spanOf(caller), row, x: 0, width }));
}

/**
 * The boxes that show `zoom` across `fullWidth` pixels.
 * @param {Tree} tree
 * @param {Span} zoom
 * @param {number} fullWidth
 */
export function layOut(tree, zoom, fullWidth) {
    const boxes = layOutCallers(tree, zoom.first, fullWidth);
    const scale = fullWidth / tree.sum(tree.size, zoom);

    /**
     * @param {Span} span
     * @param {number} row
     * @param {number} x
     */
    function place(span, row, x) {
        for (let node = span.first; node < span.end;) {
            const first = node;
            let width = tree.size[node] * scale;
            const narrow = width < MIN_BOX_WIDTH;
            node = tree.end[node];
            while (narrow && node < span.end && tree.size[node] * scale < MIN_BOX_WIDTH && width < MAX_NARROW_WIDTH) {
                width += tree.size[node] * scale;
                node = tree.end[node];
            }
            const type = narrow ? "narrow" : row === MAX_ROWS - 1 && node > first + 1 ? "deeper" : "frame";
            if (width >= MIN_BOX_WIDTH) boxes.push({ type, span: { first, end: node }, row, x, width });
            if (type === "frame") place(tree.calleesOf(first), row + 1, x);
            x += width;
        }
    }

    place(zoom, boxes.length, 0);
    return boxes;
}

/**
 * As many of the first characters as fit. Those from U+1000 on may be double width.
 * @param {string[]} characters
 * @param {number} columns
 */
function takeColumns(characters, columns) {
    const count = characters.findIndex((character) => (columns -= character < "\u1000" ? 1 : 2) < 0);
    return count < 0 ? characters : characters.slice(0, count);
}

/**
 * Shortens a name by its qualifier first, and then from its end.
 * @param {{name: string, rest: string}} frame
 * @param {number} width
 */
export function fitLabel({ name, rest }, width) {
    const columns = Math.floor((width - 2 * LABEL_PADDING) / CHARACTER_WIDTH);
    if (columns < MIN_LABEL_COLUMNS) return "";
    const characters = [...name];
    if (takeColumns(characters, columns).length === characters.length) return name;
    const start = takeColumns([...rest], columns - 1).join("");
    return start === rest ? `…${takeColumns(characters.reverse(), columns - 1).reverse().join("")}` : `${start}…`;
}
