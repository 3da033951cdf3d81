// The differential flame graph: both sides in one tree, coloured by what changed.
import { describeChange, formatRelative } from "../common/changes.js";
import { paintOf } from "./colours.js";
import { comparisonOf } from "./comparison.js";
import { fill, make, toggle } from "./dom.js";
import { FlameScreen, flameView } from "./flame_view.js";
import { frameName } from "./parts.js";

/** @import { App, View } from "./app.js" */
/** @import { Branch } from "./branches.js" */

const WIDTHS = [
    ["both", "Both", "Widths are the mean of the two sides, so that what is gone still shows (m)"],
    ["base", "Base", "Widths are those of the base (m)"],
    ["new", "New", "Widths are the new ones (m)"],
];

class ChangesFlameScreen extends FlameScreen {
    /**
     * @param {HTMLElement} element
     * @param {App} app
     */
    constructor(element, app) {
        super(element, app);
        const { calls, looks, cost } = this.comparison = comparisonOf(app);
        this.graph.options.paint = ({ nodes: [node] }) => paintOf(looks[calls.look[node]], calls.shade[node]);
        this.graph.options.describe = ({ nodes: [node] }) => {
            const { base, next, baseSelf, nextSelf, low, high, significant } = calls;
            return describeChange([base[node], next[node], baseSelf[node], nextSelf[node], low[node], high[node]],
                Boolean(significant[node]), cost);
        };
    }

    /** @override */
    firstControl() {
        const { app } = this;
        const buttons = WIDTHS.map(([metric, label, help]) => (
            toggle(label, app.state.metric === metric, () => app.set({ metric, span: [] }), help)));
        return make("div", { className: "switch", role: "group", ariaLabel: "Widths" }, ...buttons);
    }

    /** @override */
    legend() {
        return this.comparison.legend();
    }

    /**
     * @override
     * @param {Branch} branch
     */
    describe({ frame, nodes: [node] }) {
        const { calls, looks, cost, growth, words } = this.comparison;
        const base = calls.base[node], next = calls.next[node];
        const interval = `${growth(calls.low[node])} to ${growth(calls.high[node])}`;
        fill(this.status, frameName(this.app, frame, looks[calls.look[node]]),
            make("span", "cost", `total ${cost(base)} to ${cost(next)}: `, make("b", {}, growth(next - base)),
                ` (${formatRelative(base, next)})`),
            make("span", "faint", words.judged
                ? `${calls.significant[node] ? "beyond" : "within"} noise (interval ${interval})`
                : "dwell cannot judge significance"));
    }

    /**
     * @override
     * @param {string} key
     */
    press(key) {
        return key === "b" || super.press(key);
    }
}

/** @type {View} */
export const changesFlameView = {
    ...flameView,
    keys: flameView.keys?.filter(([key]) => key !== "b"),
    create: (element, app) => new ChangesFlameScreen(element, app),
};
