// Activity as stacked columns. Height tells busy from idle, so that colour does not have to.
import { ALIVE, CHANNELS, ESTIMATED } from "./activity.js";
import { paintOf, swatch, themed } from "./colours.js";
import { make } from "./dom.js";
import { labelOf } from "./parts.js";
import { BUSY_STATES, STATES } from "./tracks.js";

const IDLE_HEIGHT = 0.3;
const STRIPE = 5;

/** @param {number} state */
function lookOf(state) {
    return state ? STATES[state] : "running";
}

/** @param {number} state */
export function stateLabel(state) {
    return [swatch(lookOf(state)), state ? labelOf(STATES[state]) : "running"];
}

/**
 * Stripes of the background, to lay over what is an estimate.
 * @param {CanvasRenderingContext2D} context
 */
export function hatching(context) {
    const tile = make("canvas", { width: STRIPE, height: STRIPE });
    const pen = /** @type {CanvasRenderingContext2D} */ (tile.getContext("2d"));
    pen.fillStyle = themed("background");
    pen.globalAlpha = 0.65;
    for (let i = 0; i < 2 * STRIPE; i++) {
        pen.fillRect((i + Math.floor(i / STRIPE)) % STRIPE, STRIPE - 1 - i % STRIPE, 1, 1);
    }
    return /** @type {CanvasPattern} */ (context.createPattern(tile, "repeat"));
}

/**
 * The most of the first `states` at any one step, but for a share of the busy steps, which may be spikes.
 * @param {Float64Array} activity
 * @param {number} states
 * @param {number} spikes
 */
export function peakOf(activity, states, spikes = 0) {
    const sums = new Float64Array(activity.length / CHANNELS - 1).map((sum, step) => {
        const at = step * CHANNELS;
        for (let state = 0; state < states; state++) sum += activity[at + state] + activity[at + ESTIMATED + state];
        return sum;
    }).filter((sum) => sum > 1e-6).sort();
    return sums.at(-1 - Math.floor(spikes * sums.length)) ?? 0;
}

export class ActivityPainter {
    /**
     * @param {CanvasRenderingContext2D} context
     * @param {Set<number>} drawn gains each channel that is drawn
     */
    constructor(context, drawn) {
        this.context = context;
        this.drawn = drawn;
        this.hatch = hatching(context);
        this.life = themed("hover");
    }

    /**
     * A column for each CSS pixel.
     * @param {Float64Array} activity
     * @param {{bottom: number, height: number, full: number, states: number}} shape `full` threads fill the height
     */
    draw(activity, { bottom, height, full, states }) {
        const count = activity.length / CHANNELS - 1, floors = new Float64Array(count);
        const present = new Uint8Array(CHANNELS);
        for (let i = 0; i < activity.length; i++) if (activity[i] > 1e-6) present[i % CHANNELS] = 1;
        this.context.fillStyle = this.life;
        this.drawRuns(count, bottom, () => 0, (x) => +(activity[x * CHANNELS + ALIVE] > 1e-6));
        for (let state = 0; state < states; state++) {
            for (const channel of state ? [state, ESTIMATED + state] : [state]) {
                if (!present[channel]) continue;
                const scale = height / full * (state < BUSY_STATES ? 1 : IDLE_HEIGHT);
                const tops = floors.map((floor, x) => {
                    const value = activity[x * CHANNELS + channel];
                    // However briefly a thread ran, it shows.
                    return value > 1e-6 ? Math.min(height, Math.max(floor + value * scale, +!state)) : floor;
                });
                for (const fill of [paintOf(lookOf(state)).fill, ...channel === state ? [] : [this.hatch]]) {
                    this.context.fillStyle = fill;
                    if (this.drawRuns(count, bottom, (x) => floors[x], (x) => tops[x])) this.drawn.add(channel);
                }
                floors.set(tops);
            }
        }
    }

    /**
     * Fills between two heights, on whole pixels of the display. Returns whether there was anything to fill.
     * @param {number} count
     * @param {number} bottom
     * @param {(x: number) => number} floorAt
     * @param {(x: number) => number} topAt
     */
    drawRuns(count, bottom, floorAt, topAt) {
        const scale = devicePixelRatio, snap = (/** @type {number} */ value) => Math.round(value * scale) / scale;
        let any = false;
        for (let start = 0, end = 1; start < count; start = end++) {
            const floor = snap(floorAt(start)), top = snap(topAt(start));
            if (top === floor) continue;
            while (end < count && snap(floorAt(end)) === floor && snap(topAt(end)) === top) end++;
            this.context.fillRect(snap(start), bottom - top, snap(end) - snap(start), top - floor);
            any = true;
        }
        return any;
    }
}

/**
 * The key to what was drawn.
 * @param {Set<number>} channels
 * @param {string} running what to call the first state
 */
export function activityKey(channels, running) {
    const states = [...STATES.keys()].filter((state) => channels.has(state) || channels.has(ESTIMATED + state));
    const title = "Short waits were sampled here: their amount is an estimate, and their places are not known";
    return [
        [...channels].some((channel) => channel >= ESTIMATED) &&
            make("span", { title }, make("span", "swatch hatched"), "estimated"),
        ...states.map((state) => make("span", {}, ...state ? stateLabel(state) : [swatch("running"), running])),
    ];
}
