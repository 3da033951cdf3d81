// The timeline of src/analysis/trace/timeline.h, as src/render/viewer_trace.c packs it.
import { columns } from "./profile.js";
import { within } from "./time_span.js";
import { TraceLane, firstWhere } from "./trace_lane.js";

/** @import { App } from "./app.js" */
/** @import { Profile } from "./profile.js" */

/** enum slice_kind */
export const SLICE = { running: 0, woken: 1, preempted: 2, sleeping: 3, uninterruptible: 4, stopped: 5, queued: 6,
    handed: 7, onGpu: 8, inFlight: 9, fenceWait: 10, flip: 11, frequency: 12, gap: 13, lateFrame: 14, vblank: 15,
    fragment: 16, event: 17 };

/** enum row_kind */
export const ROW = { lateFrames: 0, vblanks: 1, flips: 2, frequency: 3, queued: 4, handed: 5, onGpu: 6, fragments: 7,
    cpu: 8, cpuEvents: 9, gaps: 10, thread: 11, threadEvents: 12, fences: 13 };

/** As many as trace.css has. */
export const OWNER_SHADES = 12;

const LATE_START_SHARE = 0.1;

/**
 * @typedef {object} TraceAbout
 * @property {string} heading a line on what it is, then one for each caveat
 * @property {boolean} isPartial
 * @property {number} inconsistencies
 * @property {number} crowdedOut
 * @property {{name: string, pointsToCode: boolean, fields: import("./trace_fields.js").Field[]}[]} types
 * @property {[address: string, name: string][]} symbols by address
 * @property {{tid: number, pid: number, name: string, process: string}[]} tasks
 * @property {{name: string, device: string}[]} rings
 * @property {string[]} kinds the names of the kinds of slice
 * @property {string[]} lacks what an incomplete job lacks
 * @property {{slice: number, explanation: string}[]} lateFrames in order of time
 * @property {{name: string, summary: string, text: string}[]} tables as `dwell report` prints them
 *
 * @typedef {object} Task
 * @property {number} tid
 * @property {number} pid
 * @property {string} name
 * @property {string} process
 * @property {number} running its time on a CPU
 * @property {number} onGpu that of its jobs
 * @property {number} rank of its process, the busiest first
 */

/**
 * Whether a kind of row is of something that processes take turns on.
 * @param {number} row
 */
export function isOwned(row) {
    return row === ROW.cpu || (row >= ROW.queued && row <= ROW.onGpu);
}

/**
 * Most slices have the times of their events.
 * @param {Profile["pack"]} pack
 * @param {ArrayLike<number>} times
 */
function readSlices(pack, times) {
    const slices = columns(pack, "slices", "kind", "tid", "detail", "firstEvent", "lastEvent");
    const own = columns(pack, "ownTimes", "slice", "start", "end");
    const start = new Float64Array(slices.kind.length), end = new Float64Array(start.length);
    for (let slice = 0; slice < start.length; slice++) {
        start[slice] = times[slices.firstEvent[slice]];
        end[slice] = times[slices.lastEvent[slice]];
    }
    for (let i = 0; i < own.slice.length; i++) [start[own.slice[i]], end[own.slice[i]]] = [own.start[i], own.end[i]];
    return { ...slices, start, end };
}

export class Trace {
    /** @param {Profile} profile */
    constructor(profile) {
        const { pack } = profile;
        /** What was selected. A slice that reaches into it is whole. */
        this.span = within(profile);
        /** @type {TraceAbout} */
        this.about = pack.about.trace;
        /** Row 0 stands for none. */
        this.events = columns(pack, "events", "time", "record", "cpu");
        this.records = columns(pack, "records", "offset", "size", "type", "tid", "hasThread", "bytes");
        this.slices = readSlices(pack, this.events.time);
        this.members = pack.column("members");
        this.rows = columns(pack, "rows", "kind", "owner", "first", "end");
        this.arrows = columns(pack, "arrows", "event", "slice");
        this.jobs = columns(pack, "jobs", "ring", "firstSlice", "lastSlice", "wasPreempted");
        /** For each slice, the event at which its arrow begins, or 0. */
        this.cause = new Uint32Array(this.slices.kind.length);
        for (let i = 0; i < this.arrows.slice.length; i++) this.cause[this.arrows.slice[i]] = this.arrows.event[i];
        /** @type {Map<number, Task>} */
        this.tasks = new Map(this.about.tasks.map((task) => [task.tid, { ...task, running: 0, onGpu: 0, rank: 0 }]));
        /** @type {TraceLane[]} */
        this.lanes = Array.from(this.rows.kind, (_, row) => new TraceLane(this, row));
        this.rankProcesses();
    }

