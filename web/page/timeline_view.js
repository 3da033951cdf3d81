// The threads over time, above every tab: where a range and threads are chosen.
import { CHANNELS } from "./activity.js";
import { counted, fill, make, refill, toggle } from "./dom.js";
import { formatMoment, roundStep } from "./time_axis.js";
import { FRAMING_KEYS, followDrag, reframe, wheelChange, within } from "./time_span.js";
import { LANE_HEIGHT, LaneList, isChosen } from "./timeline_lanes.js";
import { activityKey } from "./timeline_paint.js";
import { formatDuration, momentRows } from "./timeline_words.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { trackLabel, tracksOf } from "./tracks.js";

/** @import { App, View } from "./app.js" */
/** @import { Span } from "./time_span.js" */
/** @import { Lane } from "./tracks.js" */

const SIZES = ["few", "many", "none"];
const CURSOR_STEPS = 120;
const GRIP = 5;
/** With more samples than this, the other views follow a drag only when it ends. */
const MAX_LIVE_SAMPLES = 200_000;
const ALL_TIME = { from: 0, until: Infinity };

class TimelineScreen {
    /**
     * @param {HTMLElement} element
     * @param {App} app
     */
    constructor(element, app) {
        this.app = app;
        this.element = element;
        this.tracks = tracksOf(app);
        this.list = new LaneList(this.tracks);
        /** Where the arrow keys have led: a lane, or -1 for the whole; a time; and where Shift was first held. */
        this.cursor = { lane: -1, time: within(app.profile).from, anchor: NaN };
        this.bar = make("div", "bar");
        this.range = make("div", "range");
        this.needle = make("div", "needle");
        this.body = make("div", { className: "body", tabIndex: 0, role: "group", ariaLabel: "Timeline" },
            this.list.top, this.list.scroller, make("div", "marks", this.range, this.needle));
        element.append(this.bar, this.body);

        this.list.scroller.onscroll = () => this.update();
        this.body.onpointerdown = (event) => this.onPress(event);
        // After a click, keys still go to the tab.
        this.body.onmousedown = (event) => {
            event.preventDefault();
            if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
        };
        this.body.onpointermove = (event) => this.onHover(event);
        this.body.onpointerleave = this.body.onblur = hideTooltip;
        this.body.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
        this.body.onkeydown = (event) => {
            if (event.ctrlKey || event.altKey || event.metaKey || !this.pressInside(event)) return;
            event.preventDefault();
            event.stopPropagation();
        };
    }

    /** What is in sight. */
    get span() {
        const { profile, state: { left, right } } = this.app;
        return within(profile, { from: left, until: right });
    }

    /** @returns {Lane} */
    get whole() {
        const { app, tracks: { busiestFirst } } = this, { idle } = app.profile.threads;
        return app.remember("whole lane", [app.state.idle], () => ({
            name: "All threads",
            tracks: busiestFirst.filter(({ threads }) => app.state.idle || !idle[threads[0]]),
        }));
    }

    get lanes() {
        const { app, whole } = this, { byStart, pools } = app.state;
        return app.remember("lanes", [whole, byStart, pools.join()], () => (
            this.tracks.arrange(whole.tracks, byStart, pools)));
    }

    update() {
        const { app, whole, lanes, span, cursor } = this, { state } = app;
        this.element.dataset.size = state.lanes;
        cursor.lane = Math.min(cursor.lane, lanes.length - 1);
        const key = make("div", "legend");
        this.fillBar(key);
        this.list.show({ whole, lanes, span, chosen: new Set(state.threads), openPools: state.pools,
            cursor: cursor.lane });
        fill(key, ...activityKey(this.list.drawn, this.tracks.isTimed ? "running" : this.tracks.metric.name));
        this.markRange(state);
        this.needle.style.left = `${100 * this.shareAt(cursor.time)}%`;
    }

    /** @param {HTMLElement} key */
    fillBar(key) {
        const { app } = this, { lanes, byStart, from, until, right } = app.state, count = this.whole.tracks.length;
        /** @type {(label: string, title: string, onclick: () => void) => HTMLElement} */
        const button = (label, title, onclick) => make("button", { title, onclick }, label);
        const several = count > 1 && lanes !== "none";
        refill(this.bar,
            make("button", { className: "heading", ariaExpanded: String(lanes !== "none"), title: "Show or hide (W)",
                onclick: () => app.set({ lanes: lanes === "none" ? "few" : "none" }) }, counted(count, "thread")),
            several && toggle("More rows", lanes === "many",
                () => app.set({ lanes: lanes === "many" ? "few" : "many" })),
            several && toggle("By start", byStart, () => app.set({ byStart: !byStart }),
                "Otherwise the busiest are first"),
            make("div", "switch", button("−", "Zoom out (-)", () => this.press("-")),
                button("+", "Zoom in (+, or Ctrl and the wheel)", () => this.press("+"))),
            until < Infinity && button("Zoom to range", "Enter, in the timeline",
                () => this.look({ from, until }, "set")),
            right < Infinity && button("Whole recording", "0", () => this.press("0")),
            make("span", "faint", until < Infinity ? `${formatDuration(until - from)} selected`
                : "Drag to select a range"),
            key);
    }

