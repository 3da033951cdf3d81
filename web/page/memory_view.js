// Memory over time, the flame graph of what was held at one moment, and the leaks.
import { make, refill, toggle } from "./dom.js";
import { FlameScreen } from "./flame_view.js";
import { leakList } from "./leak_list.js";
import { drawMemory, formatSize } from "./memory_chart.js";
import { selectThreads } from "./selection.js";
import { formatMoment, roundStep } from "./time_axis.js";
import { followDrag, within } from "./time_span.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

/** @import { App, View } from "./app.js" */
/** @import { Heap } from "./heap.js" */

/** By key, the part of the span that the moment moves. @type {Record<string, number | undefined>} */
const STEPS = { ",": -0.01, ".": 0.01, "<": -0.1, ">": 0.1 };
/** @type {Record<string, string | undefined>} */
const SLIDER_KEYS = { ArrowLeft: ",", ArrowRight: ".", PageUp: "<", PageDown: ">" };

/** @param {App} app */
function heapOf({ profile }) {
    return /** @type {Heap} */ (profile.heap);
}

/**
 * What the chosen threads and range have.
 * @param {App} app
 */
function historyOf(app) {
    const { profile, state } = app, heap = heapOf(app), inputs = [state.threads.join(), state.idle];
    const curves = app.remember("memory curves", inputs, () => {
        const threads = selectThreads(profile, state);
        const held = threads.includes(0) ? heap.curve((block) => threads[heap.threadOf(block)]) : heap.whole;
        return { threads, heap: held, resident: heap.resident(threads) };
    });
    return app.remember("memory history", [curves, state.from, state.until], () => {
        const span = within(profile, state), peak = curves.heap.peak(span);
        // A process that exits leaves nothing to see at the very end.
        const last = Math.max(span.from, Math.min(span.until, curves.heap.times.at(-1) ?? Infinity) - 1);
        return { ...curves, span, peak, last };
    });
}

/** @param {App} app */
function momentOf(app) {
    const { span, peak } = historyOf(app), { moment } = app.state;
    return moment >= span.from && moment < span.until ? moment : peak.time;
}

class MomentFlameScreen extends FlameScreen {
    emptiness() {
        return this.app.selection.total ? null : "No recorded block was held at this moment.";
    }

    /** @param {number} frame */
    showNeighbours(frame) {
        const moment = momentOf(this.app);
        this.app.set({ view: "functions", frame, metric: "live", from: moment, until: moment + 1 });
    }
}

class MemoryScreen {
    /**
     * @param {HTMLElement} element
     * @param {App} app
     */
    constructor(element, app) {
        this.app = app;
        this.bar = make("div", "bar");
        this.canvas = make("canvas");
        this.range = make("div", { className: "range", hidden: true });
        this.chart = make("div", { className: "chart", role: "slider", tabIndex: 0, ariaLabel: "Moment" },
            this.canvas, this.range);
        this.leaks = make("aside", { className: "leaks", ariaLabel: "Leaks" });
        const flame = make("section", "flame-view");
        this.flame = new MomentFlameScreen(flame, app);
        element.append(this.bar, this.chart, make("div", "below", flame, this.leaks));

        this.chart.onpointerdown = (event) => this.onPress(event);
        // After a click, the arrows still go to the flame graph.
        this.chart.onmousedown = (event) => event.preventDefault();
        this.chart.onpointermove = (event) => this.onHover(event);
        this.chart.onpointerleave = hideTooltip;
    }

    /** The chosen row of the leaks, or else all that is growing. */
    get part() {
        const { app } = this, heap = heapOf(app), { threads } = historyOf(app), { leaks, sums } = heap.about;
        return app.remember("memory part", [threads, app.state.leak], () => {
            const chosen = leaks.find(({ id }) => id === app.state.leak);
            const [first, last] = chosen ? [chosen.id, chosen.id] : [1, sums.growing.rows], { leak } = heap.blocks;
            const curve = heap.curve((row) => leak[row] >= first && leak[row] <= last && threads[heap.threadOf(row)]);
            return { curve, label: chosen ? "chosen" : "growing" };
        });
    }

    /** @param {number} time */
    formatTime(time) {
        const { from, until } = historyOf(this.app).span;
        return formatMoment(time, (until - from) / 1000, until);
    }

    /**
     * @param {number} time
     * @returns {[colour: string, label: string, size: string][]}
     */
    readings(time) {
        const { heap, resident } = historyOf(this.app), { curve, label } = this.part;
        /** @type {[string, string, string][]} */
        const readings = [["heap", "heap", formatSize(heap.at(time))]];
        if (curve.times.length) readings.push(["growing", label, formatSize(curve.at(time))]);
        if (resident.at(time)) readings.push(["resident", "RSS", formatSize(resident.at(time))]);
        return readings;
    }

