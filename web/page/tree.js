// A shape with the weights of a selection, and the sums that are made from it.
import { KIND } from "./profile.js";

/** @import { Profile } from "./profile.js" */
/** @import { Selection } from "./selection.js" */
/** @import { Shape } from "./shape.js" */

/**
 * By frame, but for `frames`, which lists the functions that are present.
 * @typedef {Record<"self" | "total" | "waiting", Float64Array> & {present: Uint8Array, frames: number[]}} Functions
 *
 * @typedef {object} Matches
 * @property {Uint8Array} frames whether each frame matches
 * @property {Uint8Array} above for each node, whether it or a caller matches
 * @property {Uint8Array} within for each node, whether it or a callee matches, and has any weight
 * @property {number} total of the stacks that have a match, however many
 * @property {number} count of the frames that match and have any weight
 */

export class Tree {
    /**
     * @param {Profile} profile
     * @param {Shape} shape
     * @param {Selection} selection
     */
    constructor(profile, shape, { rows, weights }) {
        this.profile = profile;
        this.shape = shape;
        const { count, nodeOfSample } = shape;
        this.self = new Float64Array(count);
        for (let i = 0; i < rows.length; i++) this.self[nodeOfSample[rows[i]]] += weights[i];

        this.total = this.sumCallees(this.self.slice());
        /** What a width stands for: the total, but with negative weights counted by their magnitude. */
        this.size = weights.some((weight) => weight < 0) ? this.sumCallees(this.self.map(Math.abs)) : this.total;
        /** The part of the size that is in waits. */
        this.waiting = this.findWaits();
        /** @type {Functions | undefined} */
        this.cachedFunctions = undefined;
    }

    /** @param {Float64Array} values */
    sumCallees(values) {
        const { parent } = this.shape;
        for (let node = values.length - 1; node > 0; node--) values[parent[node]] += values[node];
        return values;
    }

    findWaits() {
        const { frame, count } = this.shape, { kind } = this.profile.frames;
        const waiting = new Float64Array(count);
        if (!kind.includes(KIND.wait)) return waiting;
        for (let node = 1; node < count; node++) {
            if (kind[frame[node]] === KIND.wait) waiting[node] = Math.abs(this.self[node]);
        }
        return this.sumCallees(waiting);
    }

    /** Self and total cost by frame, and the functions that have any. A recursion counts once in a total. */
    get functions() {
        if (this.cachedFunctions) return this.cachedFunctions;
        const { frame, count, outermost, frameCount } = this.shape;
        const [self, total, waiting] = [0, 0, 0].map(() => new Float64Array(frameCount));
        const present = new Uint8Array(frameCount);
        for (let node = 1; node < count; node++) {
            if (!this.size[node]) continue;
            present[frame[node]] = 1;
            self[frame[node]] += this.self[node];
            if (!outermost[node]) continue;
            total[frame[node]] += this.total[node];
            waiting[frame[node]] += this.waiting[node];
        }
        const frames = [...present.keys()].filter((row) => present[row] && this.profile.isFunction(row));
        return (this.cachedFunctions = { self, total, waiting, present, frames });
    }

    /**
     * @param {Uint8Array} frames whether each matches
     * @returns {Matches}
     */
    match(frames) {
        const { parent, frame, count } = this.shape;
        const above = new Uint8Array(count), within = new Uint8Array(count);
        markDown(parent, frame, frames, above);
        markUp(parent, frame, frames, this.size, within);
        const found = this.functions.present.reduce((sum, one, row) => sum + (one & frames[row]), 0);
        return { frames, above, within, total: sumMarked(this.self, above), count: found };
    }

    /**
     * The matching nodes that have no match among their callers, the largest first.
     * @param {Matches} matches
     */
    outermostMatches({ above }) {
        const { parent, count } = this.shape, nodes = [];
        for (let node = 1; node < count; node++) {
            if (above[node] && !above[parent[node]] && this.size[node]) nodes.push(node);
        }
        return nodes.sort((a, b) => this.size[b] - this.size[a]);
    }
}

// A search runs these three at each key. They have no branches, which matches would make hard to predict.

/** @type {(parent: Uint32Array, frame: Uint32Array, frames: Uint8Array, marks: Uint8Array) => void} */
function markDown(parent, frame, frames, marks) {
    for (let node = 1; node < marks.length; node++) marks[node] = marks[parent[node]] | frames[frame[node]];
}

/** @type {(parent: Uint32Array, frame: Uint32Array, frames: Uint8Array, size: Float64Array, to: Uint8Array) => void} */
function markUp(parent, frame, frames, size, marks) {
    for (let node = marks.length - 1; node > 0; node--) {
        marks[parent[node]] |= marks[node] |= frames[frame[node]] & +(size[node] > 0);
    }
}

/** @type {(values: Float64Array, marks: Uint8Array) => number} */
function sumMarked(values, marks) {
    let sum = 0;
    for (let node = 0; node < marks.length; node++) sum += values[node] * marks[node];
    return sum;
}

/**
 * Which frames a search finds. It ignores case unless it has a capital, and is plain text unless it is an expression.
 * @param {Profile} profile
 * @param {string} search
 */
export function matchFrames(profile, search) {
    const flags = /[A-Z]/.test(search.replace(/\\./g, "")) ? "" : "i";
    let expression;
    try {
        expression = new RegExp(search, flags);
    } catch {
        expression = new RegExp(search.replace(/\W/g, "\\$&"), flags);
    }
    const { name } = profile.frames;
    const frames = new Uint8Array(name.length);
    for (let frame = 1; frame < name.length; frame++) frames[frame] = +expression.test(name[frame]);
    return frames;
}
