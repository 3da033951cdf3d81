// A shape with the weights of a selection, and the sums that are made from it.
import { KIND } from "./profile.js";

/** @import { Profile } from "./profile.js" */
/** @import { Selection } from "./selection.js" */
/** @import { Shape } from "./shape.js" */

/**
 * By frame, but for `frames`, which lists the functions that are present.
 * @typedef {Record<"self" | "total" | "waiting", Float64Array> & {present: Uint8Array, frames: number[]}} Functions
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
}
