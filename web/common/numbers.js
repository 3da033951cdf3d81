// Numbers as src/render/quantity.c and flame_words.c write them.

/** @typedef {"count" | "nanoseconds" | "bytes"} Unit */

const SCALES = {
    nanoseconds: { step: 1000, units: ["ns", "us", "ms", "s"] },
    bytes: { step: 1024, units: ["B", "KiB", "MiB", "GiB", "TiB"] },
};

const SMALL_COUNT = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 4 });
const LARGE_COUNT = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/**
 * Rounds an exact half to even, as printf does and toFixed() does not.
 * @param {number} value
 * @param {number} decimals
 */
function toFixed(value, decimals) {
    const exact = value.toFixed(decimals + 40);
    return /[02468]50{39}$/.test(exact) ? exact.slice(0, -40) : value.toFixed(decimals);
}

/** @param {number} count */
export function formatCount(count) {
    return (Math.abs(count) < 1000 ? SMALL_COUNT : LARGE_COUNT).format(count);
}

/**
 * As in a table: one decimal. Never rounds a part to nothing or to the whole.
 * @param {number} part
 * @param {number} whole
 */
export function formatPercent(part, whole) {
    const percent = 100 * (part / whole);
    if (!(whole > 0 && Math.abs(percent) < 1e6)) return "-";
    if (percent > 0 && percent < 0.05) return "<0.1%";
    if (percent >= 99.95 && percent < 100 - 1e-10) return ">99.9%";
    return `${toFixed(percent, 1)}%`;
}

/**
 * As in a flame graph, where a pixel is less than 0.1%: two decimals.
 * @param {number} share
 */
export function formatShare(share) {
    if (share > 0 && share < 0.0001) return "<0.01%";
    if (share > 0.9999 && share < 1 - 1e-12) return ">99.99%";
    return `${toFixed(100 * share, 2)}%`;
}

/**
 * @param {number} value
 * @param {Unit} unit
 */
export function formatValue(value, unit) {
    if (unit === "count") return formatCount(value);
    const { step, units } = SCALES[unit];
    let power = 0;
    for (; power < units.length - 1 && Math.abs(value) >= step - 0.5; power++) value /= step;
    const whole = Math.abs(value) >= 99.95 || (power === 0 && Number.isInteger(value));
    const rounded = Math.sign(value) * Math.round(Math.abs(value));
    const digits = whole ? formatCount(rounded) : toFixed(value, Math.abs(value) >= 9.995 ? 1 : 2);
    return `${digits} ${units[power]}`;
}
