// Which samples count, and for how much. src/analysis/filter.c does the same for the command line.
import { IN_WALL } from "./profile.js";

/** @import { Profile } from "./profile.js" */
/** @import { State } from "./state.js" */

/**
 * @typedef {Pick<State, "metric" | "from" | "until" | "threads" | "idle">} Filter
 *
 * @typedef {object} Selection
 * @property {Uint32Array} rows of the profile's samples, in order of time unless they stand for blocks of memory
 * @property {Float64Array} weights of those, with waits clipped to the range
 * @property {number} total
 * @property {number} unselectedTotal of the metric
 * @property {import("../common/numbers.js").Unit} [unit] if it is not of the state's metric
 */

/**
 * For each of the profile's threads, whether it passes.
 * @param {Profile} profile
 * @param {Pick<Filter, "threads" | "idle">} filter
 */
export function selectThreads(profile, { threads, idle }) {
    const chosen = new Set(threads);
    return Uint8Array.from(profile.threads.idle, (isIdle, row) => (
        +((idle || !isIdle) && (!chosen.size || chosen.has(row)))));
}

/**
 * @param {Profile} profile
 * @param {Filter} filter
 * @returns {Selection}
 */
export function select(profile, filter) {
    const { heap } = profile, { metric, from, until } = filter, selection = selectSamples(profile, filter);
    if (!heap || !["live", "peak"].includes(metric) || (!from && until === Infinity)) return selection;
    // What a range holds may have been allocated before it, or freed after it.
    const threads = selectThreads(profile, filter);
    const held = metric === "live" ? heap.liveIn(threads, filter) : heap.heldAt(threads, heap.whole.peak(filter).time);
    return { ...selection, ...held };
}

/**
 * @param {Profile} profile
 * @param {Filter} filter
 * @returns {Selection}
 */
function selectSamples(profile, filter) {
    const { time, weight, thread, metric, flags, wait } = profile.samples;
    const lengths = profile.waits.length;
    const { from, until } = filter;
    const threads = selectThreads(profile, filter);
    const wanted = profile.findMetric(filter.metric);
    const alsoWanted = filter.metric === "wall" ? IN_WALL : 0;
    const rows = new Uint32Array(time.length);
    const weights = new Float64Array(time.length);
    let count = 0, total = 0, unselectedTotal = 0;
    for (let row = 0; row < time.length; row++) {
        if (metric[row] !== wanted && !(flags[row] & alsoWanted)) continue;
        let part = weight[row];
        unselectedTotal += part;
        const start = time[row], length = lengths[wait[row]];
        if (!threads[thread[row]] || start >= until || (length ? start + length <= from : start < from)) continue;
        if (start < from || start + length > until) {
            part = Math.round(part / length * (Math.min(start + length, until) - Math.max(start, from)));
        }
        rows[count] = row;
        weights[count++] = part;
        total += part;
    }
    return { rows: rows.subarray(0, count), weights: weights.subarray(0, count), total, unselectedTotal };
}
