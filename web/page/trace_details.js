// All that is known of the chosen slice: its facts, where its arrows lead, its stacks and its events' fields.
import { counted, make } from "./dom.js";
import { frameName } from "./parts.js";
import { formatMoment } from "./time_axis.js";
import { formatDuration, waitRows } from "./timeline_words.js";
import { SLICE, traceOf } from "./trace.js";
import { fieldsOf } from "./trace_fields.js";
import { factsOf, titleOf, whenOf, zoomLink } from "./trace_words.js";
import { tracksOf } from "./tracks.js";

/** @import { App } from "./app.js" */
/** @import { Child } from "./dom.js" */
/** @import { Trace } from "./trace.js" */
/** @import { Track, Tracks } from "./tracks.js" */

const MAX_EFFECTS = 20;
const MAX_STACKS = 8;
const MAX_FRAMES = 64;
const NEIGHBOURING_FRAMES = 15;

/**
 * @param {string} title
 * @param {string} remark
 * @param {Child[]} children
 */
function column(title, remark, ...children) {
    return make("section", { ariaLabel: title },
        make("h2", {}, title, " ", make("span", "faint", remark)), ...children);
}

/** @param {Child[][]} rows */
function list(rows, className = "") {
    return make("dl", className, ...rows.flatMap(([label, value]) => [make("dt", {}, label), make("dd", {}, value)]));
}

/**
 * Innermost first.
 * @param {App} app
 * @param {number} stack
 */
function stackFrames(app, stack) {
    const { caller, frame } = app.profile.stacks, names = [];
    for (; stack && names.length < MAX_FRAMES; stack = caller[stack]) names.push(frameName(app, frame[stack]));
    return make("div", "frames", ...names, stack > 0 && "…");
}

/**
 * A thread's CPU samples within some time, by stack; and the waits that lie mostly within it, or around it.
 * @param {Tracks} tracks
 * @param {Track} track
 * @param {number} from
 * @param {number} until
 */
function findSamples(tracks, track, from, until) {
    const { samples, waits: { length } } = tracks.profile, waits = [];
    /** @type {Map<number, number>} */
    const counts = new Map();
    for (let item = Math.max(track.first, tracks.seek(track, from) - 1); item < track.end; item++) {
        const time = tracks.time[item], sample = tracks.sample[item], own = length[samples.wait[sample]];
        if (time >= until) break;
        const overlap = Math.min(until, time + own) - Math.max(from, time), stack = samples.stack[sample];
        if (!tracks.state[item] && time >= from) counts.set(stack, (counts.get(stack) ?? 0) + 1);
        else if (tracks.state[item] && overlap > Math.min(own, until - from) / 2) waits.push({ item, overlap });
    }
    return { counts: [...counts].sort((a, b) => b[1] - a[1]), waits: waits.sort((a, b) => b.overlap - a.overlap) };
}

/**
 * What may have left out samples of a slice, which itself is whole; "" if nothing.
 * @param {App} app
 * @param {number} slice
 */
function narrowingOf(app, slice) {
    const trace = traceOf(app), { selection } = app.profile.about;
    const options = [selection.focus && "--focus", selection.ignore && "--ignore", selection.label && "--label",
        trace.selectedLengthOf(slice) < trace.lengthOf(slice) && "--time"].filter(Boolean);
    return options.length ? `Only the stacks that ${options.join(" and ")} selected are here.` : "";
}

/**
 * @param {App} app
 * @param {number} slice
 */
function stackColumns(app, slice) {
    const { start, end, kind, tid } = traceOf(app).slices, { samples } = app.profile, own = kind[slice];
    const hasStacks = own <= SLICE.stopped || own === SLICE.fenceWait || own === SLICE.lateFrame;
    if (!samples.time.length || !hasStacks) return [];
    const tracks = tracksOf(app);
    const track = tracks.all.find((known) => known.tid === tid[slice] && known.first < known.end);
    const narrowing = narrowingOf(app, slice);
    if (!track) return [column("Stacks", "", make("p", "faint", narrowing || "This thread has no samples."))];
    const found = findSamples(tracks, track, start[slice], end[slice]);
    const counts = own === SLICE.running || own > SLICE.stopped ? found.counts : [];
    const waits = own === SLICE.running ? [] : found.waits.slice(0, MAX_STACKS);
    const total = counts.reduce((sum, [, count]) => sum + count, 0);
    const graph = app.link(
        { view: "flame", from: start[slice], until: end[slice], threads: track.threads, zoom: [], span: [] });
    const none = own === SLICE.running ? "No sample fell within it." : "Its wait was not kept: short ones are sampled.";
    return [
        !total && !waits.length && column("Stacks", "", make("p", "faint", narrowing || none)),
        waits.length > 0 && column("Wait", "", ...waits.flatMap(({ item }) => (
            [list(waitRows(tracks, item)), stackFrames(app, samples.stack[tracks.sample[item]])]))),
        total > 0 && column("Stacks", counted(total, "sample"), make("a", graph, "All as a flame graph"),
            narrowing !== "" && make("p", "faint", narrowing),
            ...counts.slice(0, MAX_STACKS).flatMap(([stack, count]) => (
                [make("h3", {}, `${count} of ${total}`), stackFrames(app, stack)]))),
    ];
}

/**
 * @param {Trace} trace
 * @param {number} slice
 */
function eventColumns(trace, slice) {
    const { firstEvent, lastEvent } = trace.slices, { time, cpu } = trace.events;
    const events = new Set(trace.stagesOf(slice).flatMap((stage) => [firstEvent[stage], lastEvent[stage]]));
    return [...events].filter(Boolean).map((event) => column(trace.typeOf(event).name,
        `${formatMoment(time[event], 1000)}, CPU ${cpu[event]}`, list(fieldsOf(trace, event), "fields")));
}

/**
 * @param {App} app
 * @param {number} index of the chosen one
 */
function lateFramesColumn(app, index) {
    const trace = traceOf(app), { lateFrames } = trace.about, first = Math.max(0, index - 3);
    return column("Late frames", `${index + 1} of ${lateFrames.length}; n for the next`,
        list(lateFrames.slice(first, first + NEIGHBOURING_FRAMES).map(({ slice, explanation }) => [
            slice === app.state.slice ? whenOf(trace, slice) : zoomLink(app, slice, whenOf(trace, slice)),
            explanation,
        ])));
}

/**
 * @param {App} app
 * @param {number} slice
 * @returns {Child[]}
 */
export function detailsOf(app, slice) {
    const trace = traceOf(app), { kind, tid, detail } = trace.slices, effects = trace.effectsOf(slice, MAX_EFFECTS + 1);
    /** @type {import("./trace_words.js").Linker} */
    const link = (other, words) => other < 0 ? words : make("a", app.link({ slice: other }), words);
    const ringOf = (/** @type {number} */ job) => trace.ringName(trace.jobs.ring[detail[job]]);
    const effectRows = effects.slice(0, MAX_EFFECTS).map((other) => kind[other] === SLICE.running
        ? ["Woke", link(other, trace.labelOf(tid[other]))]
        : ["Submitted", link(other, `${ringOf(other)} job, ${formatDuration(trace.lengthOf(other))}`)]);
    if (effects.length > MAX_EFFECTS) effectRows.push(["", "and more"]);
    return [
        column(titleOf(trace, slice), "", make("p", "faint", whenOf(trace, slice)),
            list([...factsOf(trace, slice, link), ...effectRows])),
        ...stackColumns(app, slice),
        kind[slice] === SLICE.lateFrame && lateFramesColumn(app, detail[slice]),
        ...eventColumns(trace, slice),
    ];
}
