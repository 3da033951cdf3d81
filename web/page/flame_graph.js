// A flame graph of any branch, on a canvas that holds only the rows in sight.
import { formatCount, formatShare } from "../common/numbers.js";
import { BoxPainter, ROW_HEIGHT } from "./boxes.js";
import { fade, lookOfBranch, paintOf, themed } from "./colours.js";
import { make, prepareCanvas } from "./dom.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

/** @import { App } from "./app.js" */
/** @import { Branch } from "./branches.js" */
/** @import { Paint } from "./colours.js" */
/** @import { Child } from "./dom.js" */

/**
 * With a span, a box stands for those of the branch's children, which are too narrow to draw one by one.
 * @typedef {{branch: Branch, x: number, width: number, span?: number[]}} Box
 *
 * @typedef {object} Picture
 * @property {Branch} zoom
 * @property {number[]} [span] of its children, to zoom to those alone
 * @property {boolean} [byName]
 * @property {Branch | null} [cursor]
 *
 * @typedef {object} Options
 * @property {string} label for a screen reader
 * @property {(branch: Branch, span: number[]) => void} onPick
 * @property {boolean} [rootAtBottom]
 * @property {(branch: Branch) => Paint} [paint] in place of the colour of its kind
 * @property {(branch: Branch) => Child[][]} [describe] in place of the rows of its tooltip
 */

const MIN_BOX_WIDTH = 1;
const CALLERS_IN_SIGHT = 4;

/** Past this many nodes, rows are laid out only as the user scrolls towards them. */
const LAYOUT_BUDGET = 100000;

export class FlameGraph {
    /**
     * @param {App} app
     * @param {Options} options
     */
    constructor(app, options) {
        this.app = app;
        this.options = options;
        this.canvas = make("canvas", { role: "img", ariaLabel: options.label });
        this.extent = make("div", "extent", this.canvas);
        this.element = make("div", { className: "flame-graph", onscroll: () => this.draw() }, this.extent);
        this.element.classList.toggle("from-bottom", options.rootAtBottom ?? false);
        /** @type {Picture | null} */
        this.picture = null;
        /** @type {Box[][]} */
        this.rows = [];
        this.isWhole = true;
        this.width = this.height = 0;
        /** The looks of all boxes drawn, for a key. @type {Set<string>} */
        this.looks = new Set();

        this.canvas.onpointermove = (event) => this.hover(event);
        this.canvas.onpointerleave = hideTooltip;
        this.canvas.onclick = (event) => {
            const box = this.boxAt(event);
            if (box) options.onPick(box.branch, box.span ?? []);
        };
    }

    /** @param {Picture} picture */
    show(picture) {
        const old = this.picture;
        this.picture = picture;
        const moved = old?.zoom !== picture.zoom || String(old.span) !== String(picture.span);
        if (moved || old.byName !== picture.byName || this.width !== this.extent.clientWidth) this.begin(picture);
        if (moved && (old?.zoom.depth !== picture.zoom.depth || !this.isInSight(picture.zoom.depth))) {
            const { depth } = picture.zoom, fitsAll = this.rows.length * ROW_HEIGHT <= this.element.clientHeight;
            this.scrolled = fitsAll ? 0 : Math.max(0, depth - CALLERS_IN_SIGHT) * ROW_HEIGHT;
        }
        if (picture.cursor && picture.cursor !== old?.cursor) this.reveal(picture.cursor.depth);
        this.draw();
    }

    /** How far the root has been scrolled out of sight. */
    get scrolled() {
        return Math.abs(this.element.scrollTop);
    }

    set scrolled(distance) {
        this.element.scrollTop = this.options.rootAtBottom ? -distance : distance;
    }

    /** @param {number} row */
    isInSight(row) {
        const top = row * ROW_HEIGHT - this.scrolled;
        return top >= 0 && top + ROW_HEIGHT <= this.element.clientHeight;
    }

    /** @param {number} row */
    reveal(row) {
        this.extend(row + 1);
        const least = (row + 2) * ROW_HEIGHT - this.element.clientHeight;
        if (!this.isInSight(row)) this.scrolled = Math.min(Math.max(this.scrolled, least), row * ROW_HEIGHT);
    }

    /** @param {Picture} picture */
    begin({ zoom, span }) {
        const width = this.width = this.extent.clientWidth;
        this.rows = [];
        for (let branch = /** @type {Branch | null} */ (zoom); branch; branch = branch.parent) {
            this.rows.push([{ branch, x: 0, width }]);
        }
        this.rows.reverse();
        const children = zoom.children(this.picture?.byName), part = span?.length ? children.slice(...span) : [];
        const size = part.reduce((sum, child) => sum + child.size, 0);
        if (size) this.rows.push(this.placeChildren([], zoom, 0, width / size, span?.[0], span?.[1]));
        this.isWhole = false;
        this.extend(zoom.depth + Math.ceil(this.element.clientHeight / ROW_HEIGHT), LAYOUT_BUDGET);
    }

    /**
     * @param {number} rowCount at least
     * @param {number} budget for more than that
     */
    extend(rowCount, budget = 0) {
        while (!this.isWhole && (this.rows.length < rowCount || budget > 0)) {
            /** @type {Box[]} */
            const row = [];
            for (const { branch, x, width, span } of this.rows[this.rows.length - 1]) {
                if (span) continue;
                this.placeChildren(row, branch, x, width / branch.size);
                budget -= branch.nodes.length;
            }
            if (row.length) this.rows.push(row);
            else this.isWhole = true;
        }
        this.extent.style.height = `${this.rows.length * ROW_HEIGHT}px`;
    }

