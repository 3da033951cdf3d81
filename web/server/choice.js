// What is asked of the server. It lives in the address's query, as the state of the views lives in its fragment.
import { SERVICE } from "./matchers.js";
import { DAY, HOUR, resolveRange } from "./times.js";

/** @import { Catalog, Question } from "./api.js" */
/** @import { Range } from "./times.js" */

const DEFAULT_CHOICE = {
    /** The id of a profile type; CPU time if it is empty. */
    type: "",
    selector: "{}",
    /** The range of the chart, as parseTime() takes it. */
    from: "now-1h",
    until: "now",
    /** The label that splits the chart. */
    by: SERVICE,
    /** The part of the chart that the views show, as "FROM-UNTIL"; all of it if this is empty. */
    part: "",
    /** One of AGAINST. */
    against: "",
    basePart: "",
    baseSelector: "",
    /** "rate", "series" or "shares"; the server chooses if it is empty. */
    scale: "",
};

/** @typedef {typeof DEFAULT_CHOICE} Choice */

/** What a selection may be compared with. @type {[string, string][]} */
export const AGAINST = [
    ["", "nothing"],
    ["range", "another range"],
    ["previous", "the time just before"],
    ["hour", "an hour before"],
    ["day", "a day before"],
    ["week", "a week before"],
    ["labels", "other labels"],
];

const SHIFTS = new Map([["hour", HOUR], ["day", DAY], ["week", 7 * DAY]]);

export function readChoice() {
    const given = new URLSearchParams(location.search);
    const entries = Object.entries(DEFAULT_CHOICE).map(([key, fallback]) => [key, given.get(key) ?? fallback]);
    const choice = /** @type {Choice} */ (Object.fromEntries(entries));
    return AGAINST.some(([id]) => id === choice.against) ? choice : { ...choice, against: "" };
}

/** @param {Choice} choice */
export function addressOf(choice) {
    const changed = Object.entries(choice).filter(([key, text]) => text !== DEFAULT_CHOICE[/** @type {"by"} */ (key)]);
    return `${location.pathname.replace(/.*\//, "./")}${changed.length ? `?${new URLSearchParams(changed)}` : ""}`;
}

/**
 * @param {string} text
 * @returns {Range | null}
 */
function parsePart(text) {
    const [from, until] = /^\d{9,10}-\d{9,10}$/.test(text) ? text.split("-").map(Number) : [];
    return from < until ? [from, until] : null;
}

/**
 * A choice, with its times worked out.
 * @typedef {object} Plan
 * @property {Choice} choice
 * @property {number} now
 * @property {Question} charted
 * @property {Question} shown
 * @property {Range | null} part
 * @property {Question | null} base null also while it has yet to be chosen
 * @property {number} shift by how much the base is earlier, if it follows the shown range
 */

/**
 * Throws if the choice makes no sense.
 * @param {Choice} choice
 * @param {Catalog} catalog with a type at least
 * @returns {Plan}
 */
export function planOf(choice, { now, types }) {
    const usual = types.find(({ metric }) => metric === "cpu") ?? types[0];
    const type = choice.type ? types.find(({ id }) => id === choice.type) : usual;
    if (!type) throw new Error(`the server has no profiles of the type ${choice.type}`);
    const charted = { type, selector: choice.selector, range: resolveRange(choice.from, choice.until, now) };
    const part = parsePart(choice.part), basePart = parsePart(choice.basePart);
    const shown = { ...charted, range: part ?? charted.range }, [from, until] = shown.range;
    const shift = choice.against === "previous" ? until - from : SHIFTS.get(choice.against) ?? 0;
    /** @type {Question | null} */
    let base = null;
    if (shift) base = { ...shown, range: [Math.max(0, from - shift), Math.max(1, until - shift)] };
    else if (choice.against === "range" && basePart) base = { ...shown, range: basePart };
    else if (choice.against === "labels" && choice.baseSelector) base = { ...shown, selector: choice.baseSelector };
    return { choice, now, charted, shown, part, base, shift };
}
