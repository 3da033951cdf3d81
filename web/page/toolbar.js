// The controls that bear on every view: the metric, the toggles, what is selected, and the search.
import { formatValue } from "../common/numbers.js";
import { counted, fill, make, refill, toggle } from "./dom.js";
import { KIND, ROLE } from "./profile.js";

/** @import { App } from "./app.js" */
/** @import { Profile } from "./profile.js" */

/**
 * @typedef {object} Toggle
 * @property {"kernel" | "inlined" | "native" | "byThread" | "idle" | "recursion"} field
 * @property {string} key
 * @property {string} label
 * @property {string} help
 * @property {(profile: Profile) => boolean} suits
 */

/** @type {Toggle[]} */
const TOGGLES = [
    { field: "kernel", key: "k", label: "Kernel", help: "kernel frames; if hidden, their cost stays with their caller",
        suits: ({ frames }) => frames.kind.includes(KIND.kernel) },
    { field: "inlined", key: "i", label: "Inlined", help: "inlined calls as frames of their own",
        suits: ({ stacks }) => stacks.inlined.includes(1) },
    { field: "native", key: "x", label: "Native", help: "an interpreter's own frames between interpreted ones",
        suits: ({ stacks: { role } }) => role.includes(ROLE.interpreter) && role.includes(ROLE.interpreted) },
    { field: "recursion", key: "r", label: "Recursion", help: "each call of a function to itself, or one for all",
        suits: ({ stacks: { caller, frame } }) => frame.some((own, row) => row && own === frame[caller[row]]) },
    { field: "byThread", key: "t", label: "Threads", help: "split by the name of the thread",
        suits: ({ threads }) => threads.threadFrame.some(Boolean) },
    { field: "idle", key: "z", label: "Idle threads", help: "threads that never ran",
        suits: ({ threads }) => threads.idle.includes(1) },
];

/** @type {Record<string, string>} */
const METRIC_HELP = {
    wall: "Time on the CPU and waiting, summed over threads",
    cpu: "Time on the CPU",
    wait: "Time off the CPU",
    blame: "Time that others waited for a lock, charged to the code that held it",
    alloc: "Bytes allocated",
    allocations: "Calls to the allocator",
    live: "Bytes not freed at the end of the range",
    peak: "Bytes held when their sum was highest in the range",
};

const MAX_METRIC_BUTTONS = 8;

export class Toolbar {
    /** @param {App} app */
    constructor(app) {
        this.app = app;
        this.toggles = TOGGLES.filter(({ suits }) => suits(app.profile) && !app.profile.about.comparison);
        const names = app.profile.about.metrics.map(({ name }) => name);
        this.metrics = [...new Set([...Object.keys(METRIC_HELP).filter((name) => names.includes(name)), ...names])];
        this.controls = make("div", "controls");
        this.found = make("output", "found");
        this.search = make("input", {
            type: "search", placeholder: "Search by regular expression  ( / )", ariaLabel: "Search", spellcheck: false,
            onfocus: () => app.prepareSearch(),
            oninput: () => app[app.state.search ? "adjust" : "set"]({ search: this.search.value }),
        });
        this.element = make("div", "toolbar", this.controls, make("div", "search", this.found, this.search));
    }

    /** @returns {[string, string][]} */
    get keys() {
        return [["/", "search; a capital makes it mind case"], ["m", "next metric"],
            ...this.toggles.map(({ key, help }) => /** @type {[string, string]} */ ([key, help]))];
    }

    update() {
        const { app } = this, { state, matches } = app;
        refill(this.controls, !app.profile.about.comparison && !app.tab.select && this.metricSwitch(),
            make("div", "toggles", ...this.toggles.map(({ field, key, label, help }) => (
                toggle(label, state[field], () => this.press(key), `${help} (${key})`)))),
            ...this.chips());
        if (this.search.value !== state.search) this.search.value = state.search;
        const cost = matches && !app.profile.about.comparison
            ? `${app.share(matches.total)} (${app.amount(matches.total)}) in ` : "";
        fill(this.found, matches && (matches.count ? cost + counted(matches.count, "function") : "No match"));
    }

    metricSwitch() {
        const { app, metrics: names } = this;
        const choose = (/** @type {string} */ metric) => app.set({ metric, span: [] });
        if (names.length <= MAX_METRIC_BUTTONS) {
            return names.length > 1 && make("div", { className: "switch", role: "group", ariaLabel: "Metric" },
                ...names.map((name) => toggle(name, name === app.state.metric, () => choose(name), METRIC_HELP[name])));
        }
        const list = make("select", { ariaLabel: "Metric", onchange: () => choose(list.value) });
        for (const name of names) list.add(new Option(name, name, false, name === app.state.metric));
        return list;
    }

    /** What narrows the samples, each with a way to undo it. */
    chips() {
        const { app } = this, { from, until, threads } = app.state, { about, frames } = app.profile;
        const chip = (/** @type {string} */ label, /** @type {Parameters<App["set"]>[0]} */ undo) => (
            make("button", { className: "chip", title: "Show all again", onclick: () => app.set(undo) }, `${label} ✕`));
        const times = [from, Math.min(until, about.untilNs)].map((time) => formatValue(time, "nanoseconds"));
        const onlyThread = threads.length === 1 && app.profile.threads.threadFrame[threads[0]];
        return [
            (from > 0 || until < Infinity) && chip(times.join(" to "), { from: 0, until: Infinity }),
            threads.length > 0 &&
                chip(onlyThread ? frames.name[onlyThread] : counted(threads.length, "thread"), { threads: [] }),
        ];
    }

    /** @param {string} key */
    press(key) {
        const { app, metrics } = this;
        const field = this.toggles.find((known) => known.key === key)?.field;
        if (field) app.set({ [field]: !app.state[field], span: [] });
        else if (key === "/") this.search.select();
        else if (key === "m" && metrics.length && !app.tab.select) {
            app.set({ metric: metrics[(metrics.indexOf(app.state.metric) + 1) % metrics.length], span: [] });
        } else return false;
        return true;
    }
}
