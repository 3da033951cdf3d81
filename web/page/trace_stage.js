// The part of a trace that is in sight: its labels, its pixels, and the words, outlines and arrows over them.
import { paintOf, swatch, themed } from "./colours.js";
import { fill, make, prepareCanvas } from "./dom.js";
import { AXIS_HEIGHT, drawAxis } from "./time_axis.js";
import { OWNER_SHADES, ROW, SLICE } from "./trace.js";
import { Raster, SLICE_LOOKS, readPalette } from "./trace_paint.js";
import { captionOf } from "./trace_words.js";

/** @import { App } from "./app.js" */
/** @import { Span } from "./time_span.js" */
/** @import { Band, Bands, Layout } from "./trace_bands.js" */
/** @import { Trace } from "./trace.js" */

/** With more in sight, only those of the chosen slices are drawn. */
const MAX_ARROWS = 120;
const MAX_OWN_ARROWS = 40;
const ARROW_HEAD = 6;
const CHARACTER_PIXELS = 6.7;
const REACH_PIXELS = 4;

export class Stage {
    /**
     * @param {App} app
     * @param {Trace} trace
     * @param {Bands} bands
     * @param {(band: Band) => void} onLabel
     */
    constructor(app, trace, bands, onLabel) {
        this.app = app;
        this.trace = trace;
        this.bands = bands;
        this.onLabel = onLabel;
        this.raster = new Raster(trace);
        this.buffer = make("canvas");
        this.axis = make("canvas", "ruler");
        this.canvas = make("canvas", { role: "img", ariaLabel: "The trace over time" });
        this.context = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d", { alpha: false }));
        this.labels = make("div", { className: "band-labels", role: "list" });
        this.stage = make("div", "stage", this.labels, this.canvas);
        this.extent = make("div", {}, this.stage);
        this.scroller = make("div", "stage-scroller", this.extent);
        /** The bands in sight, and their tops there. @type {Map<Band, number>} */
        this.placed = new Map();
        this.scroll = 0;
    }

    /** @returns {Layout} */
    get layout() {
        const { state } = this.app;
        return this.app.remember("bands", [state.pins.join(), state.folded.join(), state.filter], () => (
            this.bands.arrange(state)));
    }

    /** @param {number} time */
    xOf(time) {
        const { from, until, width } = this.raster.sight;
        return Math.max(-1e5, Math.min(1e5, (time - from) / (until - from) * width));
    }

    /**
     * What is under the pointer. The slice is -1 if there is none.
     * @param {{clientX: number, clientY: number}} pointer
     */
    locate({ clientX, clientY }) {
        const { left, top } = this.canvas.getBoundingClientRect(), { from, until, width } = this.raster.sight;
        const step = (until - from) / width, time = from + (clientX - left) * step, y = clientY - top;
        const [band, bandTop = 0] = [...this.placed].find(([{ height }, own]) => y >= own && y < own + height) ?? [];
        const distance = (/** @type {Band["parts"][0]} */ part) => (
            Math.max(0, bandTop + part.top - y, y - bandTop - part.top - part.height));
        const near = band?.parts.filter((part) => distance(part) < REACH_PIXELS) ?? [];
        for (const part of near.sort((a, b) => distance(a) - distance(b))) {
            const slice = part.lane.find(time, REACH_PIXELS * step);
            if (slice >= 0) return { time, band, slice, lane: part.lane };
        }
        return { time, band, slice: -1, lane: undefined };
    }

    /** @param {Band} band */
    reveal(band) {
        const { tops, pinned, pinnedHeight } = this.layout, top = tops.get(band) ?? 0, { scroller } = this;
        if (pinned.has(band)) return;
        scroller.scrollTop = Math.min(top - pinnedHeight,
            Math.max(scroller.scrollTop, top + band.height - scroller.clientHeight));
    }

