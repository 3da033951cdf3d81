// The requests to the server. Addresses are relative, so that a proxy may put it under a prefix.
import { Pack } from "../page/pack.js";

/** @import { Unit } from "../common/numbers.js" */
/** @import { Range } from "./times.js" */

/**
 * @typedef {object} Type a profile type, and what dwell makes of it
 * @property {string} id
 * @property {string} metric
 * @property {Unit} unit
 * @property {number} factor brings the querier's values into that unit
 * @property {boolean} isLevel as bytes in use are, which are averaged over time and not summed
 *
 * @typedef {{now: number, newest: number, types: Type[]}} Catalog times are Unix seconds, here and everywhere
 * @typedef {{type: Type, selector: string, range: Range}} Question
 * @typedef {{name: string, totals: number[]}} Group its total in each step, in the type's `unit`; NaN without data
 */

/** Without the user and password that the page may have been opened with, which fetch() refuses. */
export const HOME = new URL(".", location.origin + location.pathname).href;

/**
 * @param {string} path
 * @param {RequestInit} options
 */
async function request(path, options) {
    const response = await fetch(HOME + path, options).catch(() => {
        throw new Error("the server cannot be reached");
    });
    if (response.ok) return response;
    const text = await response.text(), type = response.headers.get("Content-Type") ?? "";
    const cause = type.includes("json") ? JSON.parse(text).message : type.startsWith("text/plain") && text.trim();
    throw new Error(cause || `the answer was ${response.status} ${response.statusText}`.trim());
}

/**
 * @param {string} method of Pyroscope's querier
 * @param {Range} range
 * @param {object} fields
 * @param {AbortSignal} signal
 */
async function callQuerier(method, [from, until], fields, signal) {
    const headers = { "Content-Type": "application/json", Accept: "application/json; allow-utf8-labelnames=true" };
    const body = JSON.stringify({ ...fields, start: 1000 * from, end: 1000 * until });
    return (await request(`querier.v1.QuerierService/${method}`, { method: "POST", headers, body, signal })).json();
}

/**
 * @param {AbortSignal} signal
 * @returns {Promise<Catalog>}
 */
export async function getCatalog(signal) {
    return (await request("page/catalog", { signal })).json();
}

/**
 * The names of the labels, or the values of one.
 * @param {Question} question
 * @param {string} name
 * @param {AbortSignal} signal
 * @returns {Promise<string[]>}
 */
export async function getLabels({ type, selector, range }, name, signal) {
    const matchers = [selector, `{__profile_type__=${JSON.stringify(type.id)}}`];
    const { names = [] } = await (name ? callQuerier("LabelValues", range, { matchers, name }, signal)
        : callQuerier("LabelNames", range, { matchers }, signal));
    return name ? names : names.filter((/** @type {string} */ known) => !known.startsWith("__"));
}

/**
 * Totals over time: one group, or the largest by a label's values.
 * @param {Question} question
 * @param {{step: number, by?: string, limit?: number}} grouping
 * @param {AbortSignal} signal
 * @returns {Promise<Group[]>}
 */
export async function getTotals({ type, selector, range }, { step, by, limit }, signal) {
    const fields = { profileTypeID: type.id, labelSelector: selector, step, groupBy: by ? [by] : [], limit };
    const { series = [] } = await callQuerier("SelectSeries", range, fields, signal);
    return series.map((/** @type {any} */ { labels = [], points = [] }) => {
        const totals = new Array(Math.ceil((range[1] - range[0]) / step)).fill(NaN);
        for (const { timestamp, value = 0 } of points) {
            totals[Math.round((timestamp / 1000 - range[0]) / step) - 1] = value * type.factor;
        }
        return { name: labels[0]?.value ?? "", totals };
    });
}

/**
 * @param {Question} question
 * @param {Record<string, string | number>} more
 */
function parametersOf({ type, selector, range: [from, until] }, more = {}) {
    const entries = Object.entries({ type: type.id, selector, from, until, ...more });
    return new URLSearchParams(entries.map(([name, value]) => [name, String(value)]));
}

/**
 * How long a profile of the slowest sender is; 0 if none says.
 * @param {Question} question
 * @param {AbortSignal} signal
 * @returns {Promise<number>}
 */
export async function getPeriod(question, signal) {
    return (await (await request(`page/period?${parametersOf(question)}`, { signal })).json()).seconds;
}

/** @param {Question} question */
export function fileAddress(question) {
    return `${HOME}page/profile.dwell?${parametersOf(question)}`;
}

/**
 * The pack of a profile or, with a base, of a comparison.
 * @param {Question} question
 * @param {Question | null} base
 * @param {string} scale
 * @param {AbortSignal} signal
 */
export async function getPack(question, base, scale, signal) {
    const against = base && { baseSelector: base.selector, baseFrom: base.range[0], baseUntil: base.range[1], scale };
    const path = `page/${against ? "comparison" : "profile"}?${parametersOf(question, against ?? {})}`;
    return new Pack(await (await request(path, { signal })).arrayBuffer());
}
