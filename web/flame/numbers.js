// Numbers as src/render/quantity.c and flame_words.c write them.
/* exported formatCount, formatShare, formatValue */
"use strict";

const SCALES = {
    nanoseconds: { step: 1000, units: ["ns", "us", "ms", "s"] },
    bytes: { step: 1024, units: ["B", "KiB", "MiB", "GiB", "TiB"] },
};

/** @param {number} count */
function formatCount(count) {
    const digits = Math.abs(count) < 1000 ? { maximumSignificantDigits: 4 } : { maximumFractionDigits: 0 };
    return count.toLocaleString("en-US", digits);
}

/**
 * Never rounds a part to nothing or to the whole.
 * @param {number} share
 */
function formatShare(share) {
    if (share > 0 && share < 0.0001) return "<0.01%";
    if (share > 0.9999 && share < 1 - 1e-12) return ">99.99%";
    return `${(100 * share).toFixed(2)}%`;
}

/**
 * @param {number} value
 * @param {FlameData["unit"]} unit
 */
function formatValue(value, unit) {
    if (unit === "count") return formatCount(value);
    const { step, units } = SCALES[unit];
    let power = 0;
    for (; power < units.length - 1 && Math.abs(value) >= step - 0.5; power++) value /= step;
    const whole = Math.abs(value) >= 99.95 || (power === 0 && Number.isInteger(value));
    const digits = whole ? formatCount(Math.round(value)) : value.toFixed(Math.abs(value) >= 9.995 ? 1 : 2);
    return `${digits} ${units[power]}`;
}
