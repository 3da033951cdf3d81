// The chart over time, on which ranges are chosen by pointer or by keys.
import { fill, make } from "../page/dom.js";
import { hideTooltip, showTooltip } from "../page/tooltip.js";
import { baselineOf, getChartData } from "./chart_data.js";
import { Frame, paintChart } from "./chart_paint.js";
import { shape } from "./drawing.js";
import { Loader } from "./loader.js";
import { withLabel } from "./matchers.js";
import { formatRange, formatTime } from "./times.js";
import { formatRate, rateName } from "./units.js";

/** @import { ChartData } from "./chart_data.js" */
/** @import { Plan } from "./choice.js" */
/** @import { Page } from "./page.js" */
/** @import { Range } from "./times.js" */

const LEAST_DRAG_PIXELS = 4;
const LEAST_LABELLED_BAND = 36;
const PAGE_STEPS = 10;

/**
 * @param {ChartData["layers"][0]} layer
 * @param {number} index
 */
function keyOf({ name }, index) {
    return name === null ? [make("span", "swatch others"), "others"]
        : [make("span", `swatch hue${index}`), name || "none"];
}

export class Chart {
    /** @param {Page} page */
    constructor(page) {
        this.page = page;
        this.picture = shape("g", {});
        this.marks = shape("g", {});
        this.plot = make("div", {
            className: "plot", tabIndex: 0, role: "application", ariaLabel: "Chart over time",
            onpointerdown: (event) => this.onPointerDown(event),
            onpointermove: (event) => this.onPointerMove(event),
            onpointerup: (event) => this.onPointerUp(event),
            onpointercancel: () => this.leave(),
            onpointerleave: () => this.anchor < 0 && this.leave(),
            onblur: () => this.leave(),
            onkeydown: (event) => this.onKey(event),
        }, shape("svg", {}, this.picture, this.marks));
        this.key = make("div", "key");
        this.loader = new Loader(make("div", "figure", this.key, this.plot), "The chart");
        this.element = make("section", { className: "chart", ariaLabel: "Chart" }, this.loader.content,
            this.loader.notice);
        /** @type {Plan | null} */
        this.plan = null;
        /** @type {Frame | null} */
        this.frame = null;
        /** The steps where the pointer or the keys are, and where a range was begun; or -1. */
        this.cursor = this.anchor = -1;
        this.pressedX = 0;
        new ResizeObserver(() => this.frame && this.draw(this.frame.data)).observe(this.plot);
    }

    /** @param {Plan} plan */
    update(plan) {
        this.plan = plan;
        const hadFocus = document.activeElement === this.plot;
        const inputs = [plan.now, plan.charted, plan.choice.by, baselineOf(plan)];
        this.loader.load(inputs, (signal) => getChartData(plan, signal), (data) => {
            if (!data) return this.page.describeEmptiness(plan.charted);
            this.cursor = this.anchor = -1;
            this.drawKey(data);
            this.draw(data);
            if (hadFocus && document.activeElement === document.body) this.plot.focus();
            return undefined;
        });
        this.drawMarks();
    }

    /** @param {ChartData} data */
    drawKey({ question, layers, by, baseline }) {
        const entries = layers.map((layer, i) => layer.name === null ? make("span", {}, ...keyOf(layer, i))
            : make("button", { title: `Show only ${by}: ${layer.name || "none"}`,
                onclick: () => this.page.set({ selector: withLabel(question.selector, by, layer.name) }) },
            ...keyOf(layer, i)));
        fill(this.key, make("b", {}, rateName(question.type)), ...by ? entries : [],
            baseline && make("span", {}, make("span", "stroke"), "base"));
    }

    /** @param {ChartData} data */
    draw(data) {
        if (!this.plot.clientWidth) return;
        this.frame = new Frame(data, this.plot.clientWidth, this.plot.clientHeight);
        fill(this.picture, ...paintChart(this.frame));
        this.drawMarks();
    }

    /** @returns {Range | null} */
    get dragged() {
        const { frame, anchor, cursor } = this;
        return frame && anchor >= 0
            ? [frame.startOf(Math.min(anchor, cursor)), frame.startOf(Math.max(anchor, cursor) + 1)] : null;
    }

