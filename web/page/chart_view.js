// The flame chart. It shows the selected range, so zooming and panning it moves that.
import { BoxPainter, ROW_HEIGHT } from "./boxes.js";
import { Chart } from "./chart.js";
import { fade, lookOfBranch, paintOf, themed } from "./colours.js";
import { counted, fill, make, prepareCanvas } from "./dom.js";
import { binaryName, frameName, legend } from "./parts.js";
import { matchFrames } from "./search.js";
import { selectThreads } from "./selection.js";
import { AXIS_HEIGHT, drawAxis, formatMoment } from "./time_axis.js";
import { FRAMING_KEYS, followDrag, reframe, wheelChange, within } from "./time_span.js";
import { hatching } from "./timeline_paint.js";
import { formatDuration, waitRows } from "./timeline_words.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { trackLabel, tracksOf } from "./tracks.js";

/** @import { App, View } from "./app.js" */
/** @import { Box } from "./chart.js" */
/** @import { Track } from "./tracks.js" */

const MAX_LISTED_THREADS = 300;
const ADVICE = "Code that ran is drawn from samples: calls in a row look like one, and short ones may be missing.";

class ChartScreen {
    /**
     * @param {HTMLElement} element
     * @param {App} app
     */
    constructor(element, app) {
        this.app = app;
        this.picker = make("select",
            { ariaLabel: "Thread", onchange: () => app.set({ charted: Number(this.picker.value) }) });
        this.key = make("div", "legend");
        this.bar = make("div", "bar", this.picker,
            make("span", "faint", "Double-click or Ctrl and the wheel to zoom; drag to move"), this.key);
        this.axis = make("canvas", "axis");
        this.canvas = make("canvas", { role: "img", ariaLabel: "Flame chart" });
        this.extent = make("div", "extent", this.canvas);
        this.scroller = make("div", { className: "flame-graph", onscroll: () => this.update() }, this.extent);
        this.notice = make("p", "notice");
        this.status = make("footer", { role: "status" });
        element.append(this.bar, this.notice, this.axis, this.scroller, this.status);
        /** @type {Box[][]} */
        this.rows = [];
        this.width = 1;
        /** A moment and a depth, which outlast any layout. @type {{time: number, depth: number} | null} */
        this.cursor = null;

        this.canvas.onpointerdown = (event) => this.onPress(event);
        this.canvas.onpointermove = (event) => this.onHover(event);
        this.canvas.onpointerleave = hideTooltip;
        this.canvas.ondblclick = () => this.press("Enter");
        this.canvas.addEventListener("wheel", (event) => {
            const change = wheelChange(event, this.canvas.getBoundingClientRect());
            if (!change) return;
            event.preventDefault();
            app.adjust(reframe(app.profile, this.span, change));
        }, { passive: false });
    }

    /** The range, or without one the thread's life. */
    get span() {
        const { app: { profile, state }, track } = this;
        return within(profile, state.from || state.until < Infinity ? state : { from: track.born, until: track.died });
    }

    /** The selected threads, the busiest first. */
    get candidates() {
        const { app } = this, { threads, idle } = app.state;
        return app.remember("chart threads", [threads.join(), idle], () => {
            const passes = selectThreads(app.profile, app.state);
            return tracksOf(app).busiestFirst.filter((track) => track.threads.some((row) => passes[row]));
        });
    }

    /** @returns {Track} */
    get track() {
        const { candidates, app: { state } } = this;
        return candidates.find(({ threads }) => threads.includes(state.charted)) ?? candidates[0];
    }

    get chart() {
        const { app, track } = this, { shape, state: { metric } } = app;
        return app.remember("chart", [track, shape, metric], () => new Chart(tracksOf(app), track, shape, metric));
    }

