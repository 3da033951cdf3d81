// What a comparison found, and each function's change with its confidence interval.
import { formatRelative } from "../common/changes.js";
import { swatch } from "./colours.js";
import { comparisonOf } from "./comparison.js";
import { counted, fill, make, refill, toggle } from "./dom.js";

/** @import { App, View } from "./app.js" */

const ROWS_AT_ONCE = 100;

class ChangesScreen {
    /**
     * @param {HTMLElement} element
     * @param {App} app
     */
    constructor(element, app) {
        this.app = app;
        const { words } = this.comparison = comparisonOf(app);
        this.bar = make("div", "bar");
        this.table = make("table");
        this.rest = make("p", "rest");
        this.limit = ROWS_AT_ONCE;
        element.append(make("div", "findings",
            words.verdict && make("p", words.failed ? "verdict failed" : "verdict", words.verdict),
            make("h2", {}, words.headline),
            make("dl", {}, make("dt", {}, "Base"), make("dd", {}, words.base), make("dt", {}, "New"),
                make("dd", {}, words.next)),
            make("p", "faint", words.method),
            ...words.notes.split("\n").map((note) => note && make("p", "note", note))),
        this.bar, this.table, this.rest);
    }

    get changes() {
        return this.app.state.sort === "total" ? this.comparison.total : this.comparison.self;
    }

    /** What is beyond noise comes first, and then the largest change. */
    findRows() {
        const { base, next, significant } = this.changes, { frame } = this.comparison.functions;
        const { matches, state: { reversed } } = this.app;
        const size = (/** @type {number} */ row) => Math.abs(next[row] - base[row]);
        const rank = (/** @type {number} */ row) => significant[row] * (next[row] > base[row] !== reversed ? 2 : 1);
        return [...frame.keys()].filter((row) => (base[row] || next[row]) && (!matches || matches.frames[frame[row]]))
            .sort((a, b) => rank(b) - rank(a) || size(b) - size(a));
    }

    update() {
        const { app, changes, limit, comparison } = this, { reversed, search } = app.state;
        const byTotal = changes === comparison.total;
        const rows = app.remember("changed rows", [changes, search, reversed], () => this.findRows());
        refill(this.bar,
            make("div", "switch",
                toggle("Self cost", !byTotal, () => app.set({ sort: "self" }), "In the function itself (s)"),
                toggle("Total cost", byTotal, () => app.set({ sort: "total" }), "With all that it calls (s)")),
            comparison.words.judged && make("div", "switch",
                toggle("Grew first", !reversed, () => app.set({ reversed: false }), "Order (o)"),
                toggle("Shrank first", reversed, () => app.set({ reversed: true }), "Order (o)")),
            comparison.words.judged && make("span", "faint",
                `${counted(rows.filter((row) => changes.significant[row]).length, "change")} beyond noise, among ${
                    counted(rows.length, "function")}`));
        app.remember("changed table", [rows, limit, document.documentElement.className],
            () => this.drawTable(rows.slice(0, limit)));
        const more = () => {
            this.limit *= 4;
            this.update();
        };
        fill(this.rest, !rows.length && (search ? "No function matches." : "There are no samples."),
            rows.length > limit && make("button", { onclick: more }, "Show more"));
    }

    /** @param {number[]} rows */
    drawTable(rows) {
        const { base, next, low, high } = this.changes;
        const ends = rows.flatMap((row) => [next[row] - base[row], low[row] || 0, high[row] || 0]);
        const least = ends.reduce((a, b) => Math.min(a, b), 0), most = ends.reduce((a, b) => Math.max(a, b), 0);
        const place = (/** @type {number} */ growth) => 100 * (growth - least) / (most - least || 1);
        const headings = ["", "Function", "Base", "New", "Change", "", "Interval", ""];
        fill(this.table, make("thead", {}, make("tr", {}, ...headings.map((heading) => make("th", {}, heading)))),
            make("tbody", {}, ...rows.map((row) => this.drawRow(row, place))));
    }

    /**
     * @param {number} row
     * @param {(growth: number) => number} place in percent of the plot's width
     */
    drawRow(row, place) {
        const { app, changes, comparison } = this, { functions, cost, growth, words } = comparison;
        const base = changes.base[row], next = changes.next[row], look = comparison.looks[changes.look[row]];
        const name = app.profile.frames.name[functions.frame[row]];
        const title = `Find in the flame graph: ${name.slice(0, 1000)}`;
        const show = () => app.set({ view: "flame", search: `^${name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}$` });
        const mark = (/** @type {string} */ kind, /** @type {number} */ from, to = from) => {
            const element = make("i", kind);
            Object.assign(element.style, { left: `${place(from)}%`, right: `${100 - place(to)}%` });
            return element;
        };
        return make("tr", look === "same" ? "noise" : next > base ? "more" : "less",
            make("td", {}, swatch(look, changes.shade[row]), comparison.labelOf(look)),
            make("td", {},
                make("button", { className: "name", title, onclick: show }, name),
                changes === comparison.self && functions.moved[row] > 0 && make("span", "faint", " moved")),
            ...[cost(base), cost(next), growth(next - base), formatRelative(base, next),
                words.judged ? `${growth(changes.low[row])} to ${growth(changes.high[row])}` : "unknown",
            ].map((text) => make("td", {}, text)),
            make("td", {}, make("div", "plot", mark("zero", 0),
                words.judged && mark("range", changes.low[row], changes.high[row]), mark("point", next - base))));
    }

    /** @param {string} key */
    press(key) {
        const { app } = this;
        if (key === "s") app.set({ sort: app.state.sort === "total" ? "self" : "total" });
        else if (key === "o") app.set({ reversed: !app.state.reversed });
        else if (key === "ArrowDown" || key === "ArrowUp") {
            const buttons = [...this.table.querySelectorAll("button")];
            const at = buttons.findIndex((button) => button === document.activeElement);
            buttons[Math.max(0, at + (key === "ArrowDown" ? 1 : -1))]?.focus();
        } else return false;
        return true;
    }
}

/** @type {View} */
export const changesView = {
    id: "changes",
    title: "Changes",
    keys: [
        ["↑ ↓", "move between functions"],
        ["Enter", "find the function in the flame graph"],
        ["s", "self or total cost"],
        ["o", "what grew first, or what shrank"],
    ],
    create: (element, app) => new ChangesScreen(element, app),
};
