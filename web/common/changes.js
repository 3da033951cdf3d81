// The numbers of a comparison, as src/render/diff_words.c writes them.
import { formatCount, formatValue } from "./numbers.js";

/** @import { Unit } from "./numbers.js" */
/** @typedef {[base: number, next: number, baseSelf: number, nextSelf: number, low?: number, high?: number]} Change */

/**
 * A cost in a comparison.
 * @param {number} cost
 * @param {Unit} unit
 * @param {number} whole above zero if shares of it are compared
 */
export function formatCost(cost, unit, whole) {
    if (!cost) return "0";
    if (whole) return `${(100 * cost / whole).toFixed(2)}%`;
    return formatValue(unit === "count" && Math.abs(cost) >= 10 ? Math.round(cost) : cost, unit);
}

/**
 * @param {number} growth
 * @param {(cost: number) => string} format
 */
export function formatGrowth(growth, format) {
    return growth ? `${growth > 0 ? "+" : "-"}${format(Math.abs(growth))}` : "0";
}

/**
 * @param {number} base
 * @param {number} next
 */
export function formatRelative(base, next) {
    if (base === next) return "0%";
    if (!base || !next) return base ? "gone" : "new";
    const percent = 100 * (next - base) / Math.abs(base);
    if (Math.abs(percent) >= 1000) return `${formatCount(Math.round(1 + percent / 100))}x`;
    return `${percent > 0 ? "+" : ""}${Math.max(percent, -99.9).toFixed(percent < 99.95 ? 1 : 0)}%`;
}

/**
 * A tooltip's rows.
 * @param {Change} change
 * @param {boolean} significant
 * @param {(cost: number) => string} format
 */
export function describeChange([base, next, baseSelf, nextSelf, low = NaN, high = NaN], significant, format) {
    const row = (/** @type {string} */ label, /** @type {number} */ from, /** @type {number} */ to) => (
        [label, format(from), format(to), formatGrowth(to - from, format), formatRelative(from, to)]);
    const interval = `${formatGrowth(low, format)} to ${formatGrowth(high, format)}`;
    return [
        ["", "Base", "New", "Change", ""],
        row("Total", base, next),
        ...Number.isNaN(low) ? [] : [["Interval", "", "", interval, significant ? "beyond noise" : "within noise"]],
        row("Self", baseSelf, nextSelf),
    ];
}
