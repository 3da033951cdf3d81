// What a thread was doing at a moment, in words.
import { formatCount, formatPercent, formatValue } from "../common/numbers.js";
import { ESTIMATED } from "./activity.js";
import { counted, make } from "./dom.js";
import { KIND } from "./profile.js";
import { stateLabel } from "./timeline_paint.js";
import { STATES, trackLabel } from "./tracks.js";

/** @import { Child } from "./dom.js" */
/** @import { Profile } from "./profile.js" */
/** @import { Lane, Track, Tracks } from "./tracks.js" */

/** enum wait_flag */
const WAIT = { beganEarlier: 1, unfinished: 2, preempted: 4, interruptWoke: 8, ownerDead: 32 };
const MAX_FRAMES = 5;
const MAX_NAME_LENGTH = 70;
const MAX_CANDIDATES = 2000;

/** @param {number} length */
export function formatDuration(length) {
    return formatValue(Math.round(length), "nanoseconds");
}

/**
 * Innermost first: the library call, then the program's own frames.
 * @param {Profile} profile
 * @param {number} stack
 * @param {number} most
 */
function stackLines({ stacks, frames }, stack, most) {
    const own = [];
    let call = 0, innermost = 0;
    for (let row = stack; row && own.length < most; row = stacks.caller[row]) {
        const frame = stacks.frame[row], kind = frames.kind[frame];
        if (kind !== KIND.wait) innermost ||= frame;
        if (kind === KIND.wait || kind === KIND.kernel) continue;
        if (!frames.runtime[frame]) own.push(frame);
        else if (!own.length) call = frame;
    }
    const shown = call || !own.length ? [call || innermost, ...own] : own;
    return shown.filter(Boolean).slice(0, most).map((frame, index) => {
        const name = frames.name[frame], end = name.length > MAX_NAME_LENGTH ? "…" : "";
        return make("div", "name", `${index ? "← " : ""}${name.slice(0, MAX_NAME_LENGTH)}${end}`);
    });
}

/**
 * Rows of a tooltip: how long a wait was, what it was for, and who ended it.
 * @param {Tracks} tracks
 * @param {number} item
 * @returns {Child[][]}
 */
export function waitRows(tracks, item) {
    const { profile } = tracks, { waits } = profile, row = profile.samples.wait[tracks.sample[item]];
    const flags = waits.flags[row], length = waits.length[row], waker = waits.wakerThread[row];
    const remarks = [flags & WAIT.beganEarlier && "began earlier", flags & WAIT.unfinished && "unfinished",
        flags & WAIT.preempted && "preempted",
        !tracks.exact[item] && length &&
            `sampled, stands for about ${formatCount(Math.round(tracks.weight[item] / length))}`];
    const rows = [
        ["Waits", make("span", {}, ...stateLabel(tracks.state[item]), ", ",
            [formatDuration(length), ...remarks].filter(Boolean).join(", "))],
        ["For", profile.subjects.name[waits.subject[row]]],
        [profile.causeOf(profile.samples.stack[tracks.sample[item]]) === "lock" ? "Held by" : "Joins",
            waits.ownerTid[row] && `thread ${waits.ownerTid[row]}${flags & WAIT.ownerDead ? ", which is gone" : ""}`],
        ["Woken by", flags & WAIT.interruptWoke ? "a timer or a device" : waker && make("div", {},
            trackLabel(tracks.trackOfThread[waker]), ...stackLines(profile, waits.wakerStack[row], 3))],
    ];
    return /** @type {Child[][]} */ (rows.filter(([, value]) => value));
}

/**
 * The item that best stands for a step of a track: the exact wait that has most of it, or else the nearest sample.
 * @param {Tracks} tracks
 * @param {Track} track
 * @param {number} time
 * @param {number} step
 * @param {number} state what the step mostly was
 */
function findItem(tracks, track, time, step, state) {
    const near = Math.max(step, 4 * tracks.period), first = tracks.seek(track, time - near);
    let best = -1, bestScore = -near;
    for (let item = first; item < Math.min(track.end, first + MAX_CANDIDATES); item++) {
        const start = tracks.time[item];
        if (start > time + step + near) break;
        const overlap = Math.min(start + tracks.weight[item], time + step) - Math.max(start, time);
        const score = !tracks.exact[item] ? -Math.abs(start - time - step / 2) : overlap > 0 ? overlap : -Infinity;
        if (tracks.state[item] === state && score > bestScore) [best, bestScore] = [item, score];
    }
    return best;
}

/**
 * Rows of a tooltip for one column of a lane.
 * @param {Tracks} tracks
 * @param {Lane} lane
 * @param {{time: number, step: number, values: Float64Array}} column
 * @returns {Child[][]}
 */
export function momentRows(tracks, lane, { time, step, values }) {
    const { profile } = tracks, alone = lane.tracks.length === 1;
    const parts = [...STATES.keys()].map((state) => ({ state, value: values[state] + values[ESTIMATED + state] }))
        .filter(({ value }) => value > 1e-6).sort((a, b) => b.value - a.value);
    const shares = parts.map(({ state, value }) => {
        const amount = !tracks.isTimed ? `${formatValue(value * step, tracks.metric.unit)} ${tracks.metric.name}`
            : alone ? formatPercent(value, 1) : counted(Number(value.toPrecision(value < 100 ? 2 : 6)), "thread");
        const estimated = values[ESTIMATED + state] > 0 || (!state && !profile.about.hasWaits && tracks.isTimed);
        return make("div", {}, ...stateLabel(state), ` ${estimated ? "~" : ""}${amount}`);
    });
    if (!parts.length) {
        const alive = lane.tracks.some(({ born, died }) => born <= time && time <= died);
        return [[alive || !profile.about.hasWaits ? "No samples here." : "Not seen at this time."]];
    }
    const item = alone ? findItem(tracks, lane.tracks[0], time, step, parts[0].state) : -1;
    const waits = item >= 0 && parts[0].state > 0;
    /** @type {Child[][]} */
    const rows = waits && tracks.exact[item] && parts.length === 1 ? [] : [["State", make("div", {}, ...shares)]];
    if (item < 0) return rows;
    const stack = stackLines(profile, profile.samples.stack[tracks.sample[item]], MAX_FRAMES);
    const [first, ...rest] = waits ? waitRows(tracks, item) : [];
    return [...rows, ...first ? [first] : [], [tracks.exact[item] ? "In" : "Nearest sample", make("div", {}, ...stack)],
        ...rest];
}
