// The call tree that src/render/flame.c puts in the file, and the questions that the page asks of it.

/**
 * @typedef {object} FlameData
 * @property {"count" | "nanoseconds" | "bytes"} unit
 * @property {string[]} binaries
 * @property {[qualifier: string, rest: string, kind: string, shade: number, binary: number][]} frames
 * @property {number[]} nodes depth first, three numbers each: frame, depth and self weight
 * @property {(import("../common/changes.js").Change | null)[]} [changes] of each node, in a comparison
 * @property {boolean} [shares] whether it compares shares
 *
 * @typedef {{name: string, rest: string, kind: string, shade: number, binary: string}} Frame
 *
 * Adjacent siblings with all that they call: the nodes from `first` up to, but without, `end`.
 * @typedef {{first: number, end: number}} Span
 *
 * @typedef {object} Matches
 * @property {boolean[]} frames whether each frame matches
 * @property {Uint32Array} before for each node, how many nodes before it match
 */

export class Tree {
    /** @param {FlameData} data */
    constructor(data) {
        this.unit = data.unit;
        this.changes = data.changes;
        this.shares = data.shares;
        /** @type {Frame[]} */
        this.frames = data.frames.map(([qualifier, rest, kind, shade, binary]) => (
            { name: qualifier + rest, rest, kind, shade, binary: data.binaries[binary] }));

        this.count = data.nodes.length / 3;
        this.frame = new Uint32Array(this.count);
        this.depth = new Uint32Array(this.count);
        this.parent = new Uint32Array(this.count);
        this.self = new Float64Array(this.count);
        const path = [];
        for (let node = 0; node < this.count; node++) {
            [this.frame[node], this.depth[node], this.self[node]] = data.nodes.slice(3 * node, 3 * node + 3);
            path[this.depth[node]] = node;
            this.parent[node] = node && path[this.depth[node] - 1];
        }

        /** Whether the profile had more nodes than the file holds. */
        this.partial = this.frame.some((frame) => this.frames[frame].kind === "omitted");

        this.end = this.frame.map((_, node) => node + 1);
        this.total = this.self.slice();
        /** What a node's width stands for: its total, but with negative weights counted by their magnitude. */
        this.size = this.self.map(Math.abs);
        this.deepest = this.depth.slice();
        for (let node = this.count - 1; node > 0; node--) {
            const parent = this.parent[node];
            this.end[parent] = Math.max(this.end[parent], this.end[node]);
            this.deepest[parent] = Math.max(this.deepest[parent], this.deepest[node]);
            this.total[parent] += this.total[node];
            this.size[parent] += this.size[node];
        }
    }

    /** @param {number} node */
    frameOf(node) {
        return this.frames[this.frame[node]];
    }

    /**
     * @param {number} node
     * @returns {Span}
     */
    spanOf(node) {
        return { first: node, end: this.end[node] };
    }

    /**
     * @param {number} node
     * @returns {Span}
     */
    calleesOf(node) {
        return { first: node + 1, end: this.end[node] };
    }

    /** @param {Span} span */
    siblings({ first, end }) {
        const nodes = [];
        for (let node = first; node < end; node = this.end[node]) nodes.push(node);
        return nodes;
    }

    /**
     * @param {Float64Array} values
     * @param {Span} span
     */
    sum(values, span) {
        return this.siblings(span).reduce((sum, node) => sum + values[node], 0);
    }

    /**
     * Whether two numbers from outside are a span that can be drawn.
     * @param {Span} span
     */
    isDrawable(span) {
        const { first, end } = span;
        return Number.isInteger(first) && first >= 0 && first < end && end <= this.end[this.parent[first]] &&
            this.end[this.siblings(span).pop() ?? 0] === end && this.sum(this.size, span) > 0;
    }

    /**
     * The deepest node that holds most of `node`.
     * @param {number} node
     */
    dominantDescendant(node) {
        let deepest = node;
        for (let other = node; other < this.end[node]; other++) {
            if (this.size[other] > this.size[node] / 2) deepest = other;
        }
        return deepest;
    }

    /**
     * @param {(name: string) => boolean} test
     * @returns {Matches}
     */
    match(test) {
        const frames = this.frames.map(({ name, kind }) => kind !== "root" && kind !== "omitted" && test(name));
        const before = new Uint32Array(this.count + 1);
        for (let node = 0; node < this.count; node++) before[node + 1] = before[node] + +frames[this.frame[node]];
        return { frames, before };
    }

    /**
     * The matching nodes with no match among their callers in `span`.
     * @param {Matches} matches
     * @param {Span} span
     */
    outermostMatches(matches, { first, end }) {
        const nodes = [];
        for (let node = first; node < end;) {
            const matching = matches.frames[this.frame[node]];
            if (matching) nodes.push(node);
            node = matching ? this.end[node] : node + 1;
        }
        return nodes;
    }

    /**
     * The share of `span` whose stacks have a match, however many.
     * @param {Matches} matches
     * @param {Span} span
     */
    matchedShare(matches, span) {
        for (let node = this.parent[span.first]; node; node = this.parent[node]) {
            if (matches.frames[this.frame[node]]) return 1;
        }
        const matched = this.outermostMatches(matches, span).reduce((sum, node) => sum + this.size[node], 0);
        return matched / this.sum(this.size, span);
    }
}