    /**
     * @param {Span} span
     * @param {number[]} chosen slices, to outline and to draw the arrows of
     */
    show(span, chosen) {
        const { app, raster, scroller, layout } = this, { tops, pinned, pinnedHeight } = layout;
        this.extent.style.height = `${layout.height}px`;
        const width = scroller.clientWidth - this.labels.offsetWidth, height = scroller.clientHeight;
        if (width < 1 || height < 1) return;
        this.scroll = Math.round(scroller.scrollTop);
        raster.palette = app.remember("trace palette", [paintOf("owner")], readPalette);
        app.remember("trace labels", [layout, this.scroll, height, raster.palette], () => {
            this.placed = new Map([...tops].map(([band, top]) => (
                /** @type {[Band, number]} */ ([band, pinned.has(band) ? top : top - this.scroll])))
                .filter(([band, y]) => pinned.has(band) || (y + band.height > pinnedHeight && y < height)));
            fill(this.labels, ...[...this.placed].map(([band, y]) => this.makeLabel(band, y)));
        });
        app.remember("trace pixels", [this.placed, span.from, span.until, width, devicePixelRatio], () => {
            raster.paint({ ...span, width }, height, [...this.placed], pinned.size, pinnedHeight);
            drawAxis(prepareCanvas(this.axis, width, AXIS_HEIGHT), span, width, AXIS_HEIGHT);
        });
        const { context } = this;
        app.remember("trace size", [width, height, devicePixelRatio], () => prepareCanvas(this.canvas, width, height));
        this.copyPixels(context);
        this.drawCaptions(context);
        context.fillStyle = themed("border");
        if (pinnedHeight) context.fillRect(0, pinnedHeight - 1, width, 1);
        this.drawOutlines(context, chosen.flatMap((slice) => this.trace.stagesOf(slice)));
        this.drawAllArrows(context, span, chosen);
    }

    /** @param {CanvasRenderingContext2D} context */
    copyPixels(context) {
        const { image } = this.raster, { buffer } = this;
        if (devicePixelRatio === 1) return context.putImageData(image, 0, 0);
        if (buffer.width !== image.width || buffer.height !== image.height) {
            Object.assign(buffer, { width: image.width, height: image.height });
        }
        buffer.getContext("2d")?.putImageData(image, 0, 0);
        context.imageSmoothingEnabled = false;
        return context.drawImage(buffer, 0, 0);
    }

    /**
     * @param {Band} band
     * @param {number} y
     */
    makeLabel(band, y) {
        const { label, number, note, members, heading, rank, id } = band, isPinned = this.layout.pinned.has(band);
        const button = make("button", { onclick: () => this.onLabel(band), title: members ? "" : "Pin or unpin" },
            rank !== undefined && swatch("owner", rank % OWNER_SHADES), make("span", "title", label),
            make("span", "faint", number), make("span", { className: "faint load", title: "Time on a CPU" }, note));
        if (members) button.ariaExpanded = String(!this.app.state.folded.includes(id));
        else button.ariaPressed = String(isPinned);
        const className = heading && !isPinned ? "band member" : "band";
        const element = make("div", { className, role: "listitem" }, button);
        Object.assign(element.style, { top: `${y}px`, height: `${band.height}px` });
        return element;
    }

    /** @param {CanvasRenderingContext2D} context */
    drawCaptions(context) {
        const { trace } = this, faint = themed("faint"), text = themed("text");
        context.font = '11px ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace';
        context.textBaseline = "middle";
        for (const { slice, row, left, right, y } of this.raster.captions) {
            const words = captionOf(trace, slice, row), room = Math.floor((right - left - 5) / CHARACTER_PIXELS);
            const isPale = row === ROW.queued || row === ROW.handed || row === ROW.frequency;
            context.fillStyle = row === ROW.gaps ? faint : isPale ? text
                : paintOf(row === ROW.cpu ? "owner" : SLICE_LOOKS[trace.slices.kind[slice]]).ink;
            const shown = words.length > room ? `${words.slice(0, room - 1)}…` : words;
            context.fillText(shown, left + 3, y + 1, right - left - 4);
        }
    }