    /** @param {number} time */
    shareAt(time) {
        const { from, until } = this.span;
        return Math.max(-0.01, Math.min(1.01, (time - from) / (until - from)));
    }

    /**
     * Rounded to what a pixel tells apart, so that it reads well.
     * @param {number} clientX
     */
    timeAt(clientX) {
        const { left, width } = this.list.wholeCanvas.getBoundingClientRect(), { from, until } = this.span;
        const unit = roundStep((until - from) / width / 2);
        const time = from + (clientX - left) / width * (until - from);
        return Math.max(from, Math.min(until, Math.round(time / unit) * unit));
    }

    /** @param {Span} range */
    markRange({ from, until }) {
        this.range.hidden = !from && until === Infinity;
        this.range.style.left = `${100 * this.shareAt(from)}%`;
        this.range.style.right = `${100 * (1 - this.shareAt(until))}%`;
    }

    /**
     * @param {Span} span
     * @param {"set" | "adjust"} how
     */
    look({ from, until }, how) {
        this.app[how]({ left: from, right: until });
    }

    /**
     * If the pointer is on one end of the range: the other end.
     * @param {number} clientX
     */
    farEnd(clientX) {
        const { from, until } = this.app.state, { left, width } = this.list.wholeCanvas.getBoundingClientRect();
        const near = (/** @type {number} */ time) => Math.abs(left + this.shareAt(time) * width - clientX) <= GRIP;
        return until === Infinity ? null : near(until) ? from : near(from) ? until : null;
    }

    /** @param {PointerEvent} down */
    onPress(down) {
        const { app } = this, target = /** @type {Element} */ (down.target), index = this.list.indexAt(down.clientY);
        if (down.button || !target.closest(".strip")) return;
        const lane = this.lanes[index], choose = () => this.choose(index, down.ctrlKey || down.metaKey, down.shiftKey);
        if (!target.matches("canvas")) return target.matches(".fold:not(:empty)") ? this.fold(lane) : choose();
        const anchor = this.farEnd(down.clientX) ?? this.timeAt(down.clientX);
        const isLive = app.profile.samples.time.length <= MAX_LIVE_SAMPLES;
        let range = ALL_TIME, steps = 0;
        const apply = () => app[steps++ ? "adjust" : "set"](range);
        hideTooltip();
        followDrag(down, ({ clientX }) => {
            this.markRange(range = between(anchor, this.timeAt(clientX)));
            if (isLive) apply();
        }, (moved) => moved || !lane ? apply() : choose());
    }

    /**
     * @param {number} index of a lane; any other means all threads
     * @param {boolean} adds
     * @param {boolean} extendsFromCursor
     */
    choose(index, adds, extendsFromCursor = false) {
        const { app, lanes, cursor } = this, lane = lanes[index], chosen = new Set(app.state.threads);
        if (!lane) return app.set({ threads: [] });
        const other = extendsFromCursor && cursor.lane >= 0 ? cursor.lane : index;
        const rows = lanes.slice(Math.min(index, other), Math.max(index, other) + 1)
            .flatMap(({ tracks }) => tracks.flatMap(({ threads }) => threads));
        const undoes = !extendsFromCursor && isChosen({ chosen }, lane, "every") &&
            (adds || chosen.size === rows.length);
        if (!adds) chosen.clear();
        for (const row of rows) chosen[undoes ? "delete" : "add"](row);
        cursor.lane = other;
        return app.set({ threads: [...chosen] });
    }

    /** @param {Lane} lane */
    fold({ pool }) {
        const { pools } = this.app.state;
        if (pool === undefined) return;
        this.app.set({ pools: pools.includes(pool) ? pools.filter((open) => open !== pool) : [...pools, pool] });
    }

    /** @param {PointerEvent} event */
    onHover(event) {
        if (event.buttons || !(event.target instanceof HTMLCanvasElement)) return hideTooltip();
        this.body.classList.toggle("gripping", this.farEnd(event.clientX) !== null);
        return this.explain(event, this.list.indexAt(event.clientY));
    }

