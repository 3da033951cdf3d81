// What a selection and a comparison are said to be. `dwell diff` speaks of runs and files; here they are times.
import { formatRelative } from "../common/changes.js";
import { formatCount } from "../common/numbers.js";
import { Comparison } from "../page/comparison.js";
import { counted } from "../page/dom.js";
import { formatLength, formatRange } from "./times.js";

/** @import { Profile } from "../page/profile.js" */
/** @import { Question, Type } from "./api.js" */

/**
 * These two are from src/service/server/page_coverage.c and page_comparison.c.
 * @typedef {object} Coverage
 * @property {number} series
 * @property {number} breadth how many of them there are at a time
 * @property {number} seconds that have data; 0 if that is not known
 *
 * @typedef {object} Slicing
 * @property {"rate" | "series" | "shares"} scale
 * @property {number} slices of each side
 * @property {number} scatter their variance, over that from sampling
 * @property {boolean} knowsSampling
 * @property {boolean} overlaps
 */

const NOTABLE_SCATTER = 2;
const NOTABLE_BREADTH_RATIO = 1.1;
const FEW_SLICES = 4;
/** Of the series: if so many are there at a time, they do not come and go. */
const STEADY_SHARE = 0.95;
const LEAST_ALIKE = 3;
const MAX_NAMED = 3;
const MAX_NAME_LENGTH = 200;
/** Of a common change: what it may miss a function's interval by, and still explain it. */
const EVEN_TOLERANCE = 0.1;

const METRIC_WORDS = new Map([["cpu", "CPU time"], ["wall", "thread time"], ["wait", "waiting"],
    ["alloc", "memory allocated"], ["live", "memory in use"]]);

/** @param {Question} question */
export function describeSide({ selector, range }) {
    return `${selector}, ${formatRange(range)}`;
}

/**
 * "3 series, data for 58 min of 1 h".
 * @param {Question} question
 * @param {Coverage} coverage
 */
export function describeCoverage({ range: [from, until] }, { series, breadth, seconds }) {
    const isSteady = Math.min(breadth, series) >= STEADY_SHARE * Math.max(breadth, series);
    const atOnce = isSteady ? "" : ` (${Number(breadth.toFixed(1))}${breadth > series ? " senders" : ""} at a time)`;
    const time = seconds < 0.98 * (until - from) ? `data for ${formatLength(seconds)} of ` : "";
    return `${formatCount(series)} series${atOnce}, ${seconds ? time : ""}${formatLength(until - from)}`;
}

/**
 * @param {Type} type
 * @param {Slicing} slicing
 * @param {Comparison} comparison
 */
function headline({ metric, isLevel }, { scale }, { calls, self, cost, growth, words }) {
    const what = METRIC_WORDS.get(metric) ?? metric, [base, next] = [calls.base[0], calls.next[0]];
    if (scale === "shares") {
        const count = self.significant.filter(Boolean).length;
        const found = count ? `${counted(count, "function")} changed beyond noise` : "no function changed beyond noise";
        return `Shares of ${what}${words.judged ? `: ${found}` : ""}. The totals are not compared.`;
    }
    const per = [!isLevel && "second", scale === "series" && "series"].filter(Boolean).join(" and ");
    const judgement = `, ${calls.significant[0] ? "beyond" : "within"} noise (interval ${growth(calls.low[0])} to ${
        growth(calls.high[0])})`;
    const subject = METRIC_WORDS.has(metric) ? what[0].toUpperCase() + what.slice(1) : what;
    return `${subject}${per && ` per ${per}`} went from ${cost(base)} to ${cost(next)}: ${growth(next - base)} ` +
        `(${formatRelative(base, next)})${words.judged ? judgement : ""}.`;
}

/**
 * @param {Slicing} slicing
 * @param {boolean} judged
 */
function method({ slices, scatter, knowsSampling }, judged) {
    if (!judged) return "Significance cannot be judged: any of these changes may be noise.";
    const opening = "Intervals hold together with 95% confidence. They cover";
    if (slices === 1) return `${opening} sampling noise only.`;
    const size = `, which is ${Math.sqrt(scatter).toFixed(1)} times what sampling explains`;
    return `${opening} ${knowsSampling ? "sampling noise and " : ""}the variation between ${slices} slices of time ` +
        `a side${scatter >= NOTABLE_SCATTER ? size : ""}.`;
}

