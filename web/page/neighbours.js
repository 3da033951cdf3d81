// One function between its callers and its callees, as two flame graphs or two outlines.
import { calleesOf, callersOf } from "./branches.js";
import { fill, make, refill, toggle } from "./dom.js";
import { FlameGraph } from "./flame_graph.js";
import { Outline } from "./outline.js";
import { costOf, frameName } from "./parts.js";

/** @import { App } from "./app.js" */
/** @import { Branch } from "./branches.js" */

class Side {
    /**
     * @param {App} app
     * @param {"Callers" | "Callees"} label
     */
    constructor(app, label) {
        this.app = app;
        this.label = label;
        const choose = (/** @type {Branch} */ { frame }) => {
            if (app.profile.isFunction(frame)) app.set({ frame });
        };
        this.graph = new FlameGraph(app, { label, onPick: choose, rootAtBottom: label === "Callers" });
        this.outline = new Outline(app, { label, onChoose: () => app.adjust({}), onOpen: choose });
        this.element = make("div", "side", make("h2", {}, label), this.graph.element, this.outline.element);
    }

    /** @param {number} frame */
    rootOf(frame) {
        const { app, label } = this, { tree } = app;
        return app.remember(label, [tree, frame], () => (label === "Callers" ? callersOf : calleesOf)(tree, frame));
    }

    /** @param {number} frame */
    show(frame) {
        const { listed } = this.app.state, root = this.rootOf(frame);
        this.graph.element.hidden = listed;
        this.outline.element.hidden = !listed;
        if (listed) this.outline.show(root, null);
        else this.graph.show({ zoom: root });
    }
}

export class Neighbours {
    /** @param {App} app */
    constructor(app) {
        this.app = app;
        this.callers = new Side(app, "Callers");
        this.callees = new Side(app, "Callees");
        this.title = make("div", "title");
        this.facts = make("div", "facts");
        this.element = make("aside", { className: "neighbours", ariaLabel: "Callers and callees" },
            make("header", {}, this.title, this.facts), this.callers.element, this.callees.element);
    }

    /** @param {number} frame */
    show(frame) {
        const { app } = this, { listed } = app.state, { self, total } = app.tree.functions;
        refill(this.title, frameName(app, frame), make("div", "switch",
            toggle("Graph", !listed, () => app.set({ listed: false }), "l"),
            toggle("List", listed, () => app.set({ listed: true }), "l")));
        fill(this.facts, costOf(app, "total", total[frame]), costOf(app, "self", self[frame]),
            app.profile.frames.severalFunctions[frame] > 0 && make("span", "faint", "several functions of this name"),
            make("span", "binary", app.profile.binaryOf(frame)));
        this.callers.show(frame);
        this.callees.show(frame);
    }
}
