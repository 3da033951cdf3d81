// Each thread's samples in order of time, and the threads as the rows of a timeline.
import { IN_WALL } from "./profile.js";

/** @import { App } from "./app.js" */
/** @import { Profile } from "./profile.js" */

/** What a thread can be doing, in the order in which it is stacked. Any but the first is the cause of a wait. */
export const STATES = ["running", "cpu", "lock", "disk", "fault",
    "network", "pipe", "condition", "child", "poll", "sleep", "stopped", "other"];

/** In so many of the first states a thread has work to do. */
export const BUSY_STATES = 5;

/** A thread is idle if it is busy for less than this share of its life, or of what the busiest thread is. */
const IDLE_SHARE = 0.02;
const MIN_POOL = 3;

/**
 * A pair of process and thread ids, under whatever names.
 * @typedef {object} Track
 * @property {number[]} threads its rows in the profile
 * @property {number} pid
 * @property {number} tid
 * @property {string} name its last
 * @property {string} process
 * @property {number} first the first of its items in Tracks
 * @property {number} end
 * @property {number} born when it was first seen
 * @property {number} died
 * @property {number} running
 * @property {number} busy
 *
 * A row of the timeline.
 * @typedef {object} Lane
 * @property {Track[]} tracks
 * @property {string} name
 * @property {number} [pool] for a pool: the number by which the state says that it is open
 * @property {boolean} [inPool]
 */

/**
 * The metric that stands for running, in a profile that has no waits.
 * @param {Profile} profile
 */
function loadMetric(profile) {
    const cpu = profile.findMetric("cpu");
    return cpu >= 0 ? cpu : profile.findMetric(profile.about.opening.metric);
}

/** The columns are by track, then by time. */
export class Tracks {
    /** @param {Profile} profile */
    constructor(profile) {
        const { about, samples } = profile;
        this.profile = profile;
        this.metric = about.metrics[loadMetric(profile)];
        /** Whether weights are times. If not, only their density says anything. */
        this.isTimed = this.metric?.unit === "nanoseconds";
        this.period = about.frequencyHz ? 1e9 / about.frequencyHz : 0;
        /** Whether a thread was running whenever it had no wait. A selection by frames leaves other gaps. */
        this.isWhole = about.hasWaits && !about.selection.focus && !about.selection.ignore;

        /** @type {Track[]} */
        this.all = [];
        this.trackOfThread = this.joinThreads();
        const count = samples.time.length;
        this.sample = new Uint32Array(count);
        this.time = new Float64Array(count);
        /** The latest end of the track's items so far, for searching. */
        this.reach = new Float64Array(count);
        this.weight = new Float64Array(count);
        this.state = new Uint8Array(count);
        /** Whether it is a wait that weighs just its length. Any other item is a sample, which stands for more. */
        this.exact = new Uint8Array(count);
        this.hasSampledWaits = false;
        this.addSamples();
        this.busiestFirst = this.all.filter(({ first, end }) => first < end).sort((a, b) => (
            b.running - a.running || b.busy - a.busy || a.tid - b.tid));
    }

    joinThreads() {
        const { pid, tid } = this.profile.threads;
        /** @type {Map<string, Track>} */
        const known = new Map();
        return Array.from(pid, (_, row) => {
            let track = known.get(`${pid[row]} ${tid[row]}`);
            if (!track) {
                track = { threads: [], pid: pid[row], tid: tid[row], name: "", process: "", first: 0, end: 0,
                    born: Infinity, died: 0, running: 0, busy: 0 };
                known.set(`${pid[row]} ${tid[row]}`, track);
                this.all.push(track);
            }
            track.threads.push(row);
            return track;
        });
    }

