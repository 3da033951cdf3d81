// The whole page: it keeps the choice, and has each part follow it.
import { followTheme } from "../page/colours.js";
import { fill, make } from "../page/dom.js";
import { hideTooltip } from "../page/tooltip.js";
import { getCatalog } from "./api.js";
import { Chart } from "./chart.js";
import { addressOf, planOf, readChoice } from "./choice.js";
import { CompareBar } from "./compare_bar.js";
import { Loader } from "./loader.js";
import { SERVICE, valueIn } from "./matchers.js";
import { QueryBar } from "./query_bar.js";
import { Result } from "./result.js";
import { Services } from "./services.js";
import { showKeys, welcome } from "./sheets.js";
import { HOUR, formatTime, stepFor } from "./times.js";

/** @import { Catalog, Question } from "./api.js" */
/** @import { Choice, Plan } from "./choice.js" */
/** @import { Range } from "./times.js" */

const EMPTY_POLL_MS = 2000;

/** @type {[string, string][]} */
const KEYS = [["f", "type a selector"], ["v", "go to the services, then ↑ ↓ and Enter"], ["m", "next metric"],
    ["[ ]", "earlier, later"], ["- +", "zoom out, or in to the chosen range"], ["x", "the whole range again"],
    ["u", "update"], ["h", "hide the services and the chart"], ["d", "light or dark"]];

/** @type {[string, string][]} */
const CHART_KEYS = [["g", "go to the chart"], ["← →", "move; also PageUp, PageDown, Home and End"],
    ["Shift ← →", "mark a range"], ["Enter", "choose it"]];

const HELP = [{ title: "Everywhere", keys: KEYS }, { title: "Chart", keys: CHART_KEYS }];

export class Page {
    constructor() {
        this.choice = readChoice();
        /** @type {Catalog | null} */
        this.catalog = null;
        /** @type {Plan | null} */
        this.plan = null;
        /** Whether the next drag is for the base, where two ranges are compared. */
        this.dragsBase = true;
        this.queryBar = new QueryBar(this);
        this.services = new Services(this);
        this.chart = new Chart(this);
        this.compareBar = new CompareBar(this);
        this.result = new Result(this);
        this.switchTheme = followTheme(() => this.result.stage.shell?.update());
        this.above = make("div", "overview", this.services.element,
            make("div", "beside", this.chart.element, this.compareBar.element));
        this.loader = new Loader(make("div", "parts-of-page", this.above, this.result.element), "The page");
        this.queryBar.element.hidden = true;
        const button = (/** @type {string} */ sign, /** @type {string} */ ariaLabel, /** @type {string} */ key) => (
            make("button", { ariaLabel, title: `${ariaLabel} (${key})`, onclick: () => this.press(key) }, sign));
        fill(document.body,
            make("header", {}, make("h1", {}, make("a", { href: "./" }, "dwell")), this.queryBar.element,
                button("⇕", "Hide or show the chart", "h"), button("◐", "Theme", "d"), button("?", "Keys", "?")),
            this.loader.content, this.loader.notice);
        addEventListener("popstate", () => {
            this.choice = readChoice();
            this.update();
        });
        addEventListener("keydown", (event) => this.onKey(event));
    }

    /** Asks the server for its time and its types, and then for all else. */
    refresh() {
        this.catalog = null;
        this.loader.say();
        return this.loader.load([], getCatalog, (catalog) => {
            if (!catalog.types.length) {
                this.awaitData();
                return [welcome()];
            }
            this.catalog = catalog;
            for (const { loader } of [this.services, this.chart, this.result]) loader.say();
            return this.update();
        });
    }

    async awaitData() {
        const { signal } = this.loader.controller;
        await new Promise((resolve) => setTimeout(resolve, EMPTY_POLL_MS));
        const catalog = await getCatalog(signal).catch(() => null);
        if (signal.aborted) return;
        if (catalog?.types.length) this.refresh();
        else this.awaitData();
    }

    /**
     * Changes the choice as a step that Back undoes.
     * @param {Partial<Choice>} changes
     * @param {boolean} readsClock
     */
    set(changes, readsClock = false) {
        this.result.stage.app?.settleAddress();
        const before = addressOf(this.choice), { against } = this.choice;
        this.choice = { ...this.choice, ...changes };
        if (against !== this.choice.against) this.dragsBase = true;
        if (addressOf(this.choice) !== before) history.pushState(null, "", addressOf(this.choice) + location.hash);
        return readsClock ? this.refresh() : this.update();
    }

