// One row of a trace: slices in order of time that do not overlap. A walk over it costs by the pixel, not by the slice.

/** @import { Trace } from "./trace.js" */
/** @typedef {{from: number, until: number, width: number}} Sight */

/** Time in a lane is summed as busy, woken, preempted and uninterruptible. */
const SUMS = 4;
/** By the state of a thread; -1 for none. Any other kind of slice is busy. */
const SUM_OF_STATE = [0, 1, 2, -1, 3, -1];
const MIN_BOX_PIXELS = 3;
/** After a column with so many, the next is twice as wide. */
const CROWDED_SLICES = 4;

/**
 * The first index in a range for which a test holds, or its end. It holds for all later ones too.
 * @param {number} low
 * @param {number} high
 * @param {(index: number) => boolean} holds
 */
export function firstWhere(low, high, holds) {
    while (low < high) {
        const middle = (low + high) >>> 1;
        if (holds(middle)) high = middle;
        else low = middle + 1;
    }
    return low;
}

/**
 * The same for a sorted array and a least value, in steps that grow, since the answer is near.
 * @param {Float64Array} values
 * @param {number} low
 * @param {number} least
 * @param {number} step the first
 */
function gallop(values, low, least, step) {
    let high = low + step;
    for (; high < values.length && values[high] < least; step *= 2) {
        low = high + 1;
        high = low + step;
    }
    high = Math.min(high, values.length);
    while (low < high) {
        const middle = (low + high) >>> 1;
        if (values[middle] < least) low = middle + 1;
        else high = middle;
    }
    return low;
}

export class TraceLane {
    /**
     * @param {Trace} trace
     * @param {number} row
     */
    constructor(trace, row) {
        const { rows, members, slices } = trace;
        this.trace = trace;
        this.row = row;
        this.kind = rows.kind[row];
        this.owner = rows.owner[row];
        this.members = members.subarray(rows.first[row], rows.end[row]);
        this.slices = slices;
        /** What each slice's colour stands for, once it has been drawn: see Trace.tintOf(). */
        this.tints = new Uint8Array(0);
        /** @type {{start: Float64Array, end: Float64Array, sum: Int8Array, before: Float64Array} | null} */
        this.summary = null;
    }

    /** Made when the lane is first drawn. `before` has the sums of all earlier slices. */
    summarise() {
        const { members, slices } = this, count = members.length, before = new Float64Array((count + 1) * SUMS);
        const start = new Float64Array(count), end = new Float64Array(count), sum = new Int8Array(count);
        this.tints = new Uint8Array(count);
        for (let i = 0; i < count; i++) {
            this.tints[i] = this.trace.tintOf(members[i], this.kind);
            const kind = slices.kind[members[i]];
            start[i] = slices.start[members[i]];
            end[i] = slices.end[members[i]];
            sum[i] = kind < SUM_OF_STATE.length ? SUM_OF_STATE[kind] : 0;
            for (let k = 0; k < SUMS; k++) {
                before[(i + 1) * SUMS + k] = before[i * SUMS + k] + (k === sum[i] ? end[i] - start[i] : 0);
            }
        }
        return (this.summary = { start, end, sum, before });
    }

    /**
     * The index of the first slice that reaches a time.
     * @param {number} time
     */
    seek(time) {
        return firstWhere(0, this.members.length, (i) => this.slices.end[this.members[i]] >= time);
    }

    /**
     * The mean number of pixels from one slice in sight to the next.
     * @param {Sight} sight
     */
    spacing({ from, until, width }) {
        const { members, slices: { start } } = this, first = this.seek(from), last = this.seek(until) - 1;
        if (last <= first) return Infinity;
        return (start[members[last]] - start[members[first]]) / (last - first) * width / (until - from);
    }

    /**
     * -1 if it is not here.
     * @param {number} slice
     */
    indexOf(slice) {
        const { members, slices: { start, end } } = this;
        for (let i = this.seek(end[slice]); start[members[i]] <= start[slice]; i++) if (members[i] === slice) return i;
        return -1;
    }

    /**
     * The slice at a time, or else the nearest within `reach`, or -1.
     * @param {number} time
     * @param {number} reach
     */
    find(time, reach) {
        const { members, slices: { start, end } } = this, next = this.seek(time);
        const after = next < members.length ? start[members[next]] - time : Infinity;
        const before = next ? time - end[members[next - 1]] : Infinity;
        return Math.min(before, after) > reach ? -1 : members[after <= before ? next : next - 1];
    }

    /**
     * Visits each slice that is wide enough to be a box, and each other column of pixels that has any.
     * @param {Sight} sight
     * @param {(index: number, left: number, right: number) => void} onBox
     * @param {(index: number, left: number, right: number, shares: Float64Array) => void} onColumn gets one of its
     * slices, and the share of its time that each sum has; it is `onBox` unless it is given
     * @param {boolean} isFair whether that slice must be the one in its middle, and so likely of what fills it
     */
    walk({ from, until, width }, onBox, onColumn = onBox, isFair = false) {
        const { start, end, sum, before } = this.summary ?? this.summarise();
        const hasLengths = before.subarray(-SUMS).some(Boolean);
        const scale = width / (until - from), step = 1 / scale, shares = new Float64Array(SUMS);
        let i = gallop(end, 0, from, end.length);
        for (let x = 0, stride = 1; i < start.length && start[i] < until && x < width;) {
            x = Math.min(width - 1, Math.max(x, Math.floor((start[i] - from) * scale)));
            if ((end[i] - start[i]) * scale >= MIN_BOX_PIXELS) {
                const right = Math.min(width, Math.floor((end[i] - from) * scale));
                if (right > x) onBox(i, x, right);
                x = Math.max(x, right);
                i++;
                continue;
            }
            const pixels = stride >= CROWDED_SLICES && x + 1 < width ? 2 : 1, left = from + x * step;
            const right = left + pixels * step, next = gallop(start, i + 1, right, stride);
            const shown = isFair ? Math.max(i, gallop(start, i, (left + right) / 2, stride) - 1) : i;
            if (hasLengths) {
                const first = i && end[i - 1] > left ? i - 1 : i, last = next - 1, unit = scale / pixels;
                for (let k = 0; k < SUMS; k++) shares[k] = (before[next * SUMS + k] - before[first * SUMS + k]) * unit;
                if (sum[first] >= 0) shares[sum[first]] -= Math.max(0, left - start[first]) * unit;
                if (sum[last] >= 0) shares[sum[last]] -= Math.max(0, end[last] - right) * unit;
            }
            onColumn(shown, x, x + pixels, shares);
            x += pixels;
            stride = next - i;
            i = end[next - 1] > right ? next - 1 : next;
        }
    }
}
