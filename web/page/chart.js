// One thread's stacks in order of time, as boxes.

/** @import { Shape } from "./shape.js" */
/** @import { Span } from "./time_span.js" */
/** @import { Track, Tracks } from "./tracks.js" */

/**
 * Neighbouring columns that have a node in common.
 * @typedef {object} Box
 * @property {number} node of the shape
 * @property {number} left
 * @property {number} right
 * @property {number} piece one of those that it has
 * @property {number} waiting how many of its columns wait
 * @property {boolean} sampled whether it is the cause of sampled waits, which never share a box with exact ones
 */

/** Samples up to so many periods apart meet in the middle. */
const JOINED_PERIODS = 2.5;

/** A track as pieces of time. An exact wait keeps its place, and a sample gets what is free around it. */
export class Chart {
    /**
     * @param {Tracks} tracks
     * @param {Track} track
     * @param {Shape} shape
     * @param {string} metric "cpu" and "wait" leave the other out
     */
    constructor(tracks, track, shape, metric) {
        this.tracks = tracks;
        this.shape = shape;
        const count = track.end - track.first;
        this.start = new Float64Array(count);
        this.end = new Float64Array(count);
        this.item = new Uint32Array(count);
        this.count = 0;
        const typicalGap = (track.died - track.born) / count || 1;
        for (let item = track.first; item < track.end; item++) {
            if (metric === (tracks.state[item] ? "cpu" : "wait")) continue;
            this.add(track, item, tracks.isTimed ? Math.abs(tracks.weight[item]) : typicalGap);
        }
    }

    /**
     * @param {Track} track
     * @param {number} item
     * @param {number} period
     */
    add(track, item, period) {
        const { time, reach, exact } = this.tracks;
        const edge = (/** @type {number} */ neighbour, /** @type {number} */ side) => {
            const alone = time[item] + side * period / 2;
            if (neighbour < track.first || neighbour >= track.end) return alone;
            const other = side < 0 ? reach[neighbour] : time[neighbour];
            if (exact[neighbour]) return Math.abs(other - time[item]) <= 1.5 * period ? other : alone;
            return Math.abs(other - time[item]) <= JOINED_PERIODS * period ? (other + time[item]) / 2 : alone;
        };
        const start = Math.max(exact[item] ? time[item] : edge(item - 1, -1), this.end[this.count - 1] ?? 0);
        const end = exact[item] ? reach[item] : edge(item + 1, 1);
        if (end <= start) return;
        this.start[this.count] = start;
        this.end[this.count] = end;
        this.item[this.count++] = item;
    }

    /**
     * The first piece that ends after this time, or the count.
     * @param {number} time
     */
    seek(time) {
        let low = 0;
        for (let high = this.count; low < high;) {
            const middle = (low + high) >>> 1;
            if (this.end[middle] <= time) low = middle + 1;
            else high = middle;
        }
        return low;
    }

    /** @param {number} piece */
    nodeOf(piece) {
        return this.shape.nodeOfSample[this.tracks.sample[this.item[piece]]];
    }

    /**
     * The nodes of a piece's functions, outermost first.
     * @param {number} piece
     */
    pathOf(piece) {
        const { shape, tracks: { profile } } = this, path = [];
        for (let node = this.nodeOf(piece); profile.isFunction(shape.frame[node]); node = shape.parent[node]) {
            path.push(node);
        }
        return path.reverse();
    }

    /**
     * A column shows the piece at its middle, or else one beside that, so the work does not grow with the samples.
     * @param {Span} span
     * @param {number} width
     * @returns {Box[][]} by depth, then by time
     */
    layOut({ from, until }, width) {
        const { tracks } = this, step = (until - from) / width;
        /** @type {Box[][]} */
        const rows = [];
        /** @type {number[]} */
        let path = [];
        for (let x = 0, last = -1; x < width; x++) {
            const left = from + x * step, middle = this.seek(left + step / 2);
            const piece = middle < this.count && this.start[middle] < left + step ? middle : middle - 1;
            if (piece < 0 || this.end[piece] <= left) continue;
            if (last < 0 || this.nodeOf(piece) !== this.nodeOf(last)) path = this.pathOf(piece);
            last = piece;
            const waits = tracks.state[this.item[piece]] > 0;
            const sampledDepth = waits && !tracks.exact[this.item[piece]] ? path.length - 1 : -1;
            path.forEach((node, depth) => {
                const row = rows[depth] ??= [], sampled = depth === sampledDepth;
                let box = row.at(-1);
                if (box?.node !== node || box.right !== x || box.sampled !== sampled) {
                    row.push(box = { node, left: x, right: x, piece, waiting: 0, sampled });
                }
                box.right++;
                box.waiting += +waits;
            });
        }
        return rows;
    }

    /**
     * All the unbroken time that a node has around a piece, in sight or not.
     * @param {number} node
     * @param {number} piece
     */
    measure(node, piece) {
        const { parent } = this.shape, { start, end, tracks } = this;
        const has = (/** @type {number} */ other) => {
            let inner = this.nodeOf(other);
            while (inner > node) inner = parent[inner];
            return inner === node;
        };
        let first = piece, last = piece, samples = 0, waits = 0;
        while (first > 0 && end[first - 1] === start[first] && has(first - 1)) first--;
        while (last + 1 < this.count && end[last] === start[last + 1] && has(last + 1)) last++;
        for (let i = first; i <= last; i++) {
            if (tracks.exact[this.item[i]]) waits++;
            else samples++;
        }
        return { from: start[first], until: end[last], samples, waits };
    }
}
