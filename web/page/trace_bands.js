// A trace's lanes as labelled bands under headings, and which of them show, where.
import { counted } from "./dom.js";
import { formatDuration } from "./timeline_words.js";
import { ROW } from "./trace.js";

/** @import { State } from "./state.js" */
/** @import { Task, Trace } from "./trace.js" */
/** @import { TraceLane } from "./trace_lane.js" */

/**
 * @typedef {object} Band
 * @property {number} id for the address: its first row, or for a heading that of its first band
 * @property {string} label
 * @property {string} number beside its label
 * @property {string} note
 * @property {number} height
 * @property {{lane: TraceLane, top: number, height: number}[]} parts
 * @property {Band[]} [members] of a heading
 * @property {Band} [heading]
 * @property {Task} [task]
 * @property {number} [rank] of the process whose colour it has
 */

const BAND_HEIGHT = 22;
const BOX_HEIGHT = 18;
const TICK_HEIGHT = 5;
const MAX_QUEUE_HEIGHT = 48;
const MIN_LANE_HEIGHT = 3;
const TICK_ROWS = [ROW.fragments, ROW.cpuEvents, ROW.threadEvents];

/**
 * Ticks hang below the boxes, and gaps lie over all.
 * @param {TraceLane[]} lanes
 * @param {string} label
 * @returns {Band}
 */
function makeBand(lanes, label, number = "", note = "") {
    const gaps = lanes.filter(({ kind }) => kind === ROW.gaps), stacked = lanes.filter((lane) => !gaps.includes(lane));
    const boxes = stacked.filter(({ kind }) => !TICK_ROWS.includes(kind)).length;
    const boxHeight = Math.min(BOX_HEIGHT, Math.max(MIN_LANE_HEIGHT, Math.floor(MAX_QUEUE_HEIGHT / boxes)));
    let top = 2;
    const parts = stacked.map((lane) => {
        const height = TICK_ROWS.includes(lane.kind) && boxes ? TICK_HEIGHT : boxHeight;
        top += height + 1;
        return { lane, top: top - height - 1, height };
    });
    const height = Math.max(BAND_HEIGHT, top + 1);
    parts.push(...gaps.map((lane) => ({ lane, top: 0, height })));
    return { id: lanes[0].row, label, number, note, height, parts };
}

/**
 * @param {Band[]} members
 * @param {string} label
 * @returns {Band}
 */
function makeHeading(members, label, number = "", note = "") {
    const heading = { id: members[0]?.id, label, number, note, height: BAND_HEIGHT, parts: [], members };
    for (const member of members) member.heading = heading;
    return heading;
}

/**
 * The lanes of some kinds, by owner.
 * @param {Trace} trace
 * @param {number[]} kinds
 */
function byOwner({ lanes }, ...kinds) {
    /** @type {Map<number, TraceLane[]>} */
    const owners = new Map();
    for (const lane of lanes) {
        if (kinds.includes(lane.kind) && !owners.get(lane.owner)?.push(lane)) owners.set(lane.owner, [lane]);
    }
    return [...owners].sort((a, b) => a[0] - b[0]);
}

/** @param {Trace} trace */
function machineBands(trace) {
    /** @type {(label: (owner: number) => string, ...kinds: number[]) => Band[]} */
    const each = (label, ...kinds) => byOwner(trace, ...kinds).map(([owner, lanes]) => makeBand(lanes, label(owner)));
    const display = [...each(() => "Late frames", ROW.lateFrames),
        ...each((crtc) => `Vertical blanks, CRTC ${crtc}`, ROW.vblanks),
        ...each((plane) => `Flips, plane ${plane}`, ROW.flips)];
    const rings = byOwner(trace, ROW.queued, ROW.handed, ROW.onGpu, ROW.fragments).flatMap(([ring, lanes]) => {
        /** @type {[string, number[]][]} */
        const stages = [["queued", [ROW.queued]], ["hardware queue", [ROW.handed]],
            ["running", [ROW.onGpu, ROW.fragments]]];
        return stages.flatMap(([stage, kinds]) => {
            const own = lanes.filter(({ kind }) => kinds.includes(kind));
            if (!own.length) return [];
            return [makeBand(own, trace.ringName(ring), own[0].kind === ROW.fragments ? "incomplete jobs" : stage)];
        });
    });
    return [makeHeading(display, "Display"), makeHeading([...rings, ...each(() => "Frequency", ROW.frequency)], "GPU"),
        makeHeading(each((cpu) => `CPU ${cpu}`, ROW.cpu, ROW.cpuEvents, ROW.gaps), "CPUs",
            trace.about.isPartial ? "only what was traced" : "")];
}

