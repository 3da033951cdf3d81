// Adds up the selected waits of the locks that src/render/viewer_locks.c has named, as src/analysis/locks.c does.
import { columns } from "./profile.js";
import { selectThreads } from "./selection.js";

/** @import { Unit } from "../common/numbers.js" */
/** @import { Profile } from "./profile.js" */
/** @import { Filter } from "./selection.js" */

/**
 * @typedef {{tid: number, name: string, state: string, site: number}} Task
 * @typedef {Task & {lock: string, ownerTid: number, thread: number, fromNs: number, untilNs: number,
 *     selected: boolean, stall: number}} Stuck
 * @typedef {{id: number, kind: "deadlock" | "abandoned" | "held", ageNs: number, beganEarlier: boolean, lock: string,
 *     ownerTid: number, cycle: number[], owner?: Task}} Stall
 *
 * @typedef {object} AboutLocks
 * @property {Unit} unit
 * @property {boolean} hasDetails whether waits have lengths and threads
 * @property {boolean} hasWakers
 * @property {boolean} clipped whether the page was given only a range
 * @property {number[]} limitsNs between the buckets of a histogram
 * @property {{id: number, name: string, kind: string}[]} rows
 * @property {Stall[]} stalls
 * @property {Stuck[]} stuck
 */

/** A sum of waits; or of blame, which has only a weight. */
export class Totals {
    weight = 0;
    waits = 0;
    longest = 0;
    estimated = false;

    /**
     * @param {number} weight
     * @param {number} length
     * @param {boolean} sampled
     */
    add(weight, length = 0, sampled = false) {
        this.weight += weight;
        this.waits += length ? weight / length : 1;
        this.longest = Math.max(this.longest, length);
        this.estimated ||= sampled;
    }
}

/** @extends {Map<number, Totals>} */
class Groups extends Map {
    /** @param {number} key */
    at(key) {
        let totals = this.get(key);
        if (!totals) this.set(key, totals = new Totals());
        return totals;
    }

    largestFirst() {
        return [...this].sort(([, a], [, b]) => b.weight - a.weight);
    }
}

export class Lock extends Totals {
    /** By subject. */
    members = new Groups();
    /** By site, as are the holders. */
    waiters = new Groups();
    holders = new Groups();
    /** @type {Set<number>} */
    threads = new Set();
    blameScaled = false;

    /**
     * @param {AboutLocks["rows"][0]} row
     * @param {number} buckets
     */
    constructor({ id, name, kind }, buckets) {
        super();
        this.id = id;
        this.name = name;
        this.kind = kind;
        this.histogram = new Float64Array(buckets);
    }

    get blame() {
        return [...this.holders.values()].reduce((sum, { weight }) => sum + weight, 0);
    }

    get unattributed() {
        return Math.max(0, this.weight - this.blame);
    }
}

export class LockTables {
    /** @param {Profile} profile which has `about.locks` */
    constructor(profile) {
        const { pack } = profile;
        this.profile = profile;
        /** @type {AboutLocks} */
        this.about = pack.about.locks;
        this.events = columns(pack, "lockEvents",
            "time", "length", "weight", "lock", "subject", "thread", "site", "release", "isBlame", "sampled");
        this.sites = {
            name: pack.lines("sites.name"), place: pack.lines("sites.place"),
            ...columns(pack, "sites", "caller", "own"),
        };
    }

    /**
     * @param {number} row of the events
     * @param {Filter} range
     */
    lengthIn(row, { from, until }) {
        const start = this.events.time[row];
        return Math.max(0, Math.min(start + this.events.length[row], until) - Math.max(start, from));
    }

    /**
     * @param {number} row
     * @param {Filter} range
     */
    weightIn(row, range) {
        const { time, length, weight } = this.events, part = this.lengthIn(row, range);
        if (!length[row]) return time[row] >= range.from && time[row] < range.until ? weight[row] : 0;
        return part === length[row] ? weight[row] : Math.round(weight[row] / length[row] * part);
    }

    /**
     * The locks that the selected threads waited for in the range, the longest total first.
     * @param {Filter} filter
     */
    sum(filter) {
        const { events, about: { rows, limitsNs }, profile } = this, passes = selectThreads(profile, filter);
        /** @type {Lock[]} */
        const locks = [];
        for (const row of rows) locks[row.id] = new Lock(row, limitsNs.length + 1);
        const [selected, inRange, blame] = [0, 1, 2].map(() => new Float64Array(profile.subjects.name.length));
        for (let row = 0; row < events.time.length; row++) {
            const weight = this.weightIn(row, filter), subject = events.subject[row];
            (events.isBlame[row] ? blame : inRange)[subject] += weight;
            if (events.isBlame[row] || !weight || !events.site[row] || !passes[events.thread[row]]) continue;
            selected[subject] += weight;
            this.addWait(locks[events.lock[row]], row, weight, this.lengthIn(row, filter));
        }

        // Blame is on the holders' threads, so all of it in the range is taken, and scaled to the selected waits.
        const clipped = this.about.clipped || filter.from > 0 || filter.until < Infinity;
        for (let row = 0; row < events.time.length; row++) {
            const subject = events.subject[row], weight = events.isBlame[row] && this.weightIn(row, filter);
            if (!weight || !selected[subject]) continue;
            const scale = selected[subject] / Math.max(inRange[subject], (clipped ? blame : selected)[subject]);
            locks[events.lock[row]].holders.at(events.site[row]).add(weight * scale);
            locks[events.lock[row]].blameScaled ||= scale < 0.999;
        }
        return locks.filter(({ weight }) => weight > 0).sort((a, b) => b.weight - a.weight);
    }

    /**
     * @param {Lock} lock
     * @param {number} row
     * @param {number} weight
     * @param {number} length
     */
    addWait(lock, row, weight, length) {
        const { subject, site, release, thread } = this.events, { limitsNs } = this.about;
        const sampled = this.events.sampled[row] > 0;
        lock.add(weight, length, sampled);
        lock.waiters.at(site[row]).add(weight, length, sampled);
        lock.threads.add(this.profile.threads.tid[thread[row]]);
        if (subject[row]) lock.members.at(subject[row]).add(weight, length, sampled);
        if (release[row]) lock.holders.at(release[row]).add(weight);
        let bucket = 0;
        while (length >= limitsNs[bucket]) bucket++;
        lock.histogram[bucket] += length ? weight / length : 1;
    }

    /**
     * The stalls in or behind which a selected thread was during the range, each with all its threads.
     * @param {Filter} filter
     */
    stalls(filter) {
        const passes = selectThreads(this.profile, filter), { stalls, stuck } = this.about;
        const byId = new Map(stalls.map((stall) => [stall.id, { ...stall, stuck: /** @type {Stuck[]} */ ([]) }]));
        for (const one of stuck) byId.get(one.stall)?.stuck.push(one);
        return [...byId.values()].filter((stall) => stall.stuck.some(({ selected, thread, fromNs, untilNs }) => (
            selected && passes[thread] && fromNs < filter.until && untilNs > filter.from)));
    }
}
