// The tab that shows a trace over time: what the pointer and the keys do there.
import { paintOf, swatch } from "./colours.js";
import { counted, fill, make } from "./dom.js";
import { formatMoment } from "./time_axis.js";
import { FRAMING_KEYS, followDrag, reframe, wheelChange, within } from "./time_span.js";
import { formatDuration } from "./timeline_words.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { ROW, SLICE, traceOf } from "./trace.js";
import { Bands } from "./trace_bands.js";
import { detailsOf } from "./trace_details.js";
import { fieldsOf } from "./trace_fields.js";
import { Glide } from "./trace_glide.js";
import { SLICE_LOOKS } from "./trace_paint.js";
import { Stage } from "./trace_stage.js";
import { GAP_WORDS, around, factsOf, titleOf, whenOf } from "./trace_words.js";

/** @import { App, View } from "./app.js" */
/** @import { Span } from "./time_span.js" */
/** @import { Band } from "./trace_bands.js" */
/** @import { TraceLane } from "./trace_lane.js" */

const MAX_TOOLTIP_FIELDS = 12;
const MAX_MAP_MARKS = 500;
const LEGEND = [SLICE.running, SLICE.woken, SLICE.preempted, SLICE.uninterruptible, SLICE.sleeping,
    SLICE.fenceWait, SLICE.gap];

/**
 * Puts an element over a part of its parent, which stands for the whole.
 * @param {HTMLElement} element
 * @param {Span} part
 * @param {Span} whole
 */
function cover(element, part, { from, until }) {
    const share = (/** @type {number} */ time) => 100 * Math.max(-0.01, Math.min(1.01, (time - from) / (until - from)));
    Object.assign(element.style, { left: `${share(part.from)}%`, width: `${share(part.until) - share(part.from)}%` });
    return element;
}

/**
 * @param {number[]} items
 * @param {number} item
 */
function toggled(items, item) {
    return items.includes(item) ? items.filter((other) => other !== item) : [...items, item];
}

class TraceScreen {
    /**
     * @param {HTMLElement} element
     * @param {App} app
     */
    constructor(element, app) {
        this.app = app;
        this.trace = traceOf(app);
        this.bands = new Bands(this.trace);
        this.stage = new Stage(app, this.trace, this.bands, ({ id, members }) => (
            app.set(members ? { folded: toggled(app.state.folded, id) } : { pins: toggled(app.state.pins, id) })));
        this.glide = new Glide((change) => this.move({ ...change, around: this.focus }));
        /** The slice under the pointer, and where that is as a share of the width. */
        this.hovered = -1;
        this.focus = 0.5;
        /** The slice that was last brought into sight, and the lane that it is followed in. */
        this.revealed = -1;
        /** @type {TraceLane | undefined} */
        this.lane = undefined;

        this.filter = make("input", { type: "search", placeholder: "Filter threads  ( / )", ariaLabel: "Filter threads",
            spellcheck: false,
            oninput: () => app[app.state.filter ? "adjust" : "set"]({ filter: this.filter.value }) });
        this.legend = make("div", "legend");
        this.window = make("div", "window");
        this.range = make("div", "range");
        this.marks = make("div", "marks", this.range);
        this.length = make("span", "faint");
        this.details = make("div", { className: "details", role: "region", ariaLabel: "Details" });
        const { axis, canvas, scroller } = this.stage;
        element.append(this.makeBar(), make("div", "top", this.length, make("div", {}, this.makeMap(), axis)),
            make("div", "middle", scroller, this.marks), this.details);

        scroller.onscroll = () => this.draw();
        scroller.addEventListener("wheel", (event) => {
            const change = wheelChange(event, canvas.getBoundingClientRect());
            if (!change) return;
            event.preventDefault();
            this.move(change);
        }, { passive: false });
        canvas.onpointerdown = (event) => event.button || (event.shiftKey ? this.measure(event) : this.onPress(event));
        axis.onpointerdown = (event) => event.button || this.measure(event);
        canvas.ondblclick = () => this.press("f");
        canvas.onpointermove = (event) => event.buttons || this.onHover(event);
        canvas.onpointerleave = () => {
            hideTooltip();
            Object.assign(this, { hovered: -1, focus: 0.5 }).draw();
        };
    }

    makeBar() {
        /** @type {(label: string, key: string, title: string) => HTMLElement} */
        const button = (label, key, title) => make("button", { title, onclick: () => this.press(key) }, label);
        const late = this.trace.about.lateFrames.length, { lateStart } = this.trace;
        return make("div", "bar", this.filter,
            make("div", "switch", button("−", "-", "Zoom out (s)"),
                button("+", "+", "Zoom in (w, or Ctrl and the wheel)"),
                button("Whole", "0", "The whole trace (0)")),
            lateStart > 0 && make("button", { title: "Before that, some CPUs' buffers had not begun",
                onclick: () => this.app.set({ left: lateStart, right: Infinity }) }, "From when all CPUs begin"),
            late > 0 && make("div", "switch", button("‹", "N", "The late frame before (N)"),
                button(`${counted(late, "late frame")} ›`, "n", "The next late frame (n)")),
            this.legend);
    }