    /**
     * @param {Box[]} row
     * @param {Branch} parent
     * @param {number} x
     * @param {number} scale pixels for a unit of size
     */
    placeChildren(row, parent, x, scale, first = 0, end = Infinity) {
        const children = parent.children(this.picture?.byName);
        for (let i = first, last = Math.min(end, children.length); i < last;) {
            const start = i;
            let width = children[i++].size * scale;
            const isNarrow = width < MIN_BOX_WIDTH;
            // A run of narrow ones is cut into parts, so that a click on one always zooms further.
            while (isNarrow && i < last && children[i].size * scale < MIN_BOX_WIDTH && width < this.width / 8) {
                width += children[i++].size * scale;
            }
            if (!isNarrow) row.push({ branch: children[start], x, width });
            else row.push({ branch: parent, x, width, span: [start, i] });
            x += width;
        }
        return row;
    }

    draw() {
        const { picture, app } = this, height = this.element.clientHeight;
        if (!picture) return;
        const first = Math.floor(this.scrolled / ROW_HEIGHT), end = Math.ceil((this.scrolled + height) / ROW_HEIGHT);
        this.extend(2 * end - first);
        this.height = Math.min(height, this.rows.length * ROW_HEIGHT);
        const context = prepareCanvas(this.canvas, this.width, this.height);
        const painter = new BoxPainter(context, app.profile), { matches } = app;
        this.looks.clear();
        for (let row = first; row < Math.min(end, this.rows.length); row++) {
            const y = this.flip(row * ROW_HEIGHT - this.scrolled, ROW_HEIGHT);
            for (const box of this.rows[row]) {
                const found = matches && this.paintOfMatch(box, matches);
                const paint = found ?? this.paintOfBox(box), faded = !found && (matches || row < picture.zoom.depth);
                painter.draw(box.x, y, box.width, faded ? fade(paint) : paint, box.span ? "" : box.branch.frame);
            }
            const cursor = this.rows[row].find((box) => box.branch === picture.cursor && !box.span);
            if (!cursor) continue;
            Object.assign(context, { strokeStyle: themed("text"), lineWidth: 2 });
            context.strokeRect(cursor.x + 1, y + 1, Math.max(1, cursor.width - 3), ROW_HEIGHT - 3);
        }
    }

    /**
     * Between a distance from the root's edge and one from the canvas's top.
     * @param {number} y
     * @param {number} height of what is there
     */
    flip(y, height) {
        return this.options.rootAtBottom ? this.height - y - height : y;
    }

    /** @param {Box} box */
    paintOfBox({ branch, span }) {
        if (span) return paintOf("omitted");
        const { profile } = this.app, look = lookOfBranch(profile, branch);
        this.looks.add(look);
        return this.options.paint?.(branch) ?? paintOf(look, profile.frames.shade[branch.frame]);
    }

    /**
     * @param {Box} box
     * @param {import("./search.js").Matches} matches
     */
    paintOfMatch(box, matches) {
        if (!box.span) return matches.frames[box.branch.frame] ? paintOf("match") : null;
        return this.membersOf(box).some((child) => child.holds(matches)) ? paintOf("holds-match") : null;
    }

    /** @param {Box} box */
    membersOf({ branch, span }) {
        return span ? branch.children(this.picture?.byName).slice(...span) : [branch];
    }

    /** @param {MouseEvent} event */
    boxAt({ offsetX, offsetY }) {
        const row = this.rows[Math.floor((this.flip(offsetY, 0) + this.scrolled) / ROW_HEIGHT)];
        return row?.find(({ x, width }) => offsetX >= x && offsetX < x + Math.max(width, 1));
    }

    /** @param {PointerEvent} event */
    hover(event) {
        const box = this.boxAt(event), { profile } = this.app;
        this.canvas.style.cursor = box ? "pointer" : "";
        if (!box) return hideTooltip();
        const { branch } = box, members = this.membersOf(box);
        if (members.length === 1) {
            const [{ frame }] = members, rows = this.options.describe?.(members[0]) ?? this.describe(members[0]);
            return showTooltip(event, profile.frames.name[frame], profile.binaryOf(frame), rows);
        }
        const total = members.reduce((sum, child) => sum + child.total, 0);
        const size = members.reduce((sum, child) => sum + child.size, 0);
        showTooltip(event, `${formatCount(members.length)} narrow frames`, "Click to zoom to them.",
            [["total", this.app.amount(total), formatShare(size / branch.tree.size[0])]]);
    }

    /** @param {Branch} branch */
    describe({ tree, total, size, self, waiting, upward }) {
        const row = (/** @type {string} */ label, /** @type {number} */ value, part = Math.abs(value)) => (
            [label, this.app.amount(value), formatShare(part / tree.size[0])]);
        const mixed = waiting > 0 && waiting < size;
        return [row("total", total, size), ...upward ? [] : [row("self", self)],
            ...mixed ? [row("on the CPU", size - waiting), row("waiting", waiting)] : []];
    }

    /**
     * Where an arrow key leads from a branch, among the boxes that are drawn.
     * @param {Branch} from
     * @param {string} key
     */
    neighbour(from, key) {
        const boxesIn = (/** @type {number} */ row) => (this.rows[row] ?? []).filter((box) => !box.span);
        if (key === "ArrowUp") return from.parent ?? from;
        if (key === "ArrowDown") {
            this.extend(from.depth + 2);
            const below = boxesIn(from.depth + 1).filter((box) => box.branch.parent === from);
            return below.sort((a, b) => b.width - a.width)[0]?.branch ?? from;
        }
        const row = boxesIn(from.depth);
        return row[row.findIndex((box) => box.branch === from) + (key === "ArrowLeft" ? -1 : 1)]?.branch ?? from;
    }
}