    /**
     * @param {{clientX: number, clientY: number}} pointer
     * @param {number} index
     */
    explain(pointer, index) {
        const { list } = this, { from, step, count } = list.grid, lane = this.lanes[index] ?? this.whole;
        const x = Math.floor(pointer.clientX - list.wholeCanvas.getBoundingClientRect().left);
        const column = Math.max(0, Math.min(count - 1, x)), time = from + column * step;
        const values = list.activityOf(lane).subarray(column * CHANNELS), [track] = lane.tracks;
        const alone = lane.tracks.length === 1;
        const process = alone && track.pid ? `, in ${track.process} ${track.pid}` : "";
        showTooltip(pointer, alone ? trackLabel(track) : `${lane.name}: ${counted(lane.tracks.length, "thread")}`,
            `At ${formatMoment(time, step)}${process}`, momentRows(this.tracks, lane, { time, step, values }), "facts");
    }

    /** @param {WheelEvent} event */
    onWheel(event) {
        const change = wheelChange(event, this.list.wholeCanvas.getBoundingClientRect());
        if (!change) return;
        event.preventDefault();
        this.look(reframe(this.app.profile, this.span, change), "adjust");
    }

    /**
     * @param {number} steps
     * @param {boolean} selects
     */
    moveCursor(steps, selects) {
        const { app, cursor } = this, { from, until } = this.span, step = roundStep((until - from) / CURSOR_STEPS);
        const clamp = (/** @type {number} */ time) => Math.max(from, Math.min(until, time));
        const begins = Number.isNaN(cursor.anchor);
        cursor.anchor = !selects ? NaN : begins ? clamp(cursor.time) : cursor.anchor;
        cursor.time = clamp((Math.round(clamp(cursor.time) / step) + steps) * step);
        if (selects) app[begins ? "set" : "adjust"](between(cursor.anchor, cursor.time));
    }

    /**
     * A key while the timeline has the focus.
     * @param {KeyboardEvent} event
     */
    pressInside({ key, shiftKey }) {
        const { app, cursor, list, lanes } = this, { from, until } = app.state;
        const sideways = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[key];
        const page = Math.floor(list.scroller.clientHeight / LANE_HEIGHT);
        const down = { ArrowUp: -1, ArrowDown: 1, PageUp: -page, PageDown: page }[key];
        if (sideways) this.moveCursor(sideways, shiftKey);
        else if (down && page) list.reveal(cursor.lane = Math.max(-1, Math.min(lanes.length - 1, cursor.lane + down)));
        else if (key === " ") this.choose(cursor.lane, true);
        else if (key === "Enter" && lanes[cursor.lane]?.pool !== undefined) this.fold(lanes[cursor.lane]);
        else if (key === "Enter") this.look({ from, until }, "set");
        else if (key === "Escape" || key === "w") this.body.blur();
        else return false;
        this.update();
        if (sideways || down) {
            const { bottom } = (this.body.querySelector(".cursor") ?? list.top).getBoundingClientRect();
            this.explain({ clientX: this.needle.getBoundingClientRect().left, clientY: bottom }, cursor.lane);
        }
        return true;
    }

    /** @param {string} key */
    press(key) {
        const { app, cursor } = this, change = FRAMING_KEYS[key], { from, until, lanes } = app.state;
        const focus = this.body.matches(":focus-visible") ? cursor.time : (from + until) / 2;
        const around = this.shareAt(focus) >= 0 && this.shareAt(focus) <= 1 ? this.shareAt(focus) : 0.5;
        if (change) this.look(reframe(app.profile, this.span, { ...change, around }), "adjust");
        else if (key === "w") this.body.focus();
        else if (key === "W") app.set({ lanes: SIZES[(SIZES.indexOf(lanes) + 1) % SIZES.length] });
        else return false;
        return true;
    }
}

/**
 * @param {number} one
 * @param {number} other
 */
function between(one, other) {
    return one === other ? ALL_TIME : { from: Math.min(one, other), until: Math.max(one, other) };
}

/** @type {View} */
export const timelineView = {
    id: "timeline",
    title: "Timeline",
    suits: ({ about, samples }) => about.hasTimes && samples.time.length > 0,
    owns: ["left", "right", "byStart", "pools"],
    keys: [
        ["+ - 0", "zoom in, out, or to the whole"],
        ["[ ]", "earlier or later"],
        ["W", "few rows, many, or none"],
        ["w", "into the timeline, or out again; there:"],
        ["← ↑ ↓ →", "move, and tell what the thread did"],
        ["Shift ← →", "select a range"],
        ["Space", "choose the thread, or no longer"],
        ["Enter", "open a pool, or zoom to the range"],
    ],
    create: (element, app) => new TimelineScreen(element, app),
};
