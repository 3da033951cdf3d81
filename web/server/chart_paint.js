// The chart's picture: axes, layers, gaps and the base's line.
import { addUp, outline, peakOf, runsOf, shape } from "./drawing.js";
import { DAY, HOUR, MINUTE, formatTime, zoneOffset } from "./times.js";
import { formatRate } from "./units.js";

/** @import { ChartData } from "./chart_data.js" */

const MARGIN = { left: 58, right: 8, top: 6, bottom: 18 };
const TICK_SPACING = 76;
const TICKS = [...[1, 2, 5, 10, 15, 30].map((n) => n * MINUTE), ...[1, 2, 3, 6, 12].map((n) => n * HOUR), DAY];
const LEAST_LABELLED_GAP = 56;
/** A profile is sent when its period has ended, so the newest steps still lack some. */
const ARRIVAL_SECONDS = 20;

/** Where times and rates are in a chart of some size. */
export class Frame {
    /**
     * @param {ChartData} data
     * @param {number} width
     * @param {number} height
     */
    constructor(data, width, height) {
        this.data = data;
        this.from = data.question.range[0];
        this.until = data.question.range[1];
        this.left = MARGIN.left;
        this.right = Math.max(width - MARGIN.right, MARGIN.left + 1);
        this.top = MARGIN.top;
        this.bottom = height - MARGIN.bottom;
        const peak = Math.max(peakOf(data.whole), peakOf(data.baseline ?? [])) || 1;
        const unit = data.question.type.unit === "bytes" ? 1024 ** Math.max(0, Math.floor(Math.log2(peak) / 10)) : 1;
        const power = unit * 10 ** Math.floor(Math.log10(peak / unit / 4));
        this.rateTick = power * ([1, 2, 5].find((multiple) => 4 * multiple * power >= peak) ?? 10);
        this.ceiling = Math.max(1.05 * peak, this.rateTick);
    }

    /** @param {number} step */
    startOf(step) {
        return Math.min(this.from + step * this.data.step, this.until);
    }

    /** @param {number} step */
    isArriving(step) {
        return this.startOf(step + 1) > this.data.now - ARRIVAL_SECONDS;
    }

    /** @param {number} time */
    x(time) {
        const share = (time - this.from) / (this.until - this.from);
        return this.left + (this.right - this.left) * Math.min(1, Math.max(0, share));
    }

    /** @param {number} rate */
    y(rate) {
        return this.bottom - (this.bottom - this.top) * rate / this.ceiling;
    }

    /** @param {number} x */
    stepAt(x) {
        const seconds = (x - this.left) / (this.right - this.left) * (this.until - this.from);
        return Math.min(this.data.whole.length - 1, Math.max(0, Math.floor(seconds / this.data.step)));
    }

    /**
     * A rectangle of the whole height.
     * @param {string} className
     * @param {number} from
     * @param {number} until
     */
    band(className, from, until) {
        const x = this.x(from), width = this.x(until) - x;
        return shape("rect", { class: className, x, width, y: this.top, height: this.bottom - this.top });
    }
}

/** @param {Frame} frame */
function paintAxes(frame) {
    const { from, until, left, right, bottom } = frame, marks = [];
    for (let i = 0; i * frame.rateTick <= frame.ceiling; i++) {
        const y = Math.round(frame.y(i * frame.rateTick)) + 0.5;
        const label = i ? formatRate(frame.data.question.type, i * frame.rateTick) : "0";
        marks.push(shape("path", { class: "grid", d: `M${left} ${y}H${right}` }),
            shape("text", { class: "rate", x: left - 6, y: y + 4 }, label));
    }
    const least = (until - from) * TICK_SPACING / (right - left);
    const tick = TICKS.find((length) => length >= least) ?? Math.ceil(least / DAY) * DAY;
    for (let wall = Math.ceil((from + zoneOffset(from)) / tick) * tick; ; wall += tick) {
        const time = wall - zoneOffset(wall - zoneOffset(wall)), x = Math.round(frame.x(time)) + 0.5;
        if (x > right - 16) return marks;
        const [date, hour] = formatTime(time).split(" ");
        marks.push(shape("path", { class: "grid", d: `M${x} ${bottom}v4` }),
            shape("text", { class: "time", x, y: bottom + 15 }, hour === "00:00" ? date : hour));
    }
}

/** @param {Frame} frame */
function paintGaps(frame) {
    return runsOf(frame.data.whole, Number.isNaN).filter(([first]) => !frame.isArriving(first)).flatMap((run) => {
        const [from, until] = run.map((step) => frame.startOf(step)), [left, right] = [frame.x(from), frame.x(until)];
        const label = shape("text", { class: "time", x: (left + right) / 2, y: frame.top + 26 }, "no data");
        return [frame.band("gap", from, until), ...right - left >= LEAST_LABELLED_GAP ? [label] : []];
    });
}

/** @param {Frame} frame */
export function paintChart(frame) {
    const { layers, baseline, whole } = frame.data;
    const x = (/** @type {number} */ step) => frame.x(frame.startOf(step));
    const y = (/** @type {number} */ rate) => frame.y(rate);
    // Each is drawn from the floor, over the next, so that no seams show.
    const stack = layers.map(({ name }, i) => shape("path", { class: `layer ${name === null ? "others" : `hue${i}`}`,
        d: outline(addUp(layers.slice(0, i + 1).map(({ rates }) => rates)), x, y, frame.bottom) })).reverse();
    const arriving = whole.findIndex((_, step) => frame.isArriving(step));
    return [...paintGaps(frame), ...paintAxes(frame), ...stack,
        ...arriving < 0 ? [] : [frame.band("arriving", frame.startOf(arriving), frame.until)],
        ...baseline ? [shape("path", { class: "baseline", d: outline(baseline, x, y) })] : []];
}
