// Gets a function's source and instructions (src/render/viewer_listing.c): from the server, or from inside the page.
import { selectThreads } from "./selection.js";

/** @import { Unit } from "../common/numbers.js" */
/** @import { App } from "./app.js" */
/** @import { Profile } from "./profile.js" */

/**
 * @typedef {[name: string, file: number, line: number]} Place a function, a row of the files or -1, and a line or 0
 *
 * @typedef {object} Instruction
 * @property {string} at
 * @property {string} text
 * @property {boolean} [starts] if it does not follow the one before
 * @property {number} [self]
 * @property {number} [calls]
 * @property {string} [to] where it jumps
 * @property {[name: string, total: number][]} [callees]
 * @property {Place[]} [places] outermost first; absent if they are those of the one before
 *
 * @typedef {{symbol: string, binary: string, inlined: boolean, total: number, problem: string,
 *     instructions: Instruction[]}} Body
 *
 * @typedef {object} Listing
 * @property {string} name
 * @property {string} metric
 * @property {Unit} unit
 * @property {number} whole the weight of all that is selected
 * @property {number} total
 * @property {number} self
 * @property {number} inlined
 * @property {number} selfSamples
 * @property {number} bodyCount
 * @property {[Place, self: number, total: number][]} lines
 * @property {boolean} interpreted if so, it has no instructions
 * @property {Body[]} bodies
 * @property {{path: string, problem: string, mayDiffer: boolean, text: [line: number, text: string][]}[]} files
 *
 * @typedef {object} Embedded
 * @property {{name: string, metric: string, start: number, end: number}[]} listings the hottest first, for each metric
 * @property {number} sourceLines
 * @property {boolean} noSource
 */

export const NO_CODE = "This file was exported without code; 'dwell view' shows that of any function.";

/**
 * What an exported file holds.
 * @param {Profile} profile
 * @returns {Embedded | undefined}
 */
export function embeddedCode({ pack }) {
    return pack.about.code;
}

/**
 * As code_desk_answer() reads it.
 * @param {App} app
 * @param {string} name
 */
export function codeRequest({ profile, state }, name) {
    const { from, until, kernel, threads, idle } = state;
    let chosen = "all";
    if (threads.length || !idle) {
        const passes = selectThreads(profile, state), digits = new Uint8Array(Math.ceil(passes.length / 4));
        passes.forEach((passed, row) => digits[row >> 2] |= passed << (row & 3));
        chosen = Array.from(digits, (digit) => digit.toString(16)).join("");
    }
    const range = from || until < Infinity ? [from, Math.min(until, Number.MAX_SAFE_INTEGER)].map(Math.round) : [0, 0];
    return ["code", profile.findMetric(state.metric), ...range, +kernel, chosen,
        `=${encodeURIComponent(name)}`].join("/");
}

/**
 * The listing, or why there is none.
 * @param {App} app
 * @param {string} name
 * @returns {Promise<Listing | string>}
 */
export async function loadListing(app, name) {
    const { profile, state } = app, embedded = embeddedCode(profile);
    if (profile.pack.about.servesCode) {
        const response = await fetch(codeRequest(app, name)).catch(() => null);
        if (!response) return "dwell view does not answer. Has it been stopped?";
        const answer = response.ok ? await response.json() : { problem: await response.text() };
        return answer.problem ? `There is no code to show: ${answer.problem}.` : answer;
    }
    if (!embedded) return NO_CODE;
    const known = embedded.listings.filter((listing) => listing.name === name);
    const { start, end } = known.find(({ metric }) => metric === state.metric) ?? known[0] ?? {};
    if (!end) return "This file holds the code of only the hottest functions; 'dwell view' shows that of any.";
    return JSON.parse(new TextDecoder().decode(profile.pack.column("code").subarray(start, end)));
}