/**
 * More load makes every function grow, and hides the one that matters. If most of the cost changed by one factor, that
 * of the median function, this names it and the functions that it does not explain.
 * @param {Comparison} comparison
 * @param {string[]} names of the frames
 */
function describeEvenChange({ calls, self: { base, next, low, high, significant }, functions, growth, words }, names) {
    const rows = [...base.keys()], whole = calls.base[0];
    let below = 0;
    const median = rows.filter((row) => base[row] > 0).sort((a, b) => next[a] / base[a] - next[b] / base[b])
        .find((row) => (below += base[row]) >= whole / 2);
    if (median === undefined || !significant[median] || !next[median]) return "";
    const expected = (/** @type {number} */ row) => base[row] * (next[median] / base[median] - 1);
    const fits = (/** @type {number} */ row) => {
        const slack = EVEN_TOLERANCE * Math.abs(expected(row));
        return expected(row) + slack >= low[row] && expected(row) - slack <= high[row];
    };
    const alike = rows.filter((row) => significant[row] && fits(row));
    if (alike.length < LEAST_ALIKE || alike.reduce((sum, row) => sum + base[row], 0) <= whole / 2) return "";
    const excess = (/** @type {number} */ row) => next[row] - base[row] - expected(row);
    const others = rows.filter((row) => !fits(row)).sort((a, b) => Math.abs(excess(b)) - Math.abs(excess(a)));
    const named = others.slice(0, MAX_NAMED)
        .map((row) => `${names[functions.frame[row]].slice(0, MAX_NAME_LENGTH)} (${growth(excess(row))})`);
    const cause = words.shares ? "as shares do when another changes" : "as when the load or the machines differ";
    return `Most functions changed alike, by about ${formatRelative(base[median], next[median])}, ${cause}. ${
        others.length ? `Beyond that: ${named.join(", ")}` : "None stands out"}${
        others.length > MAX_NAMED ? ` and ${others.length - MAX_NAMED} more` : ""}.`;
}

/**
 * @param {Type} type
 * @param {Slicing} slicing
 * @param {Coverage[]} coverages
 */
function warnings(type, { scale, slices, overlaps }, coverages) {
    const [base, next] = coverages.map(({ breadth }) => Number(breadth.toFixed(1)));
    return [
        slices === 1 && "A side has too little data to be cut into slices, so dwell cannot tell how much the service " +
            "varies by itself. A change beyond noise says only that these two moments differed.",
        slices > 1 && slices < FEW_SLICES && "So few slices show only large changes. Longer ranges do better.",
        overlaps && "The sides overlap: some samples count in both, so changes look smaller than they are.",
        !type.isLevel && coverages.some(({ seconds }) => !seconds) &&
            "Some profiles do not say how long they took, so only shares can be compared.",
        scale === "rate" && Math.max(base, next) > NOTABLE_BREADTH_RATIO * Math.min(base, next) &&
            `The base has ${base} series at a time and the new side ${next}. Comparing per series allows for that.`,
    ];
}

/**
 * Gives a comparison's profile the words that its views show.
 * @param {Profile} profile
 * @param {Question[]} sides the base first
 */
export function wordComparison(profile, sides) {
    /** @type {{slicing: Slicing, coverages: Coverage[]}} */
    const { slicing, coverages } = profile.pack.about;
    const comparison = new Comparison(profile), { words } = comparison, { type } = sides[0];
    const [base, next] = sides.map((side, i) => `${describeSide(side)}: ${describeCoverage(side, coverages[i])}`);
    // The sentences above stand in for the advice about options of the command line.
    const notes = words.notes.split("\n").filter((note) => !note.includes("--per "))
        .map((note) => note.replace(/; --metric cpu .*| If a sample has one weight.*|; --sample-weight .*/, ""));
    Object.assign(words, {
        base, next, headline: headline(type, slicing, comparison), method: method(slicing, words.judged),
        notes: [describeEvenChange(comparison, profile.frames.name), ...warnings(type, slicing, coverages), ...notes]
            .filter(Boolean).join("\n"),
    });
}

/**
 * The summary would take a level, such as "live", for what was held at the end of a recording.
 * @param {Profile} profile
 */
export function wordLevel({ about }) {
    const [metric] = about.metrics;
    about.opening.metric = metric.name = `${METRIC_WORDS.get(metric.name) ?? metric.name}, on average`;
}