    rankProcesses() {
        const { kind, tid } = this.slices;
        let last = this.task(0);
        const taskOf = (/** @type {number} */ slice) => last.tid === tid[slice] ? last : last = this.task(tid[slice]);
        for (let slice = 0; slice < kind.length; slice++) {
            if (kind[slice] === SLICE.running) taskOf(slice).running += this.selectedLengthOf(slice);
            else if (kind[slice] === SLICE.onGpu) taskOf(slice).onGpu += this.selectedLengthOf(slice);
        }
        for (const lane of this.lanes) if (lane.kind >= ROW.thread) this.task(lane.owner);
        /** @type {Map<number, number>} */
        const loads = new Map();
        for (const task of this.tasks.values()) {
            if (task.tid) loads.set(task.pid, (loads.get(task.pid) ?? 0) + task.running + task.onGpu);
        }
        const ranks = new Map([...loads].sort((a, b) => b[1] - a[1]).map(([pid], rank) => [pid, rank]));
        for (const task of this.tasks.values()) task.rank = ranks.get(task.pid) ?? 0;
    }

    /** @param {number} tid */
    task(tid) {
        let task = this.tasks.get(tid);
        if (!task) this.tasks.set(tid, task = { tid, pid: tid, name: "", process: "", running: 0, onGpu: 0, rank: 0 });
        return task;
    }

    /** @param {number} tid */
    labelOf(tid) {
        return `${this.task(tid).name || "thread"} ${tid}`;
    }

    /**
     * Below OWNER_SHADES for a process or a type of event; otherwise that plus the slice's kind.
     * @param {number} slice
     * @param {number} row its kind
     */
    tintOf(slice, row) {
        const { kind, tid, firstEvent } = this.slices;
        if (kind[slice] === SLICE.event) return this.records.type[this.events.record[firstEvent[slice]]] % OWNER_SHADES;
        return isOwned(row) && tid[slice] ? this.task(tid[slice]).rank % OWNER_SHADES : OWNER_SHADES + kind[slice];
    }

    /** @param {number} ring */
    ringName(ring) {
        const { rings } = this.about, { name, device } = rings[ring];
        return rings.some((other) => other.device !== device) ? `${device} ${name}`.trim() : name;
    }

    /** @param {number} slice */
    lengthOf(slice) {
        return this.slices.end[slice] - this.slices.start[slice];
    }

    /** @param {number} slice */
    selectedLengthOf(slice) {
        return Math.min(this.span.until, this.slices.end[slice]) - Math.max(this.span.from, this.slices.start[slice]);
    }

    /** @param {number} event */
    typeOf(event) {
        return this.about.types[this.records.type[this.events.record[event]]];
    }

    /**
     * 0 if it was an interrupt's, or the idle task's.
     * @param {number} event
     */
    threadOf(event) {
        const record = this.events.record[event];
        return this.records.hasThread[record] ? this.records.tid[record] : 0;
    }

    /**
     * A slice's job, or -1.
     * @param {number} slice
     */
    jobOf(slice) {
        const kind = this.slices.kind[slice];
        return kind >= SLICE.queued && kind <= SLICE.inFlight ? this.slices.detail[slice] : -1;
    }

