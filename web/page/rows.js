// A table of any length, of which only the rows in sight are elements.
import { fill, make } from "./dom.js";

/** @import { App } from "./app.js" */

const ROW_HEIGHT = 24;

/**
 * @typedef {object} Options
 * @property {"grid" | "treegrid"} role
 * @property {string} label
 * @property {(index: number) => HTMLElement} render a row, as made by row()
 * @property {(index: number) => void} onChoose
 * @property {(index: number) => void} [onOpen] by a double click or Enter
 * @property {number} [rowHeight] if the style sheet gives its rows another
 */

/** @param {HTMLElement[]} cells */
export function row(...cells) {
    for (const cell of cells) cell.role ??= "gridcell";
    return make("div", { className: "row", role: "row" }, ...cells);
}

/**
 * A cell with a weight and its share, over a bar of that length.
 * @param {App} app
 * @param {number} weight
 */
export function costCell(app, weight, whole = app.selection.total) {
    if (!weight) return make("span", "cost-cell");
    const cell = make("span", "cost-cell",
        make("span", {}, app.amount(weight)), make("span", {}, app.share(weight, whole)));
    cell.style.setProperty("--share", `${whole > 0 ? Math.min(100, Math.abs(100 * weight / whole)) : 0}%`);
    return cell;
}

export class Rows {
    /** @param {Options} options */
    constructor(options) {
        this.options = options;
        this.rowHeight = options.rowHeight ?? ROW_HEIGHT;
        this.count = 0;
        this.chosen = -1;
        this.head = make("div", { className: "head", role: "rowgroup" });
        this.inSight = make("div", { role: "rowgroup" });
        this.extent = make("div", "extent", this.inSight);
        this.element = make("div", { className: "rows", role: options.role, ariaLabel: options.label },
            this.head, this.extent);
        this.element.onscroll = () => this.draw();
        this.extent.onclick = ({ clientY, detail }) => {
            const index = Math.floor((clientY - this.extent.getBoundingClientRect().top) / this.rowHeight);
            if (index >= 0 && index < this.count) (detail === 2 ? options.onOpen : options.onChoose)?.(index);
        };
    }

    /**
     * @param {number} count
     * @param {number} chosen or -1
     */
    show(count, chosen) {
        this.count = count;
        this.element.ariaRowCount = String(count + 1);
        this.extent.style.height = `${count * this.rowHeight}px`;
        if (chosen !== this.chosen && chosen >= 0) {
            const { scrollTop, clientHeight } = this.element, top = chosen * this.rowHeight;
            this.element.scrollTop = Math.min(top, Math.max(scrollTop, top + 2 * this.rowHeight - clientHeight));
        }
        this.chosen = chosen;
        this.draw();
    }

    get pageRows() {
        return Math.ceil(this.element.clientHeight / this.rowHeight);
    }

    draw() {
        const first = Math.floor(this.element.scrollTop / this.rowHeight), rows = [];
        for (let index = first; index < Math.min(this.count, first + this.pageRows + 1); index++) {
            const place = { ariaRowIndex: String(index + 2), ariaSelected: String(index === this.chosen) };
            rows.push(Object.assign(this.options.render(index), place));
        }
        this.inSight.style.translate = `0 ${first * this.rowHeight}px`;
        fill(this.inSight, ...rows);
    }

    /** @param {string} key */
    press(key) {
        const page = this.pageRows - 2;
        const step = { ArrowUp: -1, ArrowDown: 1, PageUp: -page, PageDown: page, Home: -Infinity, End: Infinity }[key];
        if (key === "Enter" && this.chosen >= 0) this.options.onOpen?.(this.chosen);
        else if (step && this.count) this.options.onChoose(Math.max(0, Math.min(this.count - 1, this.chosen + step)));
        else return false;
        return true;
    }
}