    /** The whole trace, with its late frames and the part that is in sight. */
    makeMap() {
        const { about, slices: { start, end } } = this.trace, whole = within(this.app.profile);
        const marks = about.lateFrames.map(({ slice }) => slice)
            .sort((a, b) => this.trace.lengthOf(b) - this.trace.lengthOf(a)).slice(0, MAX_MAP_MARKS)
            .map((slice) => cover(make("div", "late"), { from: start[slice], until: end[slice] }, whole));
        const map = make("div", { className: "map", title: "The whole trace" }, this.window, ...marks);
        const go = (/** @type {PointerEvent} */ { clientX }) => {
            const { left, width } = map.getBoundingClientRect();
            this.centre(whole.from + (clientX - left) / width * (whole.until - whole.from));
        };
        map.onpointerdown = (event) => {
            go(event);
            followDrag(event, go, () => {});
        };
        return map;
    }

    get span() {
        const { profile, state: { left, right } } = this.app;
        return within(profile, { from: left, until: right });
    }

    /** -1 if there is none. */
    get chosen() {
        const { slice } = this.app.state;
        return this.trace.slices.kind[slice] === undefined ? -1 : slice;
    }

    /** @param {Parameters<typeof reframe>[2]} change */
    move(change, span = this.span) {
        const { from, until } = reframe(this.app.profile, span, change);
        this.hovered = -1;
        this.app.adjust({ left: from, right: until });
    }

    /** @param {number} time */
    centre(time) {
        const { from, until } = this.span;
        this.move({ shift: (time - (from + until) / 2) / (until - from) });
    }

    update() {
        const { app, chosen, trace } = this, { from, until, filter } = app.state, theme = paintOf("owner");
        if (this.filter.value !== filter) this.filter.value = filter;
        app.remember("trace legend", [theme], () => fill(this.legend,
            ...LEGEND.filter((kind) => trace.slices.kind.includes(kind)).map((kind) => make("span", {},
                kind === SLICE.gap ? make("span", "swatch hatched") : swatch(SLICE_LOOKS[kind]),
                trace.about.kinds[kind]))));
        app.remember("trace details", [chosen, theme], () => {
            this.details.hidden = chosen < 0;
            fill(this.details, ...chosen < 0 ? [] : detailsOf(app, chosen));
            this.details.scrollTo(0, 0);
        });
        this.draw();
        if (chosen !== this.revealed && (this.revealed = chosen) >= 0) this.reveal(chosen);
        this.marks.style.width = this.stage.canvas.style.width;
        this.range.hidden = until === Infinity;
        fill(cover(this.range, { from, until }, this.span), make("span", {}, formatDuration(until - from)));
        cover(this.window, this.span, within(app.profile));
        this.length.textContent = `${formatDuration(this.span.until - this.span.from)} in sight`;
    }

    draw() {
        this.stage.show(this.span, [...new Set([this.chosen, this.hovered])].filter((slice) => slice >= 0));
    }

    /**
     * Unfolds, scrolls and pans as far as it takes to see a slice.
     * @param {number} slice
     */
    reveal(slice) {
        const { app, stage, span } = this, { start, end } = this.trace.slices;
        if (!this.lane || this.lane.indexOf(slice) < 0) this.lane = this.trace.laneOf(slice);
        const band = this.bands.ofRow[this.lane?.row ?? -1];
        if (band && !stage.layout.tops.has(band)) {
            const above = [band.heading?.id, band.task && this.bands.threadsHeading.id];
            app.adjust({ folded: app.state.folded.filter((id) => !above.includes(id)) });
            if (!stage.layout.tops.has(band)) app.adjust({ filter: "" });
        }
        if (band) stage.reveal(band);
        if (end[slice] < span.from || start[slice] > span.until) this.centre(start[slice]);
    }

    /** @param {PointerEvent} down */
    onPress(down) {
        const { span, stage } = this, { width } = stage.raster.sight;
        hideTooltip();
        followDrag(down, ({ clientX }) => this.move({ shift: (down.clientX - clientX) / width }, span), (moved) => {
            if (moved) return;
            const { slice, lane } = stage.locate(down);
            this.lane = lane;
            this.app.set({ slice });
        });
    }

    /**
     * Drags out a range of time, which the other tabs then keep to.
     * @param {PointerEvent} down
     */
    measure(down) {
        const { from, until } = this.span;
        const timeAt = (/** @type {PointerEvent} */ event) => (
            Math.round(Math.max(from, Math.min(until, this.stage.locate(event).time))));
        const anchor = timeAt(down);
        this.app.set({ from: 0, until: Infinity });
        followDrag(down, (event) => {
            const time = timeAt(event);
            if (time !== anchor) this.app.adjust({ from: Math.min(anchor, time), until: Math.max(anchor, time) });
        }, () => {});
    }