    update() {
        const { app } = this;
        const problem = !app.profile.about.hasTimes
            ? "This profile's samples have no times, so they cannot be put in order."
            : this.track ? null : "The selection leaves no samples.";
        this.bar.hidden = Boolean(problem);
        this.axis.hidden = this.scroller.hidden = this.status.hidden = false;
        if (!problem) this.layOut();
        const empty = problem ?? (this.rows.length ? null : "This thread has no samples in the range.");
        fill(this.notice, empty);
        this.axis.hidden = this.scroller.hidden = this.status.hidden = Boolean(empty);
        if (empty) return;
        this.draw();
        this.describe();
    }

    layOut() {
        const { app, chart, span, track, candidates } = this, width = Math.max(1, this.extent.clientWidth);
        app.remember("chart picker", [candidates, track], () => fill(this.picker,
            ...[...new Set([...candidates.slice(0, MAX_LISTED_THREADS), track])].map((one) => (
                new Option(trackLabel(one), String(one.threads[0]), false, one === track)))));
        this.width = width;
        this.rows = app.remember("chart rows", [chart, span.from, span.until, width], () => chart.layOut(span, width));
        this.extent.style.height = `${this.rows.length * ROW_HEIGHT}px`;
    }

    draw() {
        const { app, rows, span, width } = this, { profile, shape, state: { search } } = app;
        const { scrollTop, clientHeight } = this.scroller, height = Math.min(clientHeight, rows.length * ROW_HEIGHT);
        drawAxis(prepareCanvas(this.axis, width, AXIS_HEIGHT), span, width, AXIS_HEIGHT);
        const context = prepareCanvas(this.canvas, width, height), painter = new BoxPainter(context, profile);
        const found = search ? app.remember("found", [search], () => matchFrames(profile, search)) : null;
        const hatch = hatching(context), looks = new Set(), chosen = this.chosenBox;
        const first = Math.floor(scrollTop / ROW_HEIGHT);
        rows.slice(first, first + Math.ceil(height / ROW_HEIGHT) + 1).forEach((boxes, index) => {
            const y = (first + index) * ROW_HEIGHT - scrollTop;
            for (const box of boxes) {
                const frame = shape.frame[box.node], size = box.right - box.left;
                const look = lookOfBranch(profile, { frame, waiting: box.waiting, size });
                const paint = paintOf(look, profile.frames.shade[frame]);
                looks.add(look);
                painter.draw(box.left, y, size, !found ? paint : found[frame] ? paintOf("match") : fade(paint), frame);
                painter.dip(hatch);
                if (box.sampled) context.fillRect(box.left, y, size, ROW_HEIGHT - 1);
                if (box !== chosen) continue;
                Object.assign(context, { strokeStyle: themed("text"), lineWidth: 2 });
                context.strokeRect(box.left + 1, y + 1, Math.max(1, size - 3), ROW_HEIGHT - 3);
            }
        });
        fill(this.key, ...legend(app, looks).children);
    }

    /**
     * @param {{time: number, depth: number}} place
     * @returns {Box | undefined}
     */
    boxAt({ time, depth }) {
        const { from, until } = this.span, x = (time - from) / (until - from) * this.width;
        return this.rows[depth]?.find(({ left, right }) => left <= x && x < right);
    }

    get chosenBox() {
        return this.cursor ? this.boxAt(this.cursor) : undefined;
    }

    /** @param {number} x */
    timeAt(x) {
        const { from, until } = this.span;
        return from + x / this.width * (until - from);
    }

    /** @param {MouseEvent} event */
    placeOf({ offsetX, offsetY }) {
        return { time: this.timeAt(offsetX + 0.5),
            depth: Math.floor((offsetY + this.scroller.scrollTop) / ROW_HEIGHT) };
    }

    /** @param {Box} box */
    wordsFor({ node, piece }) {
        const { from, until, samples, waits } = this.chart.measure(node, piece);
        const evidence = [samples && counted(samples, "sample"), waits && counted(waits, "exact wait")].filter(Boolean);
        return {
            length: `${samples ? "~" : ""}${formatDuration(until - from)}`,
            start: formatMoment(from, (until - from) / 10),
            evidence: evidence.join(", "),
        };
    }

