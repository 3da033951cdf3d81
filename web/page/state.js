// All that decides what the page shows. It lives in the address, so that Back and links work.

/** A field's default also gives its type in the address: a string, a number, a boolean or a list of numbers. */
export const DEFAULT_STATE = {
    view: "",

    // Which samples count.
    metric: "",
    from: 0,
    until: Infinity,
    /** Rows of the profile's threads; all if empty. @type {number[]} */
    threads: [],
    idle: true,

    // How their stacks read.
    kernel: true,
    inlined: true,
    native: false,
    byThread: false,
    recursion: true,
    inverted: false,

    search: "",
    /** The chosen function; 0 for none. */
    frame: 0,
    /** The frames that lead to where the flame graph is zoomed. @type {number[]} */
    zoom: [],
    /** If the zoom is to some of the callees there: the first, and the end. @type {number[]} */
    span: [],
    byName: false,
    sort: "self",
    reversed: false,

    /** The span of time that the timeline has in sight. */
    left: 0,
    right: Infinity,
    /** How many of its rows show: "few", "many" or "none". */
    lanes: "few",
    byStart: false,
    /** The pools of threads that are open, each by a row of its first thread. @type {number[]} */
    pools: [],
    /** A row of the thread in the flame chart; the busiest if that is not selected. */
    charted: -1,
    /** The id of the chosen lock; the worst if that has no waits. */
    lock: -1,
    /** The moment whose memory is shown; the peak if it is not in the range. */
    moment: -1,
    /** The id of the chosen row of the leaks; 0 for none. */
    leak: 0,
    /** Callers and callees as lists, and not as graphs. */
    listed: false,

    /** In a trace: the chosen slice, the pinned bands, the folded headings, and the threads to show. */
    slice: -1,
    /** @type {number[]} */
    pins: [],
    /** @type {number[]} */
    folded: [],
    filter: "",
};

/** @typedef {typeof DEFAULT_STATE} State */

/** @param {unknown} value */
function encode(value) {
    return Array.isArray(value) ? value.join(".") : String(typeof value === "boolean" ? Number(value) : value);
}

/**
 * @param {string} text
 * @param {unknown} fallback
 */
function decode(text, fallback) {
    if (Array.isArray(fallback)) return text.split(".").filter((part) => /^\d+$/.test(part)).map(Number);
    if (typeof fallback === "boolean") return text === "1";
    if (typeof fallback === "number") return text && Number(text) >= 0 ? Number(text) : fallback;
    return text;
}

/**
 * @param {string} hash
 * @param {State} defaults
 */
export function parseState(hash, defaults) {
    const given = new URLSearchParams(hash.slice(1));
    const entries = Object.entries(defaults).map(
        ([key, fallback]) => [key, given.has(key) ? decode(given.get(key) ?? "", fallback) : fallback]);
    return /** @type {State} */ (Object.fromEntries(entries));
}

/**
 * @param {State} state
 * @param {Record<string, unknown>} defaults
 */
export function formatState(state, defaults) {
    const entries = Object.entries(state).map(([key, value]) => [key, encode(value)]);
    return `#${new URLSearchParams(entries.filter(([key, text]) => text !== encode(defaults[key])))}`;
}