    /** @param {PointerEvent} event */
    onHover(event) {
        const { trace, span } = this, { time, band, slice } = this.stage.locate(event);
        this.focus = (time - span.from) / (span.until - span.from);
        if (slice !== this.hovered) Object.assign(this, { hovered: slice }).draw();
        if (slice < 0) return band && !band.members ? this.explainBlank(event, band, time) : hideTooltip();
        const fields = trace.slices.kind[slice] >= SLICE.vblank ? fieldsOf(trace, trace.slices.firstEvent[slice]) : [];
        return showTooltip(event, titleOf(trace, slice), whenOf(trace, slice),
            [...factsOf(trace, slice, (_, words) => words), ...fields.slice(0, MAX_TOOLTIP_FIELDS)], "facts");
    }

    /**
     * @param {PointerEvent} event
     * @param {Band} band
     * @param {number} time
     */
    explainBlank(event, band, time) {
        const blind = this.stage.raster.gaps.filter((lane) => lane.find(time, 0) >= 0).map(({ owner }) => owner);
        const isUnknown = band.task && band.parts.some(({ lane }) => lane.kind === ROW.thread);
        if (!blind.length && !isUnknown) return hideTooltip();
        return showTooltip(event, blind.length ? `Not recorded: CPU ${blind.join(", ")}` : "Its state is not known",
            `At ${formatMoment(time, 1000)}`,
            [[blind.length ? GAP_WORDS : "A state shows only if both its ends were seen."]]);
    }

    /**
     * Goes on from the chosen frame, or else from the middle of what is in sight, and round.
     * @param {1 | -1} step
     */
    goToLateFrame(step) {
        const { about: { lateFrames }, slices: { start, end, kind, detail } } = this.trace, { chosen, span } = this;
        const time = this.app.state.right < Infinity ? (span.from + span.until) / 2 : span.from;
        const later = lateFrames.findIndex((frame) => end[frame.slice] > time);
        const index = kind[chosen] === SLICE.lateFrame ? detail[chosen] + step : Math.max(0, later) - Number(step < 0);
        const { slice } = lateFrames[(index + lateFrames.length) % lateFrames.length];
        this.app.set({ slice, ...around(start[slice], end[slice]) });
    }

    /**
     * The slice that a key leads to from the chosen one; -1 if there is none, and undefined for another key.
     * @param {string} key
     */
    neighbour(key) {
        const { trace, chosen, lane } = this, step = { ArrowLeft: -1, ArrowRight: 1 }[key];
        if (step) return lane?.members[lane.indexOf(chosen) + step] ?? -1;
        if (key === ".") return trace.effectsOf(chosen, 1)[0] ?? trace.arrivalOf(chosen);
        return key === "," ? trace.sourceOf(chosen) : undefined;
    }

    /** @param {string} key */
    press(key) {
        const { app, chosen, trace } = this, next = chosen < 0 ? undefined : this.neighbour(key);
        const scroll = { ArrowUp: -0.1, ArrowDown: 0.1, PageUp: -0.9, PageDown: 0.9 }[key], { scroller } = this.stage;
        if (next !== undefined) app.set({ slice: next < 0 ? chosen : next });
        else if (FRAMING_KEYS[key]) this.move({ ...FRAMING_KEYS[key], around: this.focus });
        else if (scroll) scroller.scrollBy(0, scroll * scroller.clientHeight);
        else if (key === "/") this.filter.select();
        else if (key.toLowerCase() === "n" && trace.about.lateFrames.length) this.goToLateFrame(key === "n" ? 1 : -1);
        else if (key === "f" && chosen >= 0) {
            const stages = trace.stagesOf(chosen);
            app.set(around(trace.slices.start[stages[0]], trace.slices.end[stages.at(-1) ?? chosen]));
        } else if (key === "f" && app.state.until < Infinity) app.set({ left: app.state.from, right: app.state.until });
        else if (key === "Escape" && chosen >= 0) app.set({ slice: -1 });
        else return this.glide.press(key);
        return true;
    }
}

/** @type {View} */
export const traceView = {
    id: "trace",
    title: "Trace",
    standsAlone: true,
    keys: [
        ["w s", "zoom in or out, at the pointer"],
        ["a d", "earlier or later"],
        ["0", "the whole trace"],
        ["f", "zoom to the chosen slice, or to the range"],
        ["n N", "the next late frame, or the one before"],
        ["← →", "the slice before or after, in its row"],
        [", .", "follow an arrow back, or onward"],
        ["/", "filter the threads"],
    ],
    create: (element, app) => new TraceScreen(element, app),
};
