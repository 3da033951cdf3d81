// The findings of `dwell diff`, as src/render/viewer_diff.c packs them. The page works out no statistics of its own.
import { formatCost, formatGrowth } from "../common/changes.js";
import { swatch } from "./colours.js";
import { make } from "./dom.js";
import { columns } from "./profile.js";

/** @import { App } from "./app.js" */
/** @import { Profile } from "./profile.js" */

/**
 * @typedef {object} Words
 * @property {string} base
 * @property {string} next
 * @property {string} headline
 * @property {string} verdict
 * @property {string} method
 * @property {string} notes one a line
 * @property {boolean} failed
 * @property {boolean} judged whether noise is known; if not, the intervals are NaN
 * @property {boolean} shares
 */

const FIELDS = /** @type {const} */ (["look", "shade", "significant", "base", "next", "low", "high"]);

export class Comparison {
    /** @param {Profile} profile */
    constructor({ pack, about }) {
        this.words = /** @type {Words} */ (about.comparison);
        this.looks = about.looks;
        this.unit = about.metrics[0].unit;
        /** By the nodes of the app's shape. */
        this.calls = columns(pack, "calls", ...FIELDS, "baseSelf", "nextSelf");
        /** These three have the same rows. */
        this.functions = columns(pack, "functions", "frame", "moved");
        this.self = columns(pack, "self", ...FIELDS);
        this.total = columns(pack, "total", ...FIELDS);
        const whole = this.words.shares ? this.calls.base[0] : 0;
        this.cost = (/** @type {number} */ cost) => formatCost(cost, this.unit, whole);
        this.growth = (/** @type {number} */ growth) => formatGrowth(growth, this.cost);
    }

    /** @param {string} look */
    labelOf(look) {
        if (look === "same") return this.words.judged ? "within noise" : "equal";
        return { appeared: "new", vanished: "gone" }[look] ?? look;
    }

    legend() {
        return make("div", "legend", ...["appeared", "grew", "same", "shrank", "vanished"].map(
            (look) => make("span", {}, swatch(look, 1), this.labelOf(look))));
    }
}

/** @param {App} app */
export function comparisonOf(app) {
    return app.remember("comparison", [], () => new Comparison(app.profile));
}