/**
 * The busiest first. A process with one thread needs no heading.
 * @param {Trace} trace
 */
function threadBands(trace) {
    const cpuTime = (/** @type {number} */ time) => time ? formatDuration(time) : "";
    const bands = byOwner(trace, ROW.thread, ROW.threadEvents, ROW.fences).map(([tid, lanes]) => {
        const task = trace.task(tid);
        return { ...makeBand(lanes, task.name || "thread", String(tid), cpuTime(task.running)), task };
    }).sort(({ task: a }, { task: b }) => a.rank - b.rank || b.running - a.running);
    /** @type {Map<number, typeof bands>} */
    const processes = new Map();
    for (const band of bands) if (!processes.get(band.task.pid)?.push(band)) processes.set(band.task.pid, [band]);
    return [...processes.values()].map((members) => {
        const { pid, process, rank } = members[0].task, time = members.reduce((sum, { task }) => sum + task.running, 0);
        const band = members.length === 1 ? members[0]
            : makeHeading(members, process || "process", `${pid}, ${counted(members.length, "thread")}`, cpuTime(time));
        return Object.assign(band, { rank });
    });
}

/**
 * Plain text, in any case; or several, between commas.
 * @param {string} filter
 * @param {Task} task
 */
function passes(filter, { name, process, tid, pid }) {
    const words = filter.toLowerCase().split(",").map((word) => word.trim()).filter(Boolean);
    return !words.length || words.some((word) => (
        word === String(tid) || word === String(pid) || `${name}\n${process}`.toLowerCase().includes(word)));
}

export class Bands {
    /** @param {Trace} trace */
    constructor(trace) {
        this.machine = machineBands(trace).filter(({ members }) => members?.length);
        this.threads = threadBands(trace);
        this.threadsHeading = { ...makeHeading([], "Threads", "busiest first"), id: trace.lanes.length };
        /** By row. @type {Band[]} */
        this.ofRow = [];
        for (const band of [...this.machine, ...this.threads].flatMap((outer) => outer.members ?? [outer])) {
            for (const { lane } of band.parts) this.ofRow[lane.row] = band;
        }
        /** By tid, and by CPU. @type {[Map<number, Band>, Map<number, Band>]} */
        const [ofThread, ofCpu] = [new Map(), new Map()];
        for (const { kind, owner, row } of trace.lanes) {
            if (kind >= ROW.cpu) (kind >= ROW.thread ? ofThread : ofCpu).set(owner, this.ofRow[row]);
        }
        this.ofThread = ofThread;
        this.ofCpu = ofCpu;
    }

    /**
     * The top of each band that shows, in order. Pinned ones are first, and do not scroll.
     * @param {Pick<State, "pins" | "folded" | "filter">} state
     */
    arrange({ pins, folded, filter }) {
        const pinned = new Set(pins.flatMap((row) => this.ofRow[row] ?? []));
        const shows = (/** @type {Band} */ band) => !pinned.has(band) && (!band.task || passes(filter, band.task));
        /** @type {Map<Band, number>} */
        const tops = new Map();
        let height = 0;
        const place = (/** @type {Band} */ band) => {
            tops.set(band, height);
            height += band.height;
        };
        pinned.forEach(place);
        const pinnedHeight = height;
        const placeGroup = (/** @type {Band} */ band) => {
            const members = (band.members ?? [band]).filter(shows);
            if (band.members && members.length) place(band);
            if (!band.members || !folded.includes(band.id)) members.forEach(place);
        };
        this.machine.forEach(placeGroup);
        if (this.threads.length) place(this.threadsHeading);
        if (!folded.includes(this.threadsHeading.id)) this.threads.forEach(placeGroup);
        return { tops, pinned, pinnedHeight, height };
    }
}

/** @typedef {ReturnType<Bands["arrange"]>} Layout */