    update() {
        const { app, chart } = this, history = historyOf(app), { span, peak, last } = history, moment = momentOf(app);
        const when = this.formatTime(moment);
        refill(this.bar, make("h2", {}, `Held at ${when}`),
            make("div", "switch", toggle("Peak", moment === peak.time, () => this.press("p"), "p"),
                toggle("End", moment === last, () => this.press("End"), "End")),
            ...this.readings(moment).map(([colour, label, size]) => (
                make("span", "cost", make("span", `swatch ${colour}`), `${label} `, make("b", {}, size)))),
            make("span", "hint faint", "Click for a moment, or drag to zoom"));
        Object.assign(chart,
            { ariaValueMin: span.from, ariaValueMax: span.until, ariaValueNow: moment, ariaValueText: when });
        drawMemory(this.canvas, { ...history, part: this.part.curve, moment },
            { width: chart.clientWidth, height: chart.clientHeight });
        app.remember("leak list", [app.state.leak], () => (
            refill(this.leaks, ...leakList(heapOf(app).about, app.state.leak, (id) => this.choose(id)))));
        this.flame.update();
    }

    /**
     * Goes to the last moment at which a row of the leaks is whole, with the cursor on its stack.
     * @param {number} id
     */
    choose(id) {
        const { app } = this, { leak, end, anchor } = heapOf(app).blocks, { span, last } = historyOf(app);
        if (id === app.state.leak) return app.set({ leak: 0 });
        let block = -1;
        for (const row of leak.keys()) if (leak[row] === id && (block < 0 || end[row] > end[block])) block = row;
        const until = heapOf(app).about.leaks.find((row) => row.id === id)?.until ?? Infinity;
        const path = app.shape.pathTo(app.shape.nodeOfSample[anchor[block]]);
        app.set({ leak: id, moment: Math.max(span.from, Math.min(last, end[block] - 1, until - 1)), zoom: [],
            span: [], frame: app.functionOrNone(path.at(-1) ?? 0) });
        this.flame.cursor = app.root.follow(app.state.inverted ? path.slice(-1) : path);
        return this.flame.update();
    }

    /**
     * Rounded to what a pixel tells apart, so that it reads well.
     * @param {{clientX: number}} pointer
     */
    timeAt({ clientX }) {
        const { left, width } = this.chart.getBoundingClientRect(), { from, until } = historyOf(this.app).span;
        const unit = roundStep((until - from) / width / 2), time = from + (clientX - left) / width * (until - from);
        return Math.max(from, Math.min(until - 1, Math.round(time / unit) * unit));
    }

    /** @param {PointerEvent} down */
    onPress(down) {
        if (down.button) return;
        const { left } = this.chart.getBoundingClientRect(), start = this.timeAt(down);
        let reached = start;
        followDrag(down, (event) => {
            reached = this.timeAt(event);
            this.range.hidden = false;
            this.range.style.left = `${Math.min(down.clientX, event.clientX) - left}px`;
            this.range.style.width = `${Math.abs(down.clientX - event.clientX)}px`;
        }, () => {
            this.range.hidden = true;
            this.app.set(reached === start ? { moment: start, span: [] }
                : { from: Math.min(start, reached), until: Math.max(start, reached), span: [] });
        });
    }

    /** @param {PointerEvent} event */
    onHover(event) {
        const time = this.timeAt(event);
        showTooltip(event, this.formatTime(time), "", this.readings(time).map(([, ...cells]) => cells));
    }

    /** @param {string} pressed */
    press(pressed) {
        const { app } = this, { span: { from, until }, last } = historyOf(app);
        const key = document.activeElement === this.chart ? SLIDER_KEYS[pressed] ?? pressed : pressed;
        if (STEPS[key]) {
            const moment = Math.round(momentOf(app) + STEPS[key] * (until - from));
            app.adjust({ moment: Math.max(from, Math.min(last, moment)), span: [] });
        } else if (key === "p") app.set({ moment: -1, span: [] });
        else if (key === "Home" || key === "End") app.set({ moment: key === "End" ? last : from, span: [] });
        else return this.flame.press(key);
        return true;
    }
}

/** @type {View} */
export const memoryView = {
    id: "memory",
    title: "Memory",
    suits: ({ heap }) => heap !== null,
    keys: [
        [", .", "a moment earlier or later"],
        ["< >", "ten times as far"],
        ["p", "to the peak"],
        ["Home End", "to the start or the end"],
    ],
    select(app) {
        const { threads } = historyOf(app), moment = momentOf(app);
        return app.remember("held", [threads, moment], () => {
            const held = heapOf(app).heldAt(threads, moment);
            return { ...held, unselectedTotal: held.total, unit: "bytes" };
        });
    },
    create: (element, app) => new MemoryScreen(element, app),
};