    describe() {
        const { app, chosenBox: box } = this;
        if (!box) return fill(this.status, make("span", "faint", ADVICE));
        const frame = app.shape.frame[box.node], { length, start, evidence } = this.wordsFor(box);
        return fill(this.status, frameName(app, frame), binaryName(app, frame),
            make("span", "cost", make("b", {}, length), ` from ${start}`), make("span", "faint", evidence));
    }

    /** @param {PointerEvent} event */
    onHover(event) {
        const place = this.placeOf(event), box = event.buttons ? undefined : this.boxAt(place);
        if (!box) return hideTooltip();
        const { chart, app: { profile, shape } } = this, frame = shape.frame[box.node];
        const piece = Math.min(chart.seek(place.time), chart.count - 1);
        const isUnder = chart.pathOf(piece).includes(box.node);
        const shown = isUnder ? { ...box, piece } : box, item = chart.item[shown.piece];
        const { length, start, evidence } = this.wordsFor(shown);
        return showTooltip(event, profile.frames.name[frame], `${length} from ${start}: ${evidence}`,
            chart.tracks.state[item] ? waitRows(chart.tracks, item) : [], "facts");
    }

    /** @param {PointerEvent} down */
    onPress(down) {
        if (down.button) return;
        const { app, span } = this, place = this.placeOf(down);
        followDrag(down, ({ clientX }) => {
            app.adjust(reframe(app.profile, span, { shift: (down.clientX - clientX) / this.width }));
        }, (moved) => moved || this.moveTo(place));
    }

    /** @param {{time: number, depth: number}} place */
    moveTo(place) {
        const box = this.boxAt(this.cursor = place), { scrollTop, clientHeight } = this.scroller;
        const top = place.depth * ROW_HEIGHT;
        this.scroller.scrollTop = Math.min(top, Math.max(scrollTop, top + ROW_HEIGHT - clientHeight));
        this.app.adjust({ frame: box ? this.app.shape.frame[box.node] : 0 });
    }

    /** @param {string} key */
    step(key) {
        const { rows, chosenBox: box } = this;
        let depth = box && this.cursor ? this.cursor.depth : 0;
        /** @type {Box | undefined} */
        let next = rows[0][0];
        if (box && key === "ArrowUp") next = rows[--depth]?.find(({ right }) => right > box.left);
        else if (box && key === "ArrowDown") {
            next = rows[++depth]?.find(({ left }) => left >= box.left && left < box.right);
        } else if (box) next = rows[depth][rows[depth].indexOf(box) + (key === "ArrowLeft" ? -1 : 1)];
        if (next) this.moveTo({ time: this.timeAt((next.left + next.right) / 2), depth });
    }

    /** @param {string} key */
    press(key) {
        const { app } = this, change = FRAMING_KEYS[key];
        if (this.bar.hidden) return false;
        const box = this.chosenBox;
        if (change) app.adjust(reframe(app.profile, this.span, change));
        else if (key.startsWith("Arrow") && this.rows.length) this.step(key);
        else if (key === "Enter" && box) {
            const { from, until } = this.chart.measure(box.node, box.piece);
            if (this.cursor) this.cursor.time = (from + until) / 2;
            app.set(reframe(app.profile, { from, until }, { factor: 1.1 }));
        } else if (key === "n") {
            const { candidates } = this;
            app.set({ charted: candidates[(candidates.indexOf(this.track) + 1) % candidates.length].threads[0] });
        } else return false;
        return true;
    }
}

/** @type {View} */
export const chartView = {
    id: "chart",
    title: "Flame chart",
    keys: [
        ["← ↑ ↓ →", "move between frames"],
        ["Enter", "make the frame the range"],
        ["+ - 0 [ ]", "narrow, widen, clear or move the range"],
        ["n", "next thread"],
    ],
    create: (element, app) => new ChartScreen(element, app),
};
