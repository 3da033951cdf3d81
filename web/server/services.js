// The services, by their cost in the chart's range. The selector's other labels narrow them too.
import { formatPercent } from "../common/numbers.js";
import { fill, make } from "../page/dom.js";
import { getTotals } from "./api.js";
import { getEvenTotals } from "./chart_data.js";
import { addressOf } from "./choice.js";
import { outline, peakOf, shape } from "./drawing.js";
import { Loader } from "./loader.js";
import { SERVICE, valueIn, withLabel } from "./matchers.js";
import { roundStep } from "./times.js";
import { formatTotal } from "./units.js";

/** @import { Group, Question } from "./api.js" */
/** @import { Plan } from "./choice.js" */
/** @import { Page } from "./page.js" */

const MAX_SERVICES = 500;
const LEAST_FOR_SEARCH = 8;
const TREND = { steps: 60, width: 60, height: 14 };

/** @param {number[]} totals */
function trend(totals) {
    const { width, height } = TREND, peak = peakOf(totals) || 1;
    const d = outline(totals, (step) => step * width / totals.length,
        (total) => (height - 1) * (1 - total / peak), height);
    return shape("svg", { width, height, "aria-hidden": "true" }, shape("path", { d }));
}

/**
 * @param {Question} question
 * @param {AbortSignal} signal
 */
async function getServices(question, signal) {
    const [from, until] = question.range;
    const usualStep = roundStep((until - from) / TREND.steps);
    const { step, all } = await getEvenTotals(question, signal, usualStep).catch((error) => {
        // Its column would be of another selector than the one that was typed.
        throw error.message.includes("of the selector") ? new Error("the selector is not valid") : error;
    });
    return { all, groups: all ? await getTotals(question, { step, by: SERVICE, limit: MAX_SERVICES }, signal) : [] };
}

export class Services {
    /** @param {Page} page */
    constructor(page) {
        this.page = page;
        this.list = make("div", { className: "list", onkeydown: (event) => this.onKey(event) });
        this.search = make("input", { type: "search", placeholder: "Find a service", ariaLabel: "Find a service",
            spellcheck: false, oninput: () => this.mark(), onkeydown: (event) => this.onKey(event) });
        this.costName = make("span", "faint");
        this.loader = new Loader(make("div", "figure",
            make("div", "key", make("b", {}, "Services"), this.search, this.costName), this.list), "The services");
        this.element = make("section", { className: "services", ariaLabel: "Services" }, this.loader.content,
            this.loader.notice);
        /** @type {{name: string | null, link: HTMLAnchorElement}[]} */
        this.rows = [];
    }

    /** @param {Plan} plan */
    update({ charted, now }) {
        const question = { ...charted, selector: withLabel(charted.selector, SERVICE, null) };
        this.loader.load([now, question], (signal) => getServices(question, signal), ({ all, groups }) => (
            all ? this.draw(question, all, groups) : ["No service has data."]));
        this.mark();
    }

    /**
     * @param {Question} question
     * @param {Group} all
     * @param {Group[]} groups
     */
    draw({ type }, all, groups) {
        const steps = type.isLevel ? all.totals.filter(Number.isFinite).length : 1;
        const costOf = (/** @type {number[]} */ totals) => totals.reduce((sum, total) => sum + (total || 0), 0) / steps;
        const whole = costOf(all.totals);
        this.rows = [{ ...all, name: null }, ...groups].map(({ name, totals }) => {
            const label = name === null ? "All services" : name || "none", cost = costOf(totals);
            const onclick = (/** @type {MouseEvent} */ event) => {
                if (event.ctrlKey || event.metaKey || event.shiftKey) return;
                event.preventDefault();
                if (event.detail) /** @type {HTMLElement} */ (event.currentTarget).blur();
                this.page.set(this.changesFor(name));
            };
            const link = make("a", { className: "row", onclick },
                make("span", { className: "hint", title: label }, label), trend(totals),
                make("span", "amount", formatTotal(type, cost)),
                make("span", "share faint", name !== null && formatPercent(cost, whole)));
            return { name, link };
        });
        fill(this.costName, `${type.metric}, ${type.isLevel ? "rough mean" : "total"}`);
        fill(this.list, ...this.rows.map(({ link }) => link),
            groups.length === MAX_SERVICES && make("p", "faint", `These are the largest ${MAX_SERVICES}.`));
        this.search.hidden = groups.length < LEAST_FOR_SEARCH && !this.search.value;
        this.mark();
        const chosen = this.rows.find(({ link }) => link.ariaCurrent)?.link;
        this.list.scrollTop = (chosen?.offsetTop ?? 0) - this.list.clientHeight / 2;
    }

    /**
     * A base that is of the same service stays so.
     * @param {string | null} name
     */
    changesFor(name) {
        const { selector, baseSelector } = this.page.choice;
        const follows = baseSelector && valueIn(baseSelector, SERVICE) === valueIn(selector, SERVICE);
        return { selector: withLabel(selector, SERVICE, name),
            baseSelector: follows ? withLabel(baseSelector, SERVICE, name) : baseSelector };
    }

    mark() {
        const { choice } = this.page, chosen = valueIn(choice.selector, SERVICE);
        const sought = this.search.value.toLowerCase();
        for (const { name, link } of this.rows) {
            Object.assign(link, { href: addressOf({ ...choice, ...this.changesFor(name) }),
                ariaCurrent: name === chosen ? "true" : null, tabIndex: name === chosen || name === null ? 0 : -1,
                hidden: !(name ?? "").toLowerCase().includes(sought) });
        }
    }

    focus() {
        (this.rows.find(({ link }) => link.ariaCurrent && !link.hidden)?.link ?? this.search).focus();
    }

    /** @param {KeyboardEvent} event */
    onKey(event) {
        const links = this.rows.map(({ link }) => link).filter(({ hidden }) => !hidden);
        const at = links.findIndex((link) => link === event.target);
        if (event.key === "ArrowDown") links[at + 1]?.focus();
        else if (event.key === "ArrowUp") (links[at - 1] ?? this.search).focus();
        else if (event.key === "Enter" && at < 0) links[0]?.click();
        else if (event.key === "Escape") /** @type {HTMLElement} */ (event.target).blur();
        else return;
        event.preventDefault();
        event.stopPropagation();
    }
}