    /**
     * All the stages of a slice's job, or else the slice alone.
     * @param {number} slice
     */
    stagesOf(slice) {
        const job = this.jobOf(slice), { firstSlice, lastSlice } = this.jobs;
        if (job < 0) return [slice];
        return Array.from({ length: lastSlice[job] - firstSlice[job] + 1 }, (_, stage) => firstSlice[job] + stage);
    }

    /**
     * Its thread's, if it has two.
     * @param {number} slice
     */
    laneOf(slice) {
        for (let row = this.lanes.length; row--;) if (this.lanes[row].indexOf(slice) >= 0) return this.lanes[row];
        return undefined;
    }

    /**
     * @param {number} kind
     * @param {number} owner
     */
    findLane(kind, owner) {
        const { lanes } = this;
        const lane = lanes[firstWhere(0, lanes.length, (i) => (lanes[i].kind - kind || lanes[i].owner - owner) >= 0)];
        return lane?.kind === kind && lane.owner === owner ? lane : undefined;
    }

    /**
     * A thread's state at a time, as a slice; or -1.
     * @param {number} tid
     * @param {number} time
     */
    stateAt(tid, time) {
        return this.findLane(ROW.thread, tid)?.find(time, 0) ?? -1;
    }

    /**
     * The slice in which a slice's arrow begins: its thread's state then, or else the event itself; or -1.
     * @param {number} slice
     */
    sourceOf(slice) {
        const event = this.cause[this.arrivalOf(slice)], tid = event ? this.threadOf(event) : 0;
        const state = tid ? this.stateAt(tid, this.events.time[event]) : -1;
        return state >= 0 ? state : this.findLane(ROW.threadEvents, tid)?.find(this.events.time[event], 0) ?? -1;
    }

    /** When the last CPU's buffer begins, if that is well after the first; otherwise 0. */
    get lateStart() {
        const { start, end } = this.slices, { time } = this.events, whole = (time.at(-1) ?? 0) - time[1];
        const begins = this.lanes.filter(({ kind, members }) => kind === ROW.gaps && start[members[0]] <= time[1])
            .reduce((latest, { members }) => Math.max(latest, end[members[0]]), 0);
        return begins - time[1] > LATE_START_SHARE * whole && begins - time[1] < whole ? begins : 0;
    }

    /**
     * The first arrow that begins no earlier.
     * @param {number} time
     */
    seekArrow(time) {
        return firstWhere(0, this.arrows.event.length, (i) => this.events.time[this.arrows.event[i]] >= time);
    }

    /**
     * The slice with an arrow that explains this one: itself, the run that a wake-up led to, or its job's; or -1.
     * @param {number} slice
     */
    arrivalOf(slice) {
        const { kind, tid, start, end } = this.slices;
        let last = this.stagesOf(slice).at(-1) ?? slice;
        const leads = (/** @type {number} */ at) => tid[at + 1] === tid[at] && start[at + 1] === end[at];
        if (kind[last] >= SLICE.sleeping && kind[last] <= SLICE.stopped && leads(last)) last++;
        if (kind[last] === SLICE.woken && leads(last)) last++;
        return this.cause[last] ? last : -1;
    }

    /**
     * The first of the slices that a running thread, or an event, woke or submitted.
     * @param {number} slice
     * @param {number} most
     */
    effectsOf(slice, most) {
        const { arrows, events, slices: { start, end, kind, tid, firstEvent } } = this, effects = [];
        const isEvent = kind[slice] === SLICE.event;
        if (kind[slice] !== SLICE.running && !isEvent) return [];
        for (let i = this.seekArrow(start[slice]); events.time[arrows.event[i]] <= end[slice]; i++) {
            const event = arrows.event[i];
            const isOwn = isEvent ? event === firstEvent[slice] : this.threadOf(event) === tid[slice];
            if (isOwn && effects.push(arrows.slice[i]) >= most) break;
        }
        return effects;
    }
}

/** @param {App} app */
export function traceOf(app) {
    return app.remember("trace", [], () => new Trace(app.profile));
}
