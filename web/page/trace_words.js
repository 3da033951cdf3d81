// A trace's slices in words, and links to them.
import { formatCount } from "../common/numbers.js";
import { counted, make } from "./dom.js";
import { formatMoment } from "./time_axis.js";
import { formatDuration } from "./timeline_words.js";
import { ROW, SLICE, traceOf } from "./trace.js";

/** @import { App } from "./app.js" */
/** @import { Child } from "./dom.js" */
/** @import { State } from "./state.js" */
/** @import { Trace } from "./trace.js" */

const LEAST_SIGHT_NS = 20_000;

export const GAP_WORDS = "Events may be missing here. No state, wait or job is measured across a gap.";

/**
 * What is written on a box.
 * @param {Trace} trace
 * @param {number} slice
 * @param {number} row its kind
 */
export function captionOf(trace, slice, row) {
    const { kind, tid, detail } = trace.slices;
    if (row >= ROW.queued && row <= ROW.cpu) return tid[slice] ? trace.labelOf(tid[slice]) : "no submitter";
    if (kind[slice] === SLICE.running) return `CPU ${detail[slice]}`;
    if (kind[slice] === SLICE.frequency) return `${formatCount(detail[slice])} MHz`;
    if (kind[slice] === SLICE.lateFrame) return formatDuration(trace.lengthOf(slice));
    return trace.about.kinds[kind[slice]];
}

/**
 * @param {Trace} trace
 * @param {number} slice
 */
export function titleOf(trace, slice) {
    const { kind, tid, detail, firstEvent } = trace.slices, job = trace.jobOf(slice);
    const what = kind[slice] === SLICE.event ? trace.typeOf(firstEvent[slice]).name
        : kind[slice] === SLICE.running ? `running on CPU ${detail[slice]}`
            : job >= 0 ? `${trace.ringName(trace.jobs.ring[job])} job, ${trace.about.kinds[kind[slice]]}`
                : trace.about.kinds[kind[slice]];
    return tid[slice] ? `${trace.labelOf(tid[slice])}: ${what}` : what;
}

/**
 * "1.20 ms from 3.000123 s", or "At 3.000123 s".
 * @param {Trace} trace
 * @param {number} slice
 */
export function whenOf(trace, slice) {
    const moment = formatMoment(trace.slices.start[slice], 1000);
    if (trace.slices.kind[slice] >= SLICE.vblank) return `At ${moment}`;
    return `${formatDuration(trace.lengthOf(slice))} from ${moment}`;
}

/**
 * The span that shows some time with as much again on either side.
 * @param {number} from
 * @param {number} until
 * @returns {Partial<State>}
 */
export function around(from, until) {
    const margin = Math.max(until - from, LEAST_SIGHT_NS);
    return { left: Math.max(0, from - margin), right: until + margin };
}

/**
 * A link that chooses a slice, and zooms to it.
 * @param {App} app
 * @param {number} slice
 * @param {Child[]} children
 */
export function zoomLink(app, slice, ...children) {
    const { start, end } = traceOf(app).slices;
    return make("a", app.link({ view: "trace", slice, ...around(start[slice], end[slice]) }), ...children);
}

/**
 * @callback Linker
 * @param {number} slice or -1
 * @param {string} words
 * @returns {Child}
 */

/**
 * @param {Trace} trace
 * @param {number} slice
 * @param {Linker} link
 * @returns {Child[][]}
 */
function causeRows(trace, slice, link) {
    const arrival = trace.arrivalOf(slice), { events, slices } = trace;
    if (arrival < 0) return [];
    const event = trace.cause[arrival], tid = trace.threadOf(event), time = events.time[event];
    const who = tid ? link(trace.sourceOf(slice), trace.labelOf(tid)) : `an interrupt on CPU ${events.cpu[event]}`;
    if (slices.kind[arrival] !== SLICE.running) return [["Submitted by", who]];
    const delay = `${formatDuration(slices.start[arrival] - time)} after that, on CPU ${slices.detail[arrival]}`;
    return [["Woken by", who], ["Ran", arrival === slice ? delay : link(arrival, delay)]];
}

/**
 * @param {Trace} trace
 * @param {number} slice
 * @param {Linker} link
 * @returns {Child[][]}
 */
function jobRows(trace, slice, link) {
    const { kind, tid } = trace.slices, stages = trace.stagesOf(slice);
    const rows = stages.map((stage) => [trace.about.kinds[kind[stage]].replace(/^./, (first) => first.toUpperCase()),
        link(stage === slice ? -1 : stage, formatDuration(trace.lengthOf(stage)))]);
    const remark = [!tid[slice] && "Its submission was not seen.",
        trace.jobs.wasPreempted[trace.jobOf(slice)] && "It was preempted.",
        kind[stages.at(-1) ?? slice] === SLICE.inFlight ? "When it began to run is not known."
            : "Its start is inferred."];
    return [...rows, ["", remark.filter(Boolean).join(" ")]];
}

/**
 * What there is to say of a slice besides its title, its time and its events' fields: a label and a value for each.
 * @param {Trace} trace
 * @param {number} slice
 * @param {Linker} link
 * @returns {Child[][]}
 */
export function factsOf(trace, slice, link) {
    const { slices, about } = trace, kind = slices.kind[slice], detail = slices.detail[slice];
    const { pid, tid, process } = trace.task(slices.tid[slice]), preemptor = () => {
        const cpu = trace.events.cpu[slices.firstEvent[slice]];
        const other = trace.findLane(ROW.cpu, cpu)?.find(slices.start[slice] + 1, 0) ?? -1;
        return other >= 0 && link(other, trace.labelOf(slices.tid[other]));
    };
    const awaited = kind === SLICE.fenceWait && detail ? trace.jobs.lastSlice[detail - 1] : -1;
    const rows = [
        ["Process", pid !== tid && `${process} ${pid}`],
        ...causeRows(trace, slice, link),
        ...trace.jobOf(slice) >= 0 ? jobRows(trace, slice, link) : [],
        ["Lost its CPU to", kind === SLICE.preempted && preemptor()],
        ["For", awaited >= 0 && link(awaited, titleOf(trace, awaited))],
        ["Why", kind === SLICE.lateFrame && about.lateFrames[detail].explanation],
        ["Its thread", kind === SLICE.lateFrame && tid > 0 && trace.stateAt(tid, slices.start[slice]) >= 0 &&
            link(trace.stateAt(tid, slices.start[slice]), trace.labelOf(tid))],
        ["Not measured", kind === SLICE.fragment && about.lacks[detail]],
        ["Frequency", kind === SLICE.frequency && `${formatCount(detail)} MHz`],
        ["Lost", kind === SLICE.gap && (detail ? counted(detail, "event") : "an unknown number of events")],
        ["", kind === SLICE.gap && GAP_WORDS],
    ];
    return rows.filter(([, value]) => value);
}