    /**
     * @param {CanvasRenderingContext2D} context
     * @param {number[]} slices
     */
    drawOutlines(context, slices) {
        const { start, end } = this.trace.slices, { pinned, pinnedHeight } = this.layout;
        Object.assign(context, { strokeStyle: themed("text"), lineWidth: 2 });
        for (const slice of slices) {
            const left = Math.floor(this.xOf(start[slice]));
            const width = Math.max(1, Math.floor(this.xOf(end[slice])) - left);
            for (const [band, y] of this.placed) {
                const part = band.parts.find(({ lane }) => lane.indexOf(slice) >= 0);
                if (!part || (y < pinnedHeight && !pinned.has(band))) continue;
                context.strokeRect(left, y + part.top, width, part.height);
            }
        }
    }

    /**
     * The middle of the first of two bands that is in sight; or else, if `mayHide`, of the first that has a place.
     * @param {(Band | undefined)[]} choices
     * @param {boolean} mayHide
     */
    yOf(choices, mayHide) {
        const { tops, pinnedHeight } = this.layout, seen = choices.find((band) => band && this.placed.has(band));
        if (seen) return (this.placed.get(seen) ?? 0) + Math.min(seen.height / 2, 11);
        const hidden = mayHide && choices.find((band) => band && tops.has(band));
        return hidden ? Math.max(pinnedHeight, (tops.get(hidden) ?? 0) - this.scroll) : NaN;
    }

    /**
     * @param {CanvasRenderingContext2D} context
     * @param {Span} span
     * @param {number[]} chosen
     */
    drawAllArrows(context, { from, until }, chosen) {
        const { trace } = this, first = trace.seekArrow(from), end = trace.seekArrow(until);
        Object.assign(context, { strokeStyle: themed("faint"), lineWidth: 1, globalAlpha: chosen.length ? 0.3 : 0.6 });
        if (end - first <= MAX_ARROWS) this.drawArrows(context, trace.arrows.slice.subarray(first, end), false);
        Object.assign(context, { strokeStyle: themed("text"), lineWidth: 1.5, globalAlpha: 1 });
        const own = chosen.flatMap((slice) => [trace.arrivalOf(slice), ...trace.effectsOf(slice, MAX_OWN_ARROWS)]);
        this.drawArrows(context, own.filter((slice) => slice >= 0), true);
    }

    /**
     * @param {CanvasRenderingContext2D} context
     * @param {Iterable<number>} arrivals the slices at which they end
     * @param {boolean} mayHide whether an end may be in a band that is out of sight
     */
    drawArrows(context, arrivals, mayHide) {
        const { trace, bands: { ofThread, ofCpu, ofRow } } = this, { events, slices } = trace;
        for (const slice of arrivals) {
            const event = trace.cause[slice];
            const ends = slices.kind[slice] === SLICE.running
                ? [ofThread.get(slices.tid[slice]), ofCpu.get(slices.detail[slice])]
                : [ofRow[trace.findLane(ROW.onGpu, trace.jobs.ring[slices.detail[slice]])?.row ?? -1]];
            const y0 = this.yOf([ofThread.get(trace.threadOf(event)), ofCpu.get(events.cpu[event])], mayHide);
            const y1 = this.yOf(ends, mayHide), x0 = this.xOf(events.time[event]), x1 = this.xOf(slices.start[slice]);
            if (Number.isNaN(y0 + y1)) continue;
            const angle = Math.atan2(y1 - y0, x1 - x0);
            context.beginPath();
            context.moveTo(x0, y0);
            context.lineTo(x1, y1);
            for (const turn of [-0.5, 0.5]) {
                context.moveTo(x1, y1);
                context.lineTo(x1 - ARROW_HEAD * Math.cos(angle + turn), y1 - ARROW_HEAD * Math.sin(angle + turn));
            }
            context.stroke();
        }
    }
}
