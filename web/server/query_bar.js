// What is asked for: the metric, the labels and the time.
import { make } from "../page/dom.js";
import { LabelMenu, TextField, menu, offer } from "./fields.js";
import { completeSelector, valueIn, withLabel } from "./matchers.js";
import { formatTime, parseTime } from "./times.js";
import { typeNames } from "./units.js";

/** @import { Catalog } from "./api.js" */
/** @import { Plan } from "./choice.js" */
/** @import { Entry } from "./fields.js" */
/** @import { Page } from "./page.js" */

/** @type {Entry[]} */
const PRESETS = [["now-5m", "Last 5 minutes"], ["now-15m", "Last 15 minutes"], ["now-1h", "Last hour"],
    ["now-6h", "Last 6 hours"], ["now-24h", "Last 24 hours"], ["now-2d", "Last 2 days"], ["now-7d", "Last 7 days"],
    ["now-30d", "Last 30 days"]];

/**
 * A date goes into the address as Unix time, so that a link means the same in every zone.
 * @param {string} typed
 */
function momentOf(typed) {
    return typed.startsWith("now") ? typed : String(parseTime(typed, 0) || typed);
}

export class QueryBar {
    /** @param {Page} page */
    constructor(page) {
        const setRange = (/** @type {{from?: string, until?: string}} */ range) => (
            page.set({ ...range, part: "", basePart: "" }, true));
        this.metric = menu("Metric", (type) => page.set({ type }));
        this.selector = new TextField("Selector", "selector", (text) => page.set({ selector: completeSelector(text) }));
        this.label = new LabelMenu("Label to filter by", "Filter by…", (name) => {
            this.filtered = name;
            page.update();
        });
        /** The label whose values are offered. */
        this.filtered = "";
        this.value = new LabelMenu("Its value", "any", (value) => (
            page.set({ selector: withLabel(page.choice.selector, this.filtered, value || null) })));
        this.preset = menu("Range", (from) => from && setRange({ from, until: "now" }));
        const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
        this.from = new TextField("From", "moment", (text) => setRange({ from: momentOf(text) }));
        this.until = new TextField("Until", "moment", (text) => setRange({ until: momentOf(text) }));
        for (const { element } of [this.from, this.until]) element.title = `2030-01-31 14:00 (${zone}), now or now-6h`;
        const button = (/** @type {string} */ sign, /** @type {string} */ ariaLabel, /** @type {string} */ key) => (
            make("button", { ariaLabel, title: `${ariaLabel} (${key})`, onclick: () => page.press(key) }, sign));
        this.element = make("div", { className: "query", role: "search" },
            make("div", "group labels", this.metric, this.selector.element, this.label.element, this.value.element),
            make("div", "group", this.preset, this.from.element, this.until.element, make("div", "switch",
                button("‹", "Earlier", "["), button("−", "Zoom out", "-"), button("›", "Later", "]"),
                button("↻", "Update", "u"))));
    }

    /**
     * @param {Page["choice"]} choice
     * @param {Catalog} catalog
     * @param {Plan | null} plan null if the choice makes no sense
     */
    update({ type, selector, from, until }, { types }, plan) {
        offer(this.metric, typeNames(types), plan?.charted.type.id ?? (type || types[0].id));
        this.selector.update(selector);
        const preset = until === "now" && PRESETS.some(([start]) => start === from) ? from : "";
        offer(this.preset, preset ? PRESETS : [["", "Chosen times"], ...PRESETS], preset);
        const shown = (/** @type {string} */ text) => /^\d{9,10}$/.test(text) ? formatTime(Number(text)) : text;
        this.from.update(shown(from));
        this.until.update(shown(until));
        const { filtered } = this;
        this.value.element.hidden = !filtered;
        if (!plan) return;
        this.label.update(plan.charted, "", filtered, plan.now);
        const others = { ...plan.charted, selector: withLabel(selector, filtered, null) };
        if (filtered) this.value.update(others, filtered, valueIn(selector, filtered) ?? "", plan.now);
    }
}
