// Times of day and lengths of time, in Unix seconds and the browser's zone.

/** @typedef {[from: number, until: number]} Range */

export const MINUTE = 60;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** @type {Record<string, number>} */
const UNITS = { s: 1, m: MINUTE, h: HOUR, d: DAY, w: 7 * DAY };

/** The usual intervals between pushes divide each, and the longer ones suit the store's rollups. */
const STEPS = [30, ...[1, 2, 5, 15, 30].map((n) => n * MINUTE), ...[1, 2, 4, 12, 24].map((n) => n * HOUR)];
const MAX_STEPS = 300;

/** @param {number} least */
export function roundStep(least) {
    return STEPS.find((step) => step >= least) ?? Math.ceil(least / DAY) * DAY;
}

/** @param {Range} range */
export function stepFor([from, until]) {
    return roundStep((until - from) / MAX_STEPS);
}

/**
 * Reads "now", "now-6h", Unix seconds, or a date with or without a time; NaN for anything else.
 * @param {string} text
 * @param {number} now
 */
export function parseTime(text, now) {
    const relative = /^now(?:-(\d{1,9})([smhdw]))?$/.exec(text);
    if (relative) return Math.max(0, now - (relative[1] ? Number(relative[1]) * UNITS[relative[2]] : 0));
    if (/^\d{9,10}$/.test(text)) return Number(text);
    const date = /^(\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d(?::\d\d)?) ?(Z|[+-]\d\d:\d\d)?)?$/.exec(text);
    // Date.parse() would take 30 February for a day in March.
    if (!date || new Date(date[1]).getUTCDate() !== Number(date[1].slice(8))) return NaN;
    const time = Date.parse(`${date[1]}T${date[2] ?? "00:00"}${date[3] ?? ""}`) / 1000;
    return time >= 1e8 && time < 1e10 ? time : NaN;
}

/**
 * A range that moves with the clock ends on a whole step, so that an update leaves the chart's columns as they were.
 * @param {string} from
 * @param {string} until
 * @param {number} now
 * @returns {Range}
 */
export function resolveRange(from, until, now) {
    /** @type {Range} */
    const exact = [parseTime(from, now), parseTime(until, now)];
    const wrong = [from, until].find((_, i) => Number.isNaN(exact[i]));
    if (wrong !== undefined) throw new Error(`"${wrong}" is no time: write 2030-01-31 14:00, now or now-6h`);
    if (exact[0] >= exact[1]) throw new Error("the range must begin before it ends");
    const step = stepFor(exact), end = (Math.floor(now / step) + 1) * step;
    return [parseTime(from, end), parseTime(until, end)];
}

/**
 * How far the clock on the wall is ahead of UTC.
 * @param {number} time
 */
export function zoneOffset(time) {
    return -MINUTE * new Date(1000 * time).getTimezoneOffset();
}

/**
 * "2030-01-31 14:00", with seconds if it has any.
 * @param {number} time
 */
export function formatTime(time) {
    return new Date(1000 * (time + zoneOffset(time))).toISOString().slice(0, time % MINUTE ? 19 : 16).replace("T", " ");
}

/** @param {Range} range */
export function formatRange(range) {
    const [from, until] = range.map(formatTime);
    return `${from} to ${until.startsWith(from.slice(0, 11)) ? until.slice(11) : until}`;
}

/**
 * "45 s", "2 h 30 min".
 * @param {number} seconds
 */
export function formatLength(seconds) {
    if (seconds < MINUTE - 0.5) return `${Number(seconds.toPrecision(2))} s`;
    const [large, small, names] = seconds >= 2 * DAY ? [DAY, HOUR, ["d", "h"]]
        : seconds >= HOUR - 0.5 ? [HOUR, MINUTE, ["h", "min"]] : [MINUTE, 1, ["min", "s"]];
    const rounded = Math.round(seconds / small) * small, rest = rounded % large / small;
    return `${Math.floor(rounded / large)} ${names[0]}${rest ? ` ${rest} ${names[1]}` : ""}`;
}