    drawMarks() {
        const { frame, plan, dragged, cursor } = this;
        if (!frame || !plan) return;
        const band = (/** @type {string} */ kind, /** @type {Range | null | false} */ range, label = "") => {
            const width = range ? frame.x(range[1]) - frame.x(range[0]) : 0;
            return range && width > 0 ? [frame.band(kind, ...range), ...width < LEAST_LABELLED_BAND ? []
                : [shape("text", { class: kind, x: frame.x(range[0]) + 4, y: frame.top + 12 }, label)]] : [];
        };
        const { base, part, shift, choice: { against } } = plan;
        const hasTwo = against === "range" || Boolean(shift && part);
        fill(this.marks, ...band("base", hasTwo && base && base.range, "Base"),
            ...band("part", part, hasTwo ? "New" : ""), ...band("dragged", dragged),
            ...band("cursor", cursor >= 0 && [frame.startOf(cursor), frame.startOf(cursor + 1)]));
    }

    /** @param {{clientX: number, clientY: number}} place */
    describe(place) {
        const { frame, cursor, dragged } = this;
        if (!frame) return;
        this.drawMarks();
        if (dragged) return showTooltip(place, formatRange(dragged), "", []);
        const { question: { type }, layers, whole, by, baseline } = frame.data;
        const figure = (/** @type {number[]} */ rates) => (
            Number.isNaN(rates[cursor]) ? "no data" : formatRate(type, rates[cursor]));
        const parts = layers.map((layer, i) => [make("span", {}, ...keyOf(layer, i)), figure(layer.rates)]);
        const title = formatRange([frame.startOf(cursor), frame.startOf(cursor + 1)]);
        this.plot.ariaDescription = `${formatTime(frame.startOf(cursor))}: ${figure(whole)}`;
        const isAtGap = !Number.isNaN(whole[cursor]) && [whole[cursor - 1], whole[cursor + 1]].some(Number.isNaN);
        const remark = frame.isArriving(cursor) ? "Profiles are still arriving."
            : isAtGap ? "Beside a gap: a part of it may have no data." : "";
        return showTooltip(place, title, remark,
            [[rateName(type), figure(whole)], ...by && layers.length > 1 ? parts : [],
                ...baseline ? [["base", figure(baseline)]] : []]);
    }

    leave() {
        this.cursor = this.anchor = -1;
        this.drawMarks();
        hideTooltip();
    }

    /** @param {PointerEvent} event */
    stepAt({ clientX }) {
        return this.frame?.stepAt(clientX - this.plot.getBoundingClientRect().left) ?? -1;
    }

    /** @param {PointerEvent} event */
    onPointerDown(event) {
        if (event.button) return;
        this.plot.setPointerCapture(event.pointerId);
        this.cursor = this.anchor = this.stepAt(event);
        this.pressedX = event.clientX;
    }

    /** @param {PointerEvent} event */
    onPointerMove(event) {
        this.cursor = this.stepAt(event);
        this.describe(event);
    }

    /** @param {PointerEvent} event */
    onPointerUp(event) {
        const { dragged } = this;
        if (!dragged) return;
        this.leave();
        // So that the arrow keys go on to the views.
        this.plot.blur();
        if (Math.abs(event.clientX - this.pressedX) >= LEAST_DRAG_PIXELS) this.page.choosePart(dragged, event.shiftKey);
        else if (this.plan?.choice.against !== "range") this.page.set({ part: "" });
    }

    /** @param {KeyboardEvent} event */
    onKey(event) {
        const { frame } = this, { key, shiftKey } = event;
        if (!frame || event.ctrlKey || event.metaKey || event.altKey) return;
        const last = frame.data.whole.length - 1, at = this.cursor < 0 ? last : this.cursor;
        const target = new Map([["ArrowLeft", at - 1], ["ArrowRight", at + 1], ["PageUp", at - PAGE_STEPS],
            ["PageDown", at + PAGE_STEPS], ["Home", 0], ["End", last]]).get(key);
        if (target !== undefined) {
            this.anchor = !shiftKey ? -1 : this.anchor < 0 ? at : this.anchor;
            this.cursor = Math.min(last, Math.max(0, target));
            const { left, bottom } = this.plot.getBoundingClientRect();
            this.describe({ clientX: left + frame.x(frame.startOf(this.cursor)), clientY: bottom - 20 });
        } else if (key === "Enter") {
            const range = this.dragged ?? [frame.startOf(at), frame.startOf(at + 1)];
            this.anchor = -1;
            this.page.choosePart(range, false);
        } else if (key === "Escape") this.plot.blur();
        else return;
        event.preventDefault();
        event.stopPropagation();
    }
}
