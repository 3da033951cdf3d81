// The blocks of memory and the resident sizes of src/render/viewer_memory.c. src/profile/heap.c has the same sums.

/** @import { Profile } from "./profile.js" */
/** @import { Span } from "./time_span.js" */

/**
 * A row of `dwell report --table leaks --json`, with a few frames, innermost first, in place of its stack.
 * @typedef {object} Leak
 * @property {number} id
 * @property {string} verdict
 * @property {number} bytes
 * @property {number} [bytes_standard_error]
 * @property {number} [bytes_per_second]
 * @property {number} [sigmas]
 * @property {number} teardown_bytes
 * @property {number} until when its bytes were live
 * @property {number} mean_age_ns
 * @property {number} stacks
 * @property {number[]} levels
 * @property {string} [process]
 * @property {{name: string, own: boolean, file: string, line: number}[]} frames
 *
 * @typedef {object} Memory
 * @property {number} intervalBytes
 * @property {string} caveats
 * @property {boolean} tooShort
 * @property {number} leastRate
 * @property {number} teardownNs
 * @property {number} teardownBytes
 * @property {Record<string, {rows: number, bytes: number, rate: number}>} sums by verdict
 * @property {Leak[]} leaks
 *
 * @typedef {{rows: Uint32Array, weights: Float64Array, total: number}} Weights
 */

/** enum block_fate */
const FATE = { held: 0, freed: 1, orphaned: 2, unknown: 3 };
/** enum block_flag */
const FLAG = { atPeak: 1, beganEarlier: 4 };

/** A sum that changes in steps: `values[i]` holds from `times[i]` on. */
export class Curve {
    /**
     * @param {number[]} times
     * @param {number[]} changes
     */
    constructor(times, changes) {
        /** @type {number[]} */
        this.times = [];
        /** @type {number[]} */
        this.values = [];
        let sum = 0;
        for (const step of Uint32Array.from(times.keys()).sort((a, b) => times[a] - times[b])) {
            if (times[step] !== this.times.at(-1)) this.times.push(times[step]);
            this.values[this.times.length - 1] = sum += changes[step];
        }
    }

    /**
     * The step that holds at a moment; -1 before the first.
     * @param {number} time
     */
    stepAt(time) {
        let low = 0, high = this.times.length;
        while (low < high) {
            const middle = (low + high) >>> 1;
            if (this.times[middle] <= time) low = middle + 1;
            else high = middle;
        }
        return low - 1;
    }

    /** @param {number} time */
    at(time) {
        return this.values[this.stepAt(time)] ?? 0;
    }

    /**
     * The first moment of a span at which it is highest.
     * @param {Span} span
     */
    peak({ from, until }) {
        const { times, values } = this, peak = { time: from, value: this.at(from) };
        for (let step = this.stepAt(from) + 1; times[step] < until; step++) {
            if (values[step] > peak.value) Object.assign(peak, { time: times[step], value: values[step] });
        }
        return peak;
    }
}

export class Heap {
    /** @param {Profile} profile */
    constructor(profile) {
        this.profile = profile;
        /** @type {Memory} */
        this.about = profile.pack.about.memory;
        const column = (/** @type {string} */ name) => profile.pack.column(`blocks.${name}`);
        /** `anchor` is a row of the samples that has the block's stack and thread; `leak` is an id, or 0. */
        this.blocks = { time: column("time"), end: column("end"), bytes: column("bytes"), anchor: column("anchor"),
            fate: column("fate"), leak: column("leak") };
        this.footprints = ["time", "bytes", "pid"].map((name) => profile.pack.column(`footprints.${name}`));
        /** @type {Curve | undefined} */
        this.cachedWhole = undefined;
    }

    get whole() {
        return (this.cachedWhole ??= this.curve(() => true));
    }

    /** @param {(block: number) => unknown} counts */
    curve(counts) {
        const { time, end, bytes } = this.blocks, times = [], changes = [];
        for (let block = 0; block < time.length; block++) {
            if (!counts(block)) continue;
            times.push(time[block], end[block]);
            changes.push(bytes[block], -bytes[block]);
        }
        return new Curve(times, changes);
    }

    /** @param {number} block */
    threadOf(block) {
        return this.profile.samples.thread[this.blocks.anchor[block]];
    }

    /**
     * Of the processes of some threads. A reading holds until the next, and a last one for as long as the one before.
     * @param {Uint8Array} threads
     */
    resident(threads) {
        const [time, bytes, pid] = this.footprints, times = [], changes = [];
        const wanted = new Set(this.profile.threads.pid.filter((_, row) => threads[row]));
        /** @type {Map<number, {row: number, gap: number}>} */
        const latest = new Map();
        for (const row of time.keys()) {
            if (!wanted.has(pid[row])) continue;
            const last = latest.get(pid[row]);
            times.push(time[row]);
            changes.push(bytes[row] - (last ? bytes[last.row] : 0));
            latest.set(pid[row], { row, gap: last ? time[row] - time[last.row] : 1 });
        }
        for (const { row, gap } of latest.values()) {
            times.push(time[row] + gap);
            changes.push(-bytes[row]);
        }
        return new Curve(times, changes);
    }

    /**
     * @param {Uint8Array} threads
     * @param {(block: number) => boolean} counts
     * @param {ArrayLike<number>} bytes or another column to add up
     * @returns {Weights}
     */
    sum(threads, counts, bytes = this.blocks.bytes) {
        const { anchor } = this.blocks, sums = new Map();
        let total = 0;
        for (let block = 0; block < bytes.length; block++) {
            if (!counts(block) || !threads[this.threadOf(block)]) continue;
            sums.set(anchor[block], (sums.get(anchor[block]) ?? 0) + bytes[block]);
            total += bytes[block];
        }
        return { rows: Uint32Array.from(sums.keys()), weights: Float64Array.from(sums.values()), total };
    }

    /**
     * @param {Uint8Array} threads
     * @param {number} moment
     * @param {ArrayLike<number>} [column]
     */
    heldAt(threads, moment, column) {
        const { time, end } = this.blocks;
        return this.sum(threads, (block) => time[block] <= moment && moment < end[block], column);
    }

    /**
     * What a recording of the span alone would have as live.
     * @param {Uint8Array} threads
     * @param {Span} span
     * @param {ArrayLike<number>} [column]
     */
    liveIn(threads, { from, until }, column) {
        const { time, end, fate } = this.blocks;
        return this.sum(threads, (block) => time[block] < until && end[block] >= from &&
            fate[block] !== FATE.unknown && (end[block] >= until || fate[block] !== FATE.freed), column);
    }

    /**
     * The variances of sampling, in place of the weights of a metric. Null unless that is an estimate of memory.
     * @param {Uint8Array} threads
     * @param {Span & {metric: string}} filter
     */
    variances(threads, filter) {
        const { metric, from, until } = filter, { time } = this.blocks, { pack } = this.profile;
        if (!this.about.intervalBytes || !["alloc", "allocations", "live", "peak"].includes(metric)) return null;
        const column = pack.column(metric === "allocations" ? "blocks.callsVariance" : "blocks.bytesVariance");
        const flags = pack.column("blocks.flags");
        if (metric === "live") return this.liveIn(threads, filter, column);
        if (metric !== "peak") {
            return this.sum(threads, (block) => !(flags[block] & FLAG.beganEarlier) &&
                time[block] >= from && time[block] < until, column);
        }
        if (from || until !== Infinity) return this.heldAt(threads, this.whole.peak(filter).time, column);
        return this.sum(threads, (block) => (flags[block] & FLAG.atPeak) !== 0, column);
    }
}
