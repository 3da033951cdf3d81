import { fill, make, refill } from "./dom.js";
import { Neighbours } from "./neighbours.js";
import { binaryName, emptiness, frameName, margin } from "./parts.js";
import { Rows, costCell, row } from "./rows.js";
import { selectThreads } from "./selection.js";
import { Tree } from "./tree.js";

/** @import { App, View } from "./app.js" */

/**
 * By the name that `sort` has in the state.
 * @type {Record<string, {title: string, className: string, help: string}>}
 */
const COLUMNS = {
    self: { title: "Self", className: "cost-cell", help: "In the function's own code" },
    total: { title: "Total", className: "cost-cell", help: "With all that it calls; a recursion counts once" },
    waiting: { title: "Waiting", className: "cost-cell optional", help: "The part of the total that is off the CPU" },
    name: { title: "Function", className: "name-cell", help: "" },
    binary: { title: "Binary", className: "binary", help: "" },
};

/**
 * Ties fall as in `dwell report`. Frames are numbered in order of name.
 * @param {App} app
 */
function sortFunctions({ tree, profile, state: { sort, reversed } }) {
    const { self, total, waiting, frames } = tree.functions;
    /** @typedef {(a: number, b: number) => number} Order */
    /** @type {Order} */
    const bySelf = (a, b) => self[b] - self[a] || total[b] - total[a] || a - b;
    const files = profile.binaries.map((path) => path.slice(path.lastIndexOf("/") + 1)), { binary } = profile.frames;
    /** @type {Record<string, Order>} */
    const orders = {
        total: (a, b) => total[b] - total[a] || bySelf(a, b),
        waiting: (a, b) => waiting[b] - waiting[a] || bySelf(a, b),
        name: (a, b) => a - b,
        binary: (a, b) => files[binary[a]].localeCompare(files[binary[b]]) || bySelf(a, b),
    };
    const sorted = frames.toSorted(Object.hasOwn(orders, sort) ? orders[sort] : bySelf);
    return reversed ? sorted.reverse() : sorted;
}

/**
 * Variances add up just as costs do. Null unless the costs are estimates of memory.
 * @param {App} app
 */
function variancesOf(app) {
    const { profile, state, shape, selection } = app;
    return app.remember("function variances", [shape, selection], () => {
        const variances = profile.heap?.variances(selectThreads(profile, state), state);
        return variances ? new Tree(profile, shape, { ...selection, ...variances }).functions : null;
    });
}

class FunctionsScreen {
    /**
     * @param {HTMLElement} element
     * @param {App} app
     */
    constructor(element, app) {
        this.app = app;
        /** @type {number[]} */
        this.frames = [];
        this.rows = new Rows({
            role: "grid",
            label: "Functions",
            render: (index) => this.render(this.frames[index]),
            onChoose: (index) => app.adjust({ frame: this.frames[index] }),
        });
        this.neighbours = new Neighbours(app);
        this.notice = make("p", "notice");
        element.append(this.notice, this.rows.element, this.neighbours.element);
    }

    /** Waiting is a column only where it is a part of the whole. */
    get columns() {
        const { waiting, size } = this.app.tree;
        return Object.keys(COLUMNS).filter((id) => id !== "waiting" || (waiting[0] > 0 && waiting[0] < size[0]));
    }

    /** The first row stands in until the user chooses. */
    get chosen() {
        return this.app.state.frame || this.frames[0];
    }

    update() {
        const { app } = this, { tree, matches, state: { sort, reversed } } = app;
        const sorted = app.remember("sorted functions", [tree, sort, reversed], () => sortFunctions(app));
        this.frames = matches ? sorted.filter((frame) => matches.frames[frame]) : sorted;
        const empty = emptiness(app) ?? (this.frames.length ? null : "No function matches.");
        fill(this.notice, empty);
        this.rows.element.hidden = this.neighbours.element.hidden = Boolean(empty);
        if (empty) return;
        this.rows.element.classList.toggle("estimated", variancesOf(app) !== null);
        refill(this.rows.head, row(...this.columns.map((id) => this.heading(id))));
        this.rows.show(this.frames.length, this.frames.indexOf(this.chosen));
        this.neighbours.show(this.chosen);
    }

    /** @param {string} id */
    heading(id) {
        const { title, className, help } = COLUMNS[id], { sort, reversed } = this.app.state;
        const descending = className.includes("cost-cell") !== reversed;
        const ariaSort = id !== sort ? null : descending ? "descending" : "ascending";
        return make("span", { className, role: "columnheader", ariaSort },
            make("button", { title: help, onclick: () => this.sortBy(id, id === sort && !reversed) }, title));
    }

    /**
     * @param {string} sort
     * @param {boolean} reversed
     */
    sortBy(sort, reversed) {
        this.app.set({ sort, reversed, frame: 0 });
    }

    /** @param {number} frame */
    render(frame) {
        const { app } = this, { self, total, waiting } = app.tree.functions;
        const columns = this.columns.includes("waiting") ? [self, total, waiting] : [self, total];
        const costs = columns.map((column) => costCell(app, column[frame]));
        costs[2]?.classList.add("optional");
        const variances = variancesOf(app);
        if (variances) {
            costs[0].firstChild?.after(margin(self[frame], Math.sqrt(variances.self[frame])));
            costs[1].firstChild?.after(margin(total[frame], Math.sqrt(variances.total[frame])));
        }
        return row(...costs, make("span", "name-cell", frameName(app, frame)), binaryName(app, frame));
    }

    /** @param {string} key */
    press(key) {
        const { app, columns, neighbours } = this;
        const side = { ArrowLeft: neighbours.callers, ArrowRight: neighbours.callees }[key];
        if (side && this.chosen) {
            const { chosen } = this, others = side.rootOf(chosen).children().map(({ frame }) => frame);
            app.set({ frame: others.find((frame) => frame !== chosen && app.profile.isFunction(frame)) ?? chosen });
        } else if (key === "s") this.sortBy(columns[(columns.indexOf(app.state.sort) + 1) % columns.length], false);
        else if (key === "l") app.set({ listed: !app.state.listed });
        else return this.rows.press(key);
        return true;
    }
}

/** @type {View} */
export const functionsView = {
    id: "functions",
    title: "Functions",
    keys: [
        ["↑ ↓", "move between rows"],
        ["← →", "go to the largest caller, or callee"],
        ["s", "sort by the next column"],
        ["l", "callers and callees as lists or graphs"],
    ],
    create: (element, app) => new FunctionsScreen(element, app),
};
