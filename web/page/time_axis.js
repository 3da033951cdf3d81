// Moments in words, and a ruler of them.
import { themed } from "./colours.js";

/** @import { Span } from "./time_span.js" */

export const AXIS_HEIGHT = 18;
const TICK_SPACING = 90;

/**
 * The least of 1, 2 and 5 times a power of ten that is no smaller.
 * @param {number} least
 */
export function roundStep(least) {
    const power = 10 ** Math.max(0, Math.floor(Math.log10(least)));
    return power * ([1, 2, 5].find((multiple) => multiple * power >= least) ?? 10);
}

/**
 * A moment, with the digits that tell it from one a `step` away.
 * @param {number} time
 * @param {number} step
 * @param {number} [largest] of the times beside it, which chooses the unit
 */
export function formatMoment(time, step, largest = time) {
    const [unit, power] = largest >= 1e9 ? ["s", 9] : ["ms", 6];
    return `${(time / 10 ** power).toFixed(Math.max(0, power - Math.floor(Math.log10(Math.max(step, 1)))))} ${unit}`;
}

/**
 * Times along the top of a canvas, and a line down from each.
 * @param {CanvasRenderingContext2D} context
 * @param {Span} span
 * @param {number} width
 * @param {number} height
 */
export function drawAxis(context, { from, until }, width, height) {
    const step = roundStep((until - from) * TICK_SPACING / width), [line, ink] = [themed("line"), themed("faint")];
    context.font = "11px system-ui, sans-serif";
    context.textBaseline = "middle";
    for (let time = Math.ceil(from / step) * step; time < until; time += step) {
        const x = Math.round((time - from) / (until - from) * width), label = formatMoment(time, step, until);
        context.fillStyle = line;
        context.fillRect(x, 0, 1, height);
        context.fillStyle = ink;
        if (x + 4 + context.measureText(label).width < width) context.fillText(label, x + 4, AXIS_HEIGHT / 2 + 1);
    }
}