    update() {
        const { choice, catalog } = this;
        if (!catalog) return;
        hideTooltip();
        document.title = `${valueIn(choice.selector, SERVICE) ?? "All services"} – dwell`;
        try {
            this.plan = planOf(choice, catalog);
            this.loader.tell("status");
            this.loader.content.hidden = false;
        } catch (error) {
            this.plan = null;
            this.loader.tell("alert", `Nothing can be shown: ${/** @type {Error} */ (error).message}`);
        }
        const { plan } = this;
        this.queryBar.element.hidden = false;
        this.queryBar.update(choice, catalog, plan);
        if (!plan) return;
        if (!plan.base || !plan.part) this.dragsBase = !plan.base;
        for (const part of [this.services, this.chart, this.compareBar, this.result]) part.update(plan);
    }

    /** @param {boolean} atBase */
    aimDrag(atBase) {
        this.dragsBase = atBase;
        if (this.plan) this.compareBar.update(this.plan);
    }

    /**
     * @param {Range} range
     * @param {boolean} asBase
     */
    choosePart(range, asBase) {
        const text = range.join("-");
        if (asBase) this.set({ against: "range", basePart: text });
        else if (this.choice.against === "range" && this.dragsBase) {
            this.dragsBase = false;
            this.set({ basePart: text });
        } else this.set({ part: text });
    }

    /** @param {Question} question */
    describeEmptiness({ range: [from, until] }) {
        const newest = this.catalog?.newest ?? 0, end = (Math.floor(newest / HOUR) + 1) * HOUR;
        if (newest >= from && newest < until) return ["No profile of this metric matches the selector in this range."];
        const show = () => this.set({ from: String(end - 2 * HOUR), until: String(end), part: "", basePart: "" });
        return [`Nothing matches in this range. The server's newest profile is of ${formatTime(newest)}.`,
            make("button", { onclick: show }, "Go there")];
    }

    /**
     * Gives the chart another range, on whole steps, that does not reach far into the future.
     * @param {number} from
     * @param {number} length
     */
    moveTo(from, length) {
        const step = stepFor([0, length]), latest = Math.ceil(((this.plan?.now ?? 0) + 1 - length) / step) * step;
        const start = Math.max(1e8, Math.min(Math.round(from / step) * step, latest));
        this.set({ from: String(start), until: String(Math.min(start + length, 1e10 - 1)) });
    }

    /** @param {KeyboardEvent} event */
    onKey(event) {
        const isShortcut = event.metaKey || ((event.ctrlKey || event.altKey) && !event.getModifierState("AltGraph"));
        const isTyped = event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement;
        if (isShortcut || isTyped || document.querySelector("dialog[open]") || !this.press(event.key)) return;
        event.preventDefault();
        event.stopImmediatePropagation();
    }

    /** @param {string} key */
    press(key) {
        if (key === "d") this.switchTheme();
        else if (key === "u") this.refresh();
        else if (key === "f") this.queryBar.selector.element.select();
        else if (key === "v") this.services.focus();
        else if (key === "g") this.chart.plot.focus();
        else if (key === "h") this.above.hidden = !this.above.hidden;
        else if (key === "?") showKeys([...HELP, ...this.result.stage.keys]);
        else return Boolean(this.plan && this.catalog && this.changePlan(key, this.plan, this.catalog));
        return true;
    }

    /**
     * @param {string} key
     * @param {Plan} plan
     * @param {Catalog} catalog
     */
    changePlan(key, { charted: { range: [from, until], type }, part, base }, { types }) {
        const length = until - from;
        if (key === "[") this.moveTo(from - length / 2, length);
        else if (key === "]") this.moveTo(from + length / 2, length);
        else if (key === "-") this.moveTo(from - length / 2, 2 * length);
        else if (key === "x") this.set({ part: "" });
        else if (key === "+" && part) {
            const { against, part: text } = this.choice;
            this.set({ from: String(part[0]), until: String(part[1]), part: against === "range" ? text : "" });
        } else if (key === "m" && !base) this.set({ type: types[(types.indexOf(type) + 1) % types.length].id });
        else return false;
        return true;
    }
}
