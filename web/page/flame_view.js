import { fill, make, refill, toggle } from "./dom.js";
import { FlameGraph } from "./flame_graph.js";
import { binaryName, costOf, directionSwitch, emptiness, frameName, invert, legend } from "./parts.js";

/** @import { App, View } from "./app.js" */
/** @import { Branch } from "./branches.js" */

export class FlameScreen {
    /**
     * @param {HTMLElement} element
     * @param {App} app
     */
    constructor(element, app) {
        this.app = app;
        this.graph = new FlameGraph(app, { label: "Flame graph", onPick: (branch, span) => this.zoomTo(branch, span) });
        this.bar = make("div", "bar");
        this.notice = make("p", "notice");
        this.status = make("footer", { role: "status" });
        /** Where the arrow keys have led. @type {Branch | null} */
        this.cursor = null;
        element.append(this.bar, this.notice, this.graph.element, this.status);
    }

    get zoom() {
        const { root, state } = this.app;
        return this.app.remember("zoom", [root, state.zoom], () => root.follow(state.zoom));
    }

    /**
     * @param {Branch} branch
     * @param {number[]} span
     */
    zoomTo(branch, span = []) {
        this.cursor &&= branch;
        this.app.set({ zoom: branch.path(), span, frame: this.app.functionOrNone(branch.frame) });
    }

    update() {
        const { app, zoom } = this, { byName, span } = app.state, empty = this.emptiness();
        if (this.cursor?.tree !== zoom.tree || this.cursor.upward !== zoom.upward) this.cursor = null;
        fill(this.notice, empty);
        this.graph.element.hidden = this.status.hidden = Boolean(empty);
        const key = make("div", "legend");
        refill(this.bar, this.firstControl(),
            make("div", "switch",
                toggle("Largest first", !byName, () => this.order(false), "Order of neighbours (o)"),
                toggle("By name", byName, () => this.order(true), "Order of neighbours (o)")),
            Boolean(zoom.parent || span.length) &&
                make("button", { onclick: () => this.zoomTo(app.root), title: "Escape" }, "Reset zoom"),
            Boolean(app.matches?.count) && make("button", { onclick: () => this.findNext(), title: "n" }, "Next match"),
            key);
        if (empty) return;
        this.describe(this.cursor ?? zoom);
        this.graph.show({ zoom, span, byName, cursor: this.cursor });
        key.replaceWith(this.legend());
    }

    emptiness() {
        return emptiness(this.app);
    }

    /** @param {number} frame */
    showNeighbours(frame) {
        this.app.set({ view: "functions", frame });
    }

    firstControl() {
        return directionSwitch(this.app);
    }

    legend() {
        return legend(this.app, this.graph.looks);
    }

    /** Zooms to the caller of each outermost match in turn, the largest first, with the cursor on the match. */
    findNext() {
        const { app } = this, { tree, matches, state } = app;
        if (!matches?.count) return;
        const tour = app.remember("tour", [matches], () => (
            { nodes: matches.outermost().sort((a, b) => tree.size[b] - tree.size[a] || a - b), visits: 0 }));
        const path = tree.shape.pathTo(tour.nodes[tour.visits++ % tour.nodes.length]);
        if (state.inverted) invert(app, false);
        this.cursor = app.root.follow(path);
        app.set({ zoom: path.slice(0, -1), span: [], frame: app.functionOrNone(this.cursor.frame) });
    }

    /** @param {boolean} byName */
    order(byName) {
        this.app.set({ byName, span: [] });
    }

    /** @param {Branch} branch */
    describe({ frame, total, self, upward, tree }) {
        const { app } = this;
        fill(this.status, frameName(app, frame), binaryName(app, frame), costOf(app, "total", total),
            frame > 0 && !upward && costOf(app, "self", self),
            tree.size !== tree.total && make("span", "faint", "Widths count negative values as positive."),
            app.profile.isFunction(frame) &&
                make("button", { onclick: () => this.showNeighbours(frame) }, "Callers and callees"));
    }

    /** @param {string} key */
    press(key) {
        const { app, zoom, cursor } = this, { span, inverted, byName } = app.state;
        if (key.startsWith("Arrow")) {
            const { frame } = this.cursor = this.graph.neighbour(cursor ?? zoom, key);
            app.adjust({ frame: app.functionOrNone(frame) });
        } else if (key === "Enter" && cursor) this.zoomTo(cursor);
        else if (key === "Backspace") this.zoomTo(span.length ? zoom : zoom.parent ?? zoom);
        else if (key === "Escape" && (zoom.parent || span.length)) this.zoomTo(app.root);
        else if (key === "b") invert(app, !inverted);
        else if (key === "n") this.findNext();
        else if (key === "o") this.order(!byName);
        else return false;
        return true;
    }
}

/** @type {View} */
export const flameView = {
    id: "flame",
    title: "Flame graph",
    keys: [
        ["← ↑ ↓ →", "move between frames"],
        ["Enter", "zoom to the frame"],
        ["Backspace", "zoom out by one caller"],
        ["n", "go to the next match"],
        ["b", "top-down or bottom-up"],
        ["o", "largest first, or by name"],
    ],
    create: (element, app) => new FlameScreen(element, app),
};
