// Draws the boxes, and says what each of them is.
import { describeChange, formatCost } from "../common/changes.js";
import { formatCount, formatShare, formatValue } from "../common/numbers.js";
import { LABEL_PADDING, ROW_HEIGHT, fitLabel, layOut } from "./layout.js";

/** @import { Box } from "./layout.js" */
/** @import { Matches, Span, Tree } from "./tree.js" */

/**
 * @param {string} name
 * @param {Record<string, string | number>} attributes
 */
export function createSvg(name, attributes) {
    const element = document.createElementNS("http://www.w3.org/2000/svg", name);
    for (const [attribute, value] of Object.entries(attributes)) element.setAttribute(attribute, String(value));
    return element;
}

export class Graph {
    /**
     * @param {Tree} tree
     * @param {Element} element an svg element, whose width the style decides
     */
    constructor(tree, element) {
        this.tree = tree;
        this.element = element;
        /** @type {Map<Element, Box>} */
        this.boxes = new Map();
        this.zoom = tree.spanOf(0);
        this.width = 0;
        this.unzoomedRows = 0;
    }

    /** @param {Span} zoom */
    draw(zoom) {
        const width = this.element.clientWidth;
        const boxes = layOut(this.tree, zoom, width);
        const countRows = (/** @type {Box[]} */ all) => all.reduce((rows, box) => Math.max(rows, box.row + 1), 0);
        if (width !== this.width) this.unzoomedRows = countRows(layOut(this.tree, this.tree.spanOf(0), width));
        this.width = width;
        this.zoom = zoom;

        // Never lower than the whole graph, so that a frame stays in its row when it is clicked.
        const rows = Math.max(countRows(boxes), this.unzoomedRows);
        this.boxes = new Map(boxes.map((box) => [this.createBox(box, (rows - 1 - box.row) * ROW_HEIGHT), box]));
        const fragment = document.createDocumentFragment();
        for (const element of this.boxes.keys()) fragment.append(element);
        this.element.setAttribute("height", String(rows * ROW_HEIGHT));
        this.element.replaceChildren(fragment);
    }

    /**
     * @param {Box} box
     * @param {number} y
     */
    createBox(box, y) {
        const frame = this.tree.frameOf(box.span.first);
        const plain = box.type === "frame" || box.type === "caller";
        const look = plain ? `${frame.kind} shade${frame.shade}` : "omitted";
        const group = createSvg("g", { class: `box ${box.type} ${look}` });
        const gap = Math.min(1, box.width / 4);
        group.append(createSvg("rect", { x: box.x, y, width: box.width - gap, height: ROW_HEIGHT - 1, rx: 2 }));

        const name = this.nameOf(box);
        const label = box.type === "narrow" ? "" : fitLabel(plain ? frame : { name, rest: name }, box.width);
        if (label) group.appendChild(createSvg("text", { x: box.x + LABEL_PADDING, y: y + 12 })).textContent = label;
        return group;
    }

    /** @param {Matches | null} matches */
    highlight(matches) {
        const { tree } = this;
        this.element.classList.toggle("searching", matches !== null);
        for (const [element, { type, span }] of this.boxes) {
            const plain = type === "frame" || type === "caller", several = type === "narrow" || type === "deeper";
            element.classList.toggle("match", !!matches && plain && matches.frames[tree.frame[span.first]]);
            element.classList.toggle("holds-match",
                !!matches && several && matches.before[span.end] > matches.before[span.first]);
        }
    }

    /**
     * Scrolls as little as will show the zoomed frames and some callees. Firefox's scrollIntoView misses SVG shapes.
     * @param {Element} scroller
     */
    reveal(scroller) {
        const [element] = [...this.boxes].find(([, box]) => box.type !== "caller" && box.type !== "skipped") ?? [];
        if (!element) return;
        const row = element.getBoundingClientRect(), pane = scroller.getBoundingClientRect();
        const tooHigh = Math.max(0, pane.top + pane.height / 4 - row.top);
        scroller.scrollTop += Math.max(0, row.bottom + ROW_HEIGHT - pane.bottom) - tooHigh;
    }

    /** @param {Event} event */
    boxAt({ target }) {
        const group = target instanceof Element ? target.closest(".box") : null;
        return group ? this.boxes.get(group) : undefined;
    }

    /**
     * Where a click on a box leads.
     * @param {Box} box
     */
    destinationOf({ type, span }) {
        return type === "deeper" ? this.tree.spanOf(this.tree.dominantDescendant(span.first)) : span;
    }

    /** @param {Box} box */
    nameOf({ type, span }) {
        const { tree } = this, node = span.first;
        if (type === "narrow") return `${formatCount(tree.siblings(span).length)} narrow frames`;
        if (type === "deeper") return `${formatCount(tree.deepest[node] - tree.depth[node] + 1)} more rows`;
        if (type === "skipped") return `${formatCount(tree.depth[node])} more callers`;
        return tree.frameOf(node).name;
    }

    /** @param {number} node */
    changeOf(node) {
        const { tree } = this, change = tree.changes?.[node];
        if (!change) return [];
        const format = (/** @type {number} */ cost) => formatCost(cost, tree.unit, tree.shares ? tree.size[0] : 0);
        return describeChange(change, tree.frameOf(node).kind !== "same", format);
    }

    /**
     * Rows for the tooltip: a heading, a value and its share.
     * @param {Box} box
     */
    factsOf({ type, span }) {
        const { tree } = this, node = span.first, size = tree.sum(tree.size, span);
        if (type === "skipped") return [];
        if (tree.changes) return type === "narrow" ? [] : this.changeOf(node);
        const facts = [["Total", formatValue(tree.sum(tree.total, span), tree.unit), formatShare(size / tree.size[0])]];
        if ((type === "frame" || type === "caller") && tree.frameOf(node).kind !== "omitted") {
            const self = tree.self[node];
            facts.push(["Self", formatValue(self, tree.unit), formatShare(Math.abs(self) / tree.size[0])]);
        }
        if (tree.parent[node]) facts.push(["Of its caller", "", formatShare(size / tree.size[tree.parent[node]])]);
        if (this.zoom.first && type !== "caller")
            facts.push(["Of the zoom", "", formatShare(size / tree.sum(tree.size, this.zoom))]);
        return facts;
    }
}
