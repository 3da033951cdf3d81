// The tables of src/analysis/atlas.h. Names are already escaped, but may hold markup: they go into text nodes only.
import { Heap } from "./heap.js";

/** @import { Unit } from "../common/numbers.js" */
/** @import { Pack } from "./pack.js" */

/** enum frame_kind */
export const KIND = { process: 0, thread: 1, user: 2, kernel: 3, marker: 4, unnamed: 5, wait: 6 };

/** enum fold_role */
export const ROLE = { kept: 0, interpreter: 1, interpreted: 2 };

/** SAMPLE_IN_WALL */
export const IN_WALL = 1 << 2;

/**
 * What src/render/viewer.c says of the profile.
 * @typedef {object} About
 * @property {string} title
 * @property {{name: string, unit: Unit}[]} metrics
 * @property {"bpf" | "perf" | "import"} collector
 * @property {boolean} knowsCompleteness of the stacks that are not marked as truncated
 * @property {number} frequencyHz
 * @property {number} startUnixNs
 * @property {number} durationNs
 * @property {number} fromNs the part of the recording that the page was given
 * @property {number} untilNs
 * @property {boolean} hasTimes
 * @property {boolean} hasGaps whether it was merged from recordings with time between them
 * @property {boolean} hasWaits
 * @property {{metric: string, kernel: boolean, inlined: boolean, native: boolean, byThread: boolean,
 *     idle: boolean}} opening
 * @property {Record<string, string | null>} selection the expressions that left samples out, by option
 * @property {string} caveats one a line
 * @property {string} info as `dwell info` prints it
 * @property {string} [stalls] deadlocks and stuck locks, as `dwell waits` prints them
 * @property {number} completeSamples
 * @property {number} truncatedSamples
 * @property {number} lostSamples
 * @property {number} lifetimeNs of all threads, where waits were recorded
 * @property {number} accountedNs their CPU time and waits, which should come to the same
 * @property {number} hiddenKernelFrame
 * @property {import("./comparison.js").Words} [comparison] only from `dwell diff`, which leaves out most of the above
 * @property {import("./trace.js").TraceAbout} [trace]
 * @property {string[]} looks the classes of common/colours.css; that of a wait is its cause
 */

export class Profile {
    /** @param {Pack} pack */
    constructor(pack) {
        this.pack = pack;
        /** @type {About} */
        this.about = pack.about;
        this.binaries = pack.lines("binaries");

        /** In order of name, after "all" in row 0. */
        this.frames = {
            name: pack.lines("frames.name"),
            ...columns(pack, "frames", "kind", "look", "shade", "role", "runtime", "severalFunctions"),
            ...columns(pack, "frames", "binary", "qualifier"),
        };

        /** Row 0 is the empty stack; any other's caller is an earlier row. */
        this.stacks = columns(pack, "stacks", "caller", "frame", "inlined", "role");

        /** A thread that was renamed has a row for each name. A frame of 0 is none. */
        this.threads = columns(pack, "threads", "pid", "tid", "processFrame", "threadFrame", "idle");

        /** In order of time, which is in nanoseconds. `wait` is a row of `waits`, or 0. */
        this.samples = columns(pack, "samples", "time", "weight", "stack", "thread", "metric", "flags", "wait");
        this.waits = columns(pack, "waits", "length", "subject", "wakerThread", "wakerStack", "ownerTid", "flags");
        this.subjects = { name: pack.lines("subjects.name"), ...columns(pack, "subjects", "kind") };
        /** @type {Heap | null} */
        this.heap = pack.about.memory ? new Heap(this) : null;
    }

    /** @param {string} name */
    findMetric(name) {
        return this.about.metrics.findIndex((metric) => metric.name === name);
    }

    /** @param {number} frame */
    lookOf(frame) {
        return this.about.looks[this.frames.look[frame]];
    }

    /** @param {number} frame */
    binaryOf(frame) {
        return this.binaries[this.frames.binary[frame]];
    }

    /** @param {number} frame */
    isFunction(frame) {
        return this.frames.kind[frame] > KIND.thread;
    }

    /**
     * Why a stack waits, such as "lock"; null if it runs.
     * @param {number} stack
     */
    causeOf(stack) {
        const frame = this.stacks.frame[stack];
        return this.frames.kind[frame] === KIND.wait ? this.lookOf(frame) : null;
    }
}

/**
 * @template {string} Name
 * @param {Pack} pack
 * @param {string} table
 * @param {Name[]} names
 */
export function columns(pack, table, ...names) {
    const entries = names.map((name) => [name, pack.column(`${table}.${name}`)]);
    return /** @type {Record<Name, import("./pack.js").Column>} */ (Object.fromEntries(entries));
}
