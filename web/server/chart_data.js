// What the chart shows, as rates.
import { getPeriod, getTotals } from "./api.js";
import { addUp, runsOf } from "./drawing.js";
import { DAY, MINUTE, roundStep, stepFor } from "./times.js";
import { rateOf } from "./units.js";

/** @import { Question } from "./api.js" */
/** @import { Plan } from "./choice.js" */

const MAX_LAYERS = 7;
const LEAST_REGULAR_PUSHES = 4;
/** Data that come more rarely are of something that runs now and then, and their gaps are real. */
const MAX_PUSH_INTERVAL = 5 * MINUTE;
/** A longer one is more likely wrong than true. */
const MAX_PERIOD = DAY;
/** Of a step: what it may differ by from a whole number of periods. */
const STEP_TOLERANCE = 1 / 16;
/** Of a period: what a profile may overrun it by. */
const OVERRUN = 1 / 50;

/**
 * @typedef {object} ChartData each list of rates has one for each step, which is NaN if that has no data
 * @property {Question} question
 * @property {number} now
 * @property {number} step
 * @property {number[]} whole
 * @property {string} by
 * @property {{name: string | null, rates: number[]}[]} layers largest first; that of all the others has no name
 * @property {number[] | null} baseline
 */

/**
 * The least multiple of a step that holds a whole number of profiles. Each counts where it began, so one of ten minutes
 * would make a core look like twenty in a step of 30 s.
 * @param {number} usual
 * @param {number} period
 */
function stepToHold(usual, period) {
    let step = usual * Math.max(1, Math.ceil(period * (1 - OVERRUN) / usual));
    while (period && Math.abs(step - period * Math.round(step / period)) > STEP_TOLERANCE * step) step += usual;
    return step;
}

/**
 * Pushes that come less often than the steps would be drawn as spikes with gaps between them.
 * @param {Question} question
 * @param {AbortSignal} signal
 */
export async function getEvenTotals(question, signal, usualStep = stepFor(question.range)) {
    const period = question.type.isLevel ? 0 : await getPeriod(question, signal);
    const step = stepToHold(usualStep, Math.min(period, MAX_PERIOD));
    const [all] = await getTotals(question, { step }, signal);
    const runs = runsOf(all?.totals ?? [], Number.isFinite);
    const spacings = runs.slice(1).map(([first], i) => first - runs[i][0]).sort((a, b) => a - b);
    const isComb = runs.length >= LEAST_REGULAR_PUSHES && runs.every(([first, end]) => end - first <= 2) &&
        spacings[Math.floor(0.8 * spacings.length)] <= spacings[0] + 1;
    const interval = step * spacings[spacings.length >> 1];
    if (!isComb || interval > MAX_PUSH_INTERVAL) return { step, all };
    const longer = roundStep(interval);
    return { step: longer, all: (await getTotals(question, { step: longer }, signal))[0] };
}

/**
 * The base as a line over the same steps; null if it is a range of the chart itself.
 * @param {Plan} plan
 * @returns {Question | null}
 */
export function baselineOf({ choice, charted, base, shift }) {
    const [from, until] = charted.range;
    if (!base || choice.against === "range" || choice.against === "previous" || from < shift) return null;
    return { ...base, range: [from - shift, until - shift] };
}

/**
 * A last step that is cut short would still hold whole profiles, and so too high a rate.
 * @param {Question} question
 * @param {number} step
 * @returns {Question}
 */
function inWholeSteps(question, step) {
    const [from, until] = question.range;
    return { ...question, range: [from, from + step * Math.ceil((until - from) / step)] };
}

/**
 * @param {Plan} plan
 * @param {AbortSignal} signal
 * @returns {Promise<ChartData | null>} null if there is no data
 */
export async function getChartData(plan, signal) {
    const { charted: question, choice: { by }, now } = plan, line = baselineOf(plan);
    const { step, all: exact } = await getEvenTotals(question, signal);
    if (!exact) return null;
    const even = inWholeSteps(question, step);
    const [[all = exact], parts, [base]] = await Promise.all([
        even.range[1] > question.range[1] ? getTotals(even, { step }, signal) : [],
        by ? getTotals(even, { step, by, limit: MAX_LAYERS + 1 }, signal) : null,
        // What is wrong with the base is said where the comparison would be.
        line ? getTotals(inWholeSteps(line, step), { step }, signal).catch(() => []) : [],
    ]);
    const groups = parts ?? [all];
    const ratesOf = (/** @type {number[]} */ totals) => totals.map((total) => rateOf(question.type, total, step));
    /** @type {ChartData["layers"]} */
    const layers = groups.slice(0, MAX_LAYERS).map(({ name, totals }) => ({ name, rates: ratesOf(totals) }));
    if (!layers.length) return null;
    const named = addUp(layers.map(({ rates }) => rates));
    if (groups.length > MAX_LAYERS) {
        layers.push({ name: null, rates: ratesOf(all.totals).map((rate, i) => Math.max(0, rate - (named[i] || 0))) });
    }
    const whole = addUp(layers.map(({ rates }) => rates));
    return { question, now, step, whole, by, layers, baseline: base ? ratesOf(base.totals) : null };
}
