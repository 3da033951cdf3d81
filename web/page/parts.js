// Small pieces that several views show alike.
import { swatch } from "./colours.js";
import { make, toggle } from "./dom.js";

/** @import { App } from "./app.js" */

/** @type {Record<string, string>} */
const LOOK_LABELS = {
    user: "user code",
    interpreted: "interpreted or JIT",
    unnamed: "no symbol",
    "waiting-kernel": "waiting in the kernel",
    cpu: "cpu (runnable)",
};

/** @param {string} look */
export function labelOf(look) {
    return LOOK_LABELS[look] ?? look;
}

/**
 * The key to some colours.
 * @param {App} app
 * @param {Set<string>} looks
 */
export function legend({ profile }, looks) {
    const shown = profile.about.looks.filter((look) => looks.has(look) && look !== "root" && look !== "process");
    return make("div", "legend", ...shown.map((look) => make("span", {}, swatch(look), labelOf(look))));
}

/**
 * A frame's name after the swatch of its kind.
 * @param {App} app
 * @param {number} frame
 */
export function frameName({ profile, matches }, frame, look = profile.lookOf(frame)) {
    const name = profile.frames.name[frame], className = matches?.frames[frame] ? "name match" : "name";
    return make("span", { className, title: name.slice(0, 1000) }, swatch(look), name);
}

/**
 * "total 1.20 s 12.0%"
 * @param {App} app
 * @param {string} label
 * @param {number} weight
 */
export function costOf(app, label, weight) {
    return make("span", "cost", `${label} `, make("b", {}, app.amount(weight)), ` ${app.share(weight)}`);
}

/**
 * The file that holds a frame, without its folder.
 * @param {App} app
 * @param {number} frame
 */
export function binaryName({ profile }, frame) {
    const path = profile.binaryOf(frame);
    return make("span", { className: "binary", title: path }, path.slice(path.lastIndexOf("/") + 1));
}

/**
 * @param {App} app
 * @param {boolean} inverted
 */
export function invert(app, inverted) {
    app.set({ inverted, zoom: [], span: [] });
}

/** @param {App} app */
export function directionSwitch(app) {
    const { inverted } = app.state;
    return make("div", "switch",
        toggle("Top-down", !inverted, () => invert(app, false), "Callers above what they call (b)"),
        toggle("Bottom-up", inverted, () => invert(app, true), "Where the cost is, then who called it (b)"));
}

/**
 * Why there is nothing to show; null if there is something.
 * @param {App} app
 */
export function emptiness({ profile, selection, state, tree }) {
    if (tree.size[0]) return null;
    if (selection.rows.length) return "The samples weigh nothing.";
    if (selection.unselectedTotal) return "The selection leaves no samples.";
    return profile.samples.time.length ? `There are no samples of ${state.metric}.` : "There are no samples.";
}

/**
 * The 95% interval of sampling, as src/render/heap_words.c has it; blank if that is next to nothing.
 * @param {number} value
 * @param {number} standardError
 */
export function margin(value, standardError) {
    const percent = 196 * standardError / value;
    return make("span", { className: "margin", title: "Sampling error, 19 times in 20" },
        percent >= 0.05 && `±${percent.toFixed(percent < 10 ? 1 : 0)}%`);
}
