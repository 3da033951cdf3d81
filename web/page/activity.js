// What threads were doing in each of a row of equal steps of time.
//
// Exact waits go where they were. The time between them is shared out by the samples in a cell of several sampling
// periods: those of the CPU, and those of short waits, which are kept apart so that they can be drawn as estimates.
import { STATES } from "./tracks.js";

/** @import { Track, Tracks } from "./tracks.js" */
/** @typedef {{from: number, step: number, count: number}} Grid */

/** A step has a value for each state, then one for each as estimated from sampled waits, then the threads alive. */
export const ESTIMATED = STATES.length;
export const ALIVE = 2 * STATES.length;
export const CHANNELS = ALIVE + 1;

const CELL_PERIODS = 8;
/** Samples that miss a cell's free time by less than this are taken to cover it. The rest is left unexplained. */
const NOISE = { periods: 3, share: 0.15 };
/** Times are kept to a microsecond. */
const ROUNDING_NS = 2000;

/** Sums of weights and of spans, at a cost for each that does not depend on its length. */
class Sums {
    /** @param {Grid} grid */
    constructor(grid) {
        this.grid = grid;
        this.values = new Float64Array((grid.count + 1) * CHANNELS);
        this.rises = new Int32Array((grid.count + 1) * CHANNELS);
    }

    /**
     * @param {number} channel
     * @param {number} start
     * @param {number} end
     */
    addSpan(channel, start, end) {
        const { from, step, count } = this.grid;
        const left = Math.max(0, (start - from) / step), right = Math.min(count, (end - from) / step);
        if (left >= right) return;
        const first = Math.floor(left), last = Math.floor(right);
        this.rises[first * CHANNELS + channel]++;
        this.rises[last * CHANNELS + channel]--;
        this.values[first * CHANNELS + channel] -= left - first;
        this.values[last * CHANNELS + channel] += right - last;
    }

    finish() {
        const { rises, values } = this;
        for (let i = CHANNELS; i < rises.length; i++) rises[i] += rises[i - CHANNELS];
        for (let i = 0; i < values.length; i++) values[i] += rises[i];
        return values;
    }
}

/**
 * In threads: 1 is one thread for a whole step.
 * @param {Tracks} tracks
 * @param {Track[]} members
 * @param {Grid} grid
 */
function sumUp(tracks, members, grid) {
    const { time, weight, state, exact } = tracks, { from, step, count } = grid;
    const sums = new Sums(grid), { values } = sums, until = from + step * count;
    for (const track of members) {
        sums.addSpan(ALIVE, track.born, track.died);
        for (let item = tracks.seek(track, from); item < track.end && time[item] < until; item++) {
            if (exact[item]) sums.addSpan(state[item], time[item], time[item] + weight[item]);
            else if (time[item] >= from) {
                const channel = state[item] && ESTIMATED + state[item];
                values[Math.floor((time[item] - from) / step) * CHANNELS + channel] += weight[item] / step;
            }
        }
    }
    return sums.finish();
}

/**
 * The part of a step in which threads were alive, and in no exact wait.
 * @param {Float64Array} values
 * @param {number} at
 */
function freeAt(values, at) {
    let free = values[at + ALIVE];
    for (let state = 1; state < ESTIMATED; state++) free -= values[at + state];
    return free;
}

/**
 * @param {Tracks} tracks
 * @param {Track[]} members
 * @param {Grid} grid
 * @returns {Float64Array} CHANNELS values for each step, in threads
 */
export function measureActivity(tracks, members, grid) {
    const { from, step, count } = grid, { period } = tracks;
    const values = sumUp(tracks, members, grid);
    // Cells keep their place in time, so that panning does not change an estimate.
    const size = Math.max(step, CELL_PERIODS * period), start = size > step ? from - from % size : from;
    const cells = size === step ? values.slice()
        : sumUp(tracks, members, { from: start, step: size, count: Math.ceil(step * count / size) + 1 });
    for (let i = 0; i < count; i++) {
        const at = i * CHANNELS, cell = Math.floor((from + (i + 0.5) * step - start) / size) * CHANNELS;
        if (!tracks.profile.about.hasWaits) {
            values[at] = tracks.isTimed ? Math.min(cells[cell], members.length) : cells[cell];
            continue;
        }
        const free = freeAt(values, at), room = freeAt(cells, cell);
        let seen = cells[cell];
        for (let channel = ESTIMATED; channel < ALIVE; channel++) seen += cells[cell + channel];
        const covered = tracks.isWhole && room - seen < NOISE.periods * period / size + NOISE.share * room;
        const scale = free * step < Math.min(ROUNDING_NS, step / 2) ? 0
            : free / (covered ? seen : Math.max(room, seen));
        values[at] = seen ? cells[cell] * scale : covered && scale ? free : 0;
        for (let channel = ESTIMATED; channel < ALIVE; channel++) {
            values[at + channel] = seen && cells[cell + channel] * scale;
        }
    }
    return values;
}
