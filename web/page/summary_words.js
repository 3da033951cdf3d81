// What the summary says in sentences.
import { formatCount, formatValue } from "../common/numbers.js";
import { callersOf } from "./branches.js";
import { counted, make } from "./dom.js";
import { describeGrowth } from "./leak_list.js";
import { select } from "./selection.js";
import { findWaitSites } from "./sites.js";
import { Tree } from "./tree.js";

/** @import { App } from "./app.js" */
/** @import { Child } from "./dom.js" */
/** @import { Overview } from "./overview.js" */

/** @type {Record<string, string>} */
export const CAUSE_WORDS = {
    cpu: "for a free CPU",
    sleep: "asleep",
    lock: "for a lock",
    condition: "for a condition or semaphore",
    child: "for a thread or process to end",
    disk: "for the disk",
    network: "for the network",
    pipe: "for a pipe",
    poll: "in poll, for something to do",
    fault: "for a page of memory",
    stopped: "stopped",
    other: "for something else",
};

/** The causes that hold work up. The others are mostly a thread with nothing to do. */
const HINDRANCES = ["lock", "cpu", "disk", "fault", "network", "pipe", "stopped"];
const NOTABLE_SHARE = 0.05;
const TOO_FEW_TO_RANK = 10;

/**
 * A function's name, which leads to its callers and callees.
 * @param {App} app
 * @param {number} frame
 */
export function functionLink(app, frame, metric = app.state.metric) {
    const name = app.profile.frames.name[frame], link = app.link({ view: "functions", frame, metric });
    return make("a", { className: app.matches?.frames[frame] ? "name match" : "name", title: name, ...link }, name);
}

/**
 * Whether the samples of the metric were taken at the profile's frequency.
 * @param {App} app
 */
function isPeriodic({ profile: { about }, state }) {
    return about.frequencyHz > 0 && !["alloc", "allocations", "live", "peak"].includes(state.metric);
}

/** @param {number} interval in bytes */
function describeSampling(interval) {
    if (!interval) return "Every call to the allocator was recorded.";
    // A hundred samples have a standard error of a tenth.
    return `Blocks were sampled every ${formatValue(interval, "bytes")}, so chance moves an amount of ` +
        `${formatValue(100 * interval, "bytes")} by up to 20%, and one of ${formatValue(10000 * interval, "bytes")} ` +
        "by 2%, 19 times out of 20.";
}

/**
 * The length of the selected part of the recording; 0 if that is not known, or takes in time between recordings.
 * @param {App} app
 */
function duration({ profile: { about }, state }) {
    if (about.hasGaps) return 0;
    return Math.max(0, Math.min(state.until, about.untilNs) - Math.max(state.from, about.fromNs));
}

/**
 * @param {App} app
 * @param {Overview} overview
 */
export function headline(app, { threadCount: threads }) {
    const { metric } = app.state, { total } = app.selection;
    const what = new Map([["wall", "of thread time"], ["cpu", "on the CPU"], ["wait", "of waiting"],
        ["blame", "of waiting for locks"], ["alloc", "allocated"], ["live", "still held at the end"],
        ["peak", "held at the peak"]]).get(metric) ?? (app.unit === "count" ? metric : `of ${metric}`);
    return [make("b", {}, app.amount(total)), ` ${what}`, threads > 0 && `, by ${counted(threads, "thread")}`,
        duration(app) > 0 && ` in ${formatValue(duration(app), "nanoseconds")}`];
}

/**
 * @param {App} app
 * @param {Overview} overview
 * @returns {Child[] | null}
 */
function describeHottest(app, { hottest: [frame], running, runningSamples, waiting }) {
    if (!frame || running <= 0 || (isPeriodic(app) && runningSamples < TOO_FEW_TO_RANK)) return null;
    const isTime = waiting > 0 || ["cpu", "wall"].includes(app.state.metric);
    const callers = callersOf(app.tree, frame), [caller] = callers.children();
    const isMain = caller?.size > callers.size / 2 && caller.frame !== frame && app.profile.isFunction(caller.frame);
    const share = make("b", {}, app.share(app.tree.functions.self[frame], running));
    return [share, ` of ${isTime ? "the CPU time" : "the total"} is in `, functionLink(app, frame),
        isMain && `,${caller.size < callers.size ? " mostly" : ""} called from `,
        isMain && functionLink(app, caller.frame), "."];
}