    addSamples() {
        const { profile, trackOfThread, time, reach, weight, state, exact } = this, { samples } = profile;
        const lengths = profile.waits.length, wanted = loadMetric(profile);
        const counts = (/** @type {number} */ row) => samples.metric[row] === wanted || samples.flags[row] & IN_WALL;
        const stateOfFrame = Uint8Array.from(profile.frames.look, (look) => (
            Math.max(0, STATES.indexOf(profile.about.looks[look]))));
        const hasStates = stateOfFrame.some(Boolean);
        for (let row = 0; row < time.length; row++) if (counts(row)) trackOfThread[samples.thread[row]].end++;
        this.all.reduce((first, track) => {
            const size = track.end;
            track.first = track.end = first;
            return first + size;
        }, 0);
        for (let row = 0; row < time.length; row++) {
            if (!counts(row)) continue;
            const track = trackOfThread[samples.thread[row]], item = track.end++, length = lengths[samples.wait[row]];
            this.sample[item] = row;
            time[item] = samples.time[row];
            weight[item] = samples.weight[row];
            if (hasStates) state[item] = stateOfFrame[profile.stacks.frame[samples.stack[row]]];
            exact[item] = +(length > 0 && weight[item] <= length);
            reach[item] = track.died = Math.max(track.died, time[item] + (exact[item] ? length : 0));
            if (!state[item]) track.running += weight[item];
            else if (!exact[item]) this.hasSampledWaits = true;
            if (state[item] < BUSY_STATES) track.busy += weight[item];
        }
        for (const track of this.all) this.describe(track);
    }

    /** @param {Track} track */
    describe(track) {
        const { frames, threads, samples } = this.profile, seen = track.first < track.end;
        const row = seen ? samples.thread[this.sample[track.end - 1]] : track.threads[0];
        track.born = seen ? this.time[track.first] : 0;
        track.process = threads.processFrame[row] ? frames.name[threads.processFrame[row]] : "";
        track.name = threads.threadFrame[row] ? frames.name[threads.threadFrame[row]] : track.process || "thread";
    }

    /**
     * A track's first item that reaches this time, or its end.
     * @param {Track} track
     * @param {number} time
     */
    seek({ first, end }, time) {
        while (first < end) {
            const middle = (first + end) >>> 1;
            if (this.reach[middle] < time) first = middle + 1;
            else end = middle;
        }
        return first;
    }

    /**
     * Single threads, and pools of idle ones that differ only in their numbers.
     * @param {Track[]} tracks
     * @param {boolean} byStart
     * @param {number[]} openPools
     * @returns {Lane[]}
     */
    arrange(tracks, byStart, openPools) {
        const most = this.busiestFirst.reduce((busy, track) => Math.max(busy, track.busy), 0);
        /** @type {Map<string | Track, Track[]>} */
        const groups = new Map();
        for (const track of tracks) {
            const life = this.isTimed ? track.died - track.born : 0;
            const key = track.busy < IDLE_SHARE * Math.max(most, life) ? `${track.process}\n${roleOf(track)}` : track;
            if (!groups.get(key)?.push(track)) groups.set(key, [track]);
        }
        const rank = (/** @type {Track[]} */ members) => members.reduce((best, { born, busy, running }) => (
            Math.min(best, byStart ? born : -(running + (busy - running) / 4))), Infinity);
        return [...groups.values()]
            .flatMap((members) => members.length < MIN_POOL ? members.map((track) => [track]) : [members])
            .map((members) => ({ members, rank: rank(members) }))
            .sort((a, b) => a.rank - b.rank)
            .flatMap(({ members }) => lanesOf(members, openPools));
    }
}

/** @param {Track} track */
function roleOf({ name }) {
    return name.replace(/\d+/g, "*");
}

/**
 * @param {Track[]} members
 * @param {number[]} openPools
 * @returns {Lane[]}
 */
function lanesOf(members, openPools) {
    const [first] = members, [pool] = first.threads;
    if (members.length === 1) return [{ tracks: members, name: first.name }];
    const name = members.every((track) => track.name === first.name) ? first.name : roleOf(first);
    const shown = openPools.includes(pool) ? members : [];
    return [{ tracks: members, name, pool }, ...shown.map((one) => ({ tracks: [one], name: one.name, inPool: true }))];
}

/** @param {App} app */
export function tracksOf(app) {
    return app.remember("tracks", [], () => new Tracks(app.profile));
}

/**
 * "worker 1234", or without the number if the profile has none.
 * @param {Track} track
 */
export function trackLabel({ name, tid }) {
    return tid ? `${name} ${tid}` : name;
}
