// A profile type's totals as rates that mean something: cores, waiting threads, bytes a second.
import { formatValue } from "../common/numbers.js";
import { HOUR, MINUTE } from "./times.js";

/** @import { Type } from "./api.js" */

const RATE = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });

/** Seconds a second are so many of these. */
const OCCUPANTS = new Map([["cpu", "cores"], ["wall", "threads"]]);

/**
 * @param {Type} type
 * @param {number} total
 * @param {number} seconds
 */
export function rateOf({ isLevel, unit }, total, seconds) {
    return isLevel ? total : total / seconds / (unit === "nanoseconds" ? 1e9 : 1);
}

/** @param {Type} type */
export function rateName({ isLevel, unit, metric }) {
    if (isLevel) return metric;
    return unit === "nanoseconds" ? OCCUPANTS.get(metric) ?? "waiting threads" : `${metric} a second`;
}

/**
 * @param {Type} type
 * @param {number} rate
 */
export function formatRate({ isLevel, unit }, rate) {
    return unit === "bytes" || (unit === "nanoseconds" && isLevel) ? formatValue(rate, unit) : RATE.format(rate);
}

/**
 * A day's total has too many seconds to take in.
 * @param {Type} type
 * @param {number} total
 */
export function formatTotal({ unit }, total) {
    const seconds = unit === "nanoseconds" ? total / 1e9 : 0;
    if (seconds >= HOUR) return `${RATE.format(seconds / HOUR)} h`;
    return seconds >= 10 * MINUTE ? `${RATE.format(seconds / MINUTE)} min` : formatValue(total, unit);
}

/**
 * What to call each type: by its metric, unless another has the same.
 * @param {Type[]} types
 * @returns {[id: string, name: string][]}
 */
export function typeNames(types) {
    return types.map(({ id, metric }) => (
        [id, types.filter((other) => other.metric === metric).length > 1 ? `${metric} (${id})` : metric]));
}