/**
 * @param {App} app
 * @param {import("./sites.js").Cause} cause
 * @param {boolean} isBlame
 * @returns {Child[]}
 */
function describeWait(app, { cause, total, sites: [site] }, isBlame) {
    const part = site.total < total ? `, ${app.share(site.total, total)} of it` : ",";
    const where = [`${part} ${isBlame ? "held by" : "in"} `, functionLink(app, site.frame)];
    const verb = cause === "sleep" || cause === "stopped" ? "spent" : "waited";
    return [`Threads ${verb} `, make("b", {}, app.amount(total)), ` ${CAUSE_WORDS[cause]}`,
        ...site.frame && cause !== "cpu" ? where : [], "."];
}

/**
 * Who is to blame for waits for locks. Not under a choice of threads, which would then choose the holders too.
 * @param {App} app
 * @returns {Child[] | null}
 */
function describeHolder(app) {
    const { profile, shape, state } = app;
    if (state.threads.length) return null;
    const [blame] = app.remember("holders", [app.tree], () => (
        findWaitSites(new Tree(profile, shape, select(profile, { ...state, metric: "blame" })), true)));
    if (!blame?.sites[0].frame) return null;
    const [{ frame, total }] = blame.sites;
    const waited = make("b", {}, app.amount(total));
    return [functionLink(app, frame, "blame"), " held locks for which others waited ", waited, "."];
}

/**
 * The few things to know first, a sentence each.
 * @param {App} app
 * @param {Overview} overview
 * @returns {Child[][]}
 */
export function findings(app, overview) {
    const { causes, running, isBlame, idleCount: idle } = overview, elapsed = duration(app);
    const least = NOTABLE_SHARE * (elapsed || running);
    const notable = causes.filter(({ cause, total }) => HINDRANCES.includes(cause) && total >= least);
    const waits = notable.length || running > elapsed / 2 ? notable.slice(0, 3) : causes.slice(0, 1);
    const cpus = ["cpu", "wall"].includes(app.state.metric) && elapsed ? running / elapsed : 0;
    /** @type {(Child[] | null)[]} */
    const sentences = [
        cpus >= 0.005 ? ["It kept ", make("b", {}, cpus.toFixed(2)), " CPUs busy on average."] : null,
        describeHottest(app, overview),
        describeGrowth(app),
        ...waits.map((cause) => describeWait(app, cause, isBlame)),
        !isBlame && waits.some(({ cause }) => cause === "lock") ? describeHolder(app) : null,
        idle ? [`${counted(idle, "thread")} ${idle === 1 ? "was" : "were"} never seen to run. `,
            make("a", app.link({ idle: false }), `Hide ${idle === 1 ? "it" : "them"}.`)] : null,
    ];
    return sentences.filter((sentence) => sentence !== null);
}

/**
 * Reasons to trust the profile, beside the caveats that come with it.
 * @param {App} app
 * @param {Overview} overview
 */
export function assurances(app, { runningSamples, isBlame }) {
    const { completeSamples, truncatedSamples, frequencyHz, knowsCompleteness, selection } = app.profile.about;
    const { lostSamples, lifetimeNs, accountedNs } = app.profile.about;
    const { heap } = app.profile, walked = completeSamples + truncatedSamples;
    const options = Object.entries(selection)
        .flatMap(([name, text]) => text === null ? [] : [`--${name} '${text}'`]);
    // Two standard errors of a share of a half, which has the largest.
    const margin = 100 / Math.sqrt(runningSamples);
    return [
        !knowsCompleteness && "It was imported, and its source does not say whether stacks are complete.",
        knowsCompleteness && walked > 0 &&
            `${app.share(completeSamples, walked)} of stacks are complete${lostSamples ? "" : ", and none was lost"}.`,
        lifetimeNs > 0 && `CPU time and waits add up to ${app.share(accountedNs, lifetimeNs)} of the threads' lives.`,
        !isPeriodic(app) && heap !== null && describeSampling(heap.about.intervalBytes),
        isPeriodic(app) && runningSamples >= TOO_FEW_TO_RANK && !isBlame &&
            `With ${counted(runningSamples, "sample")} at ${formatCount(frequencyHz)} Hz, chance moves a share of ` +
            `the CPU time by up to ${margin.toPrecision(2)} points, 19 times out of 20.`,
        options.length > 0 && `It holds only what was selected by ${options.join(" ")}`,
    ].filter((sentence) => sentence !== false);
}
