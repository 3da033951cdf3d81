// The heap and resident memory over time, with the peak and the chosen moment marked.
import { formatValue } from "../common/numbers.js";
import { themed } from "./colours.js";
import { prepareCanvas } from "./dom.js";
import { AXIS_HEIGHT, drawAxis, roundStep } from "./time_axis.js";

/** @import { Curve } from "./heap.js" */
/** @import { Span } from "./time_span.js" */

/**
 * @typedef {object} Picture
 * @property {Span} span
 * @property {Curve} heap
 * @property {Curve} part of the heap, drawn over it
 * @property {Curve} resident
 * @property {{time: number, value: number}} peak
 * @property {number} moment
 */

const HEADROOM = 18;
const LEVEL_SPACING = 34;

/** @param {number} bytes */
export function formatSize(bytes) {
    return formatValue(bytes, "bytes");
}

class Plot {
    /**
     * @param {HTMLCanvasElement} canvas
     * @param {Picture} picture
     * @param {{width: number, height: number}} size
     */
    constructor(canvas, { span, peak, resident }, { width, height }) {
        this.context = prepareCanvas(canvas, width, height);
        this.span = span;
        this.width = width;
        this.height = height;
        this.top = Math.max(1, peak.value, resident.peak(span).value);
    }

    /** @param {number} time */
    x(time) {
        return (time - this.span.from) / (this.span.until - this.span.from) * this.width;
    }

    /** @param {number} bytes */
    y(bytes) {
        return this.height - bytes / this.top * (this.height - AXIS_HEIGHT - HEADROOM);
    }

    /**
     * Each column of pixels has the highest value in it, so that no spike is lost.
     * @param {Curve} curve
     * @param {string} colour
     */
    area(curve, colour) {
        const { context, width, height, span: { from, until } } = this, step = (until - from) / width;
        context.beginPath();
        context.moveTo(0, height);
        for (let x = 0; x < width; x++) {
            const y = this.y(curve.peak({ from: from + x * step, until: from + (x + 1) * step }).value);
            context.lineTo(x, y);
            context.lineTo(x + 1, y);
        }
        context.lineTo(width, height);
        context.fillStyle = themed(colour);
        context.fill();
    }

    /**
     * Straight from each reading to the next. The last step is only the end of the last reading.
     * @param {Curve} curve
     */
    line({ times, values }) {
        const { context } = this;
        context.beginPath();
        for (let i = 0; i + 1 < times.length; i++) context.lineTo(this.x(times[i]), this.y(values[i]));
        Object.assign(context, { strokeStyle: themed("resident"), lineWidth: 2, lineJoin: "round" }).stroke();
    }

    /**
     * With a rim, to be read over anything.
     * @param {string} text
     * @param {number} x
     * @param {number} y
     * @param {string} colour
     */
    label(text, x, y, colour) {
        Object.assign(this.context, { strokeStyle: themed("background"), fillStyle: themed(colour), lineWidth: 3 });
        this.context.strokeText(text, x, y);
        this.context.fillText(text, x, y);
    }

    /** Round sizes, in the unit that they are written in. */
    levels() {
        const least = this.top * LEVEL_SPACING / (this.height - this.y(this.top));
        const unit = 1024 ** Math.floor(Math.log2(Math.max(1, 2 * least)) / 10), step = roundStep(least / unit) * unit;
        return Array.from({ length: Math.floor(this.top / step) }, (_, i) => (i + 1) * step);
    }

    /** @param {Picture["peak"]} peak */
    markPeak({ time, value }) {
        const { context } = this, [x, y] = [this.x(time), this.y(value)], text = `peak ${formatSize(value)}`;
        context.font = "600 11px system-ui, sans-serif";
        const { width } = context.measureText(text);
        this.label(text, x + 8 + width < this.width ? x + 8 : x - 8 - width, y - 9, "text");
        context.beginPath();
        context.arc(x, y, 3.5, 0, 2 * Math.PI);
        context.fill();
    }
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Picture} picture
 * @param {{width: number, height: number}} size
 */
export function drawMemory(canvas, picture, size) {
    const plot = new Plot(canvas, picture, size), { context } = plot, { width, height } = size, levels = plot.levels();
    drawAxis(context, picture.span, width, height);
    context.fillStyle = themed("line");
    for (const bytes of levels) context.fillRect(0, Math.round(plot.y(bytes)), width, 1);
    plot.area(picture.heap, "heap");
    plot.area(picture.part, "growing");
    plot.line(picture.resident);
    for (const bytes of levels) plot.label(formatSize(bytes), 4, plot.y(bytes) - 6, "faint");
    context.fillStyle = themed("text");
    context.fillRect(Math.max(0, Math.min(width - 2, Math.round(plot.x(picture.moment)) - 1)), AXIS_HEIGHT, 2, height);
    if (picture.peak.value) plot.markPeak(picture.peak);
}
