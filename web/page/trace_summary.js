// What a trace's page opens on: where to look first, and how far to trust it.
import { formatPercent } from "../common/numbers.js";
import { counted, fill, make } from "./dom.js";
import { card } from "./summary_view.js";
import { formatMoment } from "./time_axis.js";
import { formatDuration } from "./timeline_words.js";
import { ROW, SLICE, traceOf } from "./trace.js";
import { captionOf, zoomLink } from "./trace_words.js";

/** @import { App, View } from "./app.js" */
/** @import { Child } from "./dom.js" */
/** @import { Trace } from "./trace.js" */

const ROWS = 8;

/**
 * @param {Trace} trace
 * @param {number[]} kinds
 */
function longest(trace, ...kinds) {
    const { kind, start, end } = trace.slices, best = [];
    for (let slice = 0, least = 0; slice < kind.length; slice++) {
        if (end[slice] - start[slice] <= least || !kinds.includes(kind[slice])) continue;
        best.push(slice);
        best.sort((a, b) => trace.lengthOf(b) - trace.lengthOf(a));
        if (best.length > ROWS) best.pop();
        if (best.length === ROWS) least = trace.lengthOf(best[ROWS - 1]);
    }
    return best;
}

/**
 * @param {string} title
 * @param {string} remark
 * @param {Child[][]} rows
 */
function listCard(title, remark, rows) {
    return rows.length > 0 && card(title, remark, make("table", "places", ...rows.map((cells) => (
        make("tr", {}, ...cells.map((cell) => make("td", {}, cell)))))));
}

/**
 * @param {App} app
 * @param {number[]} slices
 * @param {(slice: number) => string} describe
 */
function sliceRows(app, slices, describe) {
    const trace = traceOf(app);
    return slices.map((slice) => [zoomLink(app, slice, formatDuration(trace.lengthOf(slice))),
        make("span", "faint", `at ${formatMoment(trace.slices.start[slice], 1e6)}`), describe(slice)]);
}

/**
 * @param {App} app
 * @param {number[]} late the longest late frames
 * @param {number[]} delays the longest waits for a CPU
 */
function findings(app, [worst], [delay]) {
    const trace = traceOf(app), { about: { lateFrames }, slices } = trace;
    /** @type {Map<number, number>} */
    const loads = new Map();
    for (const { kind, owner, members } of trace.lanes) {
        if (kind !== ROW.onGpu) continue;
        for (const slice of members) {
            const length = trace.selectedLengthOf(slice);
            if (slices.kind[slice] === SLICE.onGpu) loads.set(owner, (loads.get(owner) ?? 0) + length);
        }
    }
    const [ring] = [...loads].sort((a, b) => b[1] - a[1]);
    const lengthLink = (/** @type {number} */ slice) => zoomLink(app, slice, formatDuration(trace.lengthOf(slice)));
    return [
        worst !== undefined && [make("b", {}, counted(lateFrames.length, "late frame")), ". The worst took ",
            lengthLink(worst), ` – ${lateFrames[slices.detail[worst]].explanation}.`],
        ring && [`The busiest GPU ring, ${trace.ringName(ring[0])}, ran whole jobs for ${formatDuration(ring[1])}.`],
        delay !== undefined && [`The longest wait for a CPU was that of ${trace.labelOf(slices.tid[delay])}: `,
            lengthLink(delay), "."],
        [make("a", app.link({ view: "trace", left: trace.lateStart, right: Infinity }), "Open the timeline"),
            trace.lateStart > 0 && ", from when all CPUs were recorded"],
    ].flatMap((words) => words ? [make("li", {}, ...words)] : []);
}

/**
 * @param {App} app
 * @param {string[]} caveats
 */
function trustCard(app, caveats) {
    const { isPartial, inconsistencies, crowdedOut, types } = traceOf(app).about;
    const has = (/** @type {RegExp} */ pattern) => types.some(({ name }) => pattern.test(name));
    const warnings = [...caveats,
        inconsistencies > 0 &&
            `${counted(inconsistencies, "event")} contradicted earlier ones, so a thread's state is blank there.`,
        crowdedOut > 0 && `${counted(crowdedOut, "slice")} found no room, since too many others overlap them.`];
    const options = Object.entries(app.profile.about.selection)
        .filter(([name, text]) => text !== null && (name === "process" || name === "thread"))
        .map(([name, text]) => `--${name} '${text}'`);
    const remarks = [!caveats.length && "No event is known to be lost.",
        isPartial && "It was kept to some processes, or filtered: a blank in a CPU's row need not be idle time.",
        has(/^sched_switch$/) && !has(/^sched_wak(ing|eup)$/) &&
            "Wake-ups were not recorded, so a sleep includes the wait for a CPU that follows it.",
        options.length > 0 && `It holds only what was selected by ${options.join(" ")}`,
        !app.profile.samples.time.length && "It has no stacks. 'dwell trace --profile' records them too."];
    return card("How far to trust it", "", make("ul", {},
        ...warnings.map((words) => words && make("li", "warning", words)),
        ...remarks.map((words) => words && make("li", {}, words))));
}

/** @param {App} app */
function threadRows(app) {
    const busy = [...traceOf(app).tasks.values()].filter(({ running }) => running)
        .sort((a, b) => b.running - a.running);
    const total = busy.reduce((sum, { running }) => sum + running, 0);
    return busy.slice(0, ROWS).map(({ tid, running }) => [formatDuration(running),
        make("span", "faint", formatPercent(running, total)),
        make("a", app.link({ view: "trace", filter: String(tid) }), traceOf(app).labelOf(tid))]);
}

/** @type {View} */
export const traceSummaryView = {
    id: "overview",
    title: "Summary",
    standsAlone: true,
    create(element, app) {
        const trace = traceOf(app), { about, slices } = trace;
        const [headline, ...caveats] = about.heading.split("\n").filter(Boolean);
        const late = longest(trace, SLICE.lateFrame), delays = longest(trace, SLICE.woken, SLICE.preempted);
        const who = (/** @type {number} */ slice) => captionOf(trace, slice, ROW.cpu);
        const lateCard = listCard("Late frames", `the longest of ${about.lateFrames.length}`,
            sliceRows(app, late, (slice) => about.lateFrames[slices.detail[slice]].explanation));
        element.classList.add("summary-view");
        fill(element, make("div", "cards",
            make("section", "lead", make("p", "headline", headline), make("ul", {}, ...findings(app, late, delays))),
            trustCard(app, caveats),
            lateCard,
            listCard("Longest GPU jobs", "while they ran", sliceRows(app, longest(trace, SLICE.onGpu), (slice) => (
                `${trace.ringName(trace.jobs.ring[slices.detail[slice]])}: ${who(slice)}`))),
            listCard("Longest fence waits", "", sliceRows(app, longest(trace, SLICE.fenceWait), who)),
            listCard("Longest waits for a CPU", "", sliceRows(app, delays, (slice) => (
                `${who(slice)}, ${slices.kind[slice] === SLICE.woken ? "woken" : "preempted"}`))),
            listCard("Longest uninterruptible sleeps", "", sliceRows(app, longest(trace, SLICE.uninterruptible), who)),
            listCard("Busiest threads", "by time on a CPU", threadRows(app)),
            ...about.tables.map(({ name, summary, text }) => make("details",
                { open: name === "gpu" || about.tables.length === 1 },
                make("summary", {}, `--table ${name}: ${summary}`), make("pre", {}, text.replace(/^\n+|\s+$/g, "")))),
            make("details", {}, make("summary", {}, "More about the recording"),
                make("pre", {}, app.profile.about.info))));
        return { update() {} };
    },
};
