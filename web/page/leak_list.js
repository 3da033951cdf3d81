// What `dwell report --table leaks` says, as a list and as a sentence.
import { formatValue } from "../common/numbers.js";
import { counted, make } from "./dom.js";
import { formatSize } from "./memory_chart.js";
import { margin } from "./parts.js";

/** @import { App } from "./app.js" */
/** @import { Child } from "./dom.js" */
/** @import { Leak, Memory } from "./heap.js" */

/** @type {Record<string, [title: string, remark: string]>} */
const VERDICTS = {
    growing: ["Growing", "Rose all through the second half, by more than chance."],
    unsure: ["Perhaps growing", "Rose, but by too few blocks or too lately to tell."],
    kept: ["Allocated and kept", "No longer growing, like start-up data or a cache that has filled."],
    churn: ["In use", "The latest blocks of stacks that free most of theirs."],
    too_brief: ["Seen too briefly to tell", "Held by short processes, at their exit or at the end."],
};

/**
 * The innermost frame that is the program's, if any is.
 * @param {Leak} leak
 */
function culpritOf({ frames }) {
    return frames.find(({ own }) => own) ?? frames[0] ?? { name: "(no stack)", file: "", line: 0 };
}

/** @param {number[]} levels */
function trend(levels) {
    const highest = Math.max(1, ...levels);
    return make("span", { className: "trend", ariaHidden: "true" }, ...levels.slice(1).map((level) => {
        const bar = make("span");
        bar.style.height = `${100 * level / highest}%`;
        return bar;
    }));
}

/** @param {Leak} leak */
function facts(leak) {
    const { verdict, bytes, bytes_standard_error: error = 0, bytes_per_second: rate = 0, sigmas } = leak;
    const rises = verdict === "growing" || verdict === "unsure";
    return make("span", "facts", make("b", {}, formatSize(bytes)),
        error > 0 && margin(bytes, error),
        rises && make("b", "rate", `+${formatSize(rate)}/s`),
        rises && make("span", { title: "The gain of the second half, in standard errors" }, `${sigmas}σ`),
        make("span", { title: "The mean age of its bytes" }, `${formatValue(leak.mean_age_ns, "nanoseconds")} old`));
}

/**
 * @param {Leak} leak
 * @param {boolean} isChosen
 * @param {() => void} onclick
 */
function entry(leak, isChosen, onclick) {
    const culprit = culpritOf(leak), names = leak.frames.map(({ name }) => name);
    const callers = names.slice(leak.frames.indexOf(culprit) + 1).map((name) => `← ${name}`);
    const freed = leak.teardown_bytes;
    const context = [freed > 0 && `(${freed < leak.bytes ? `${formatSize(freed)} ` : ""}freed at exit)`,
        leak.process && `${leak.process}:`, leak.stacks > 1 && `${counted(leak.stacks, "stack")}, such as`,
        ...callers].filter(Boolean).join(" ");
    return make("button", { className: `leak ${leak.verdict}`, ariaPressed: String(isChosen), onclick },
        make("span", { className: "place", title: names.join("\n").slice(0, 2000) }, make("span", "name", culprit.name),
            culprit.line > 0 && make("span", "binary", `${culprit.file}:${culprit.line}`)),
        trend(leak.levels), facts(leak), context && make("span", "name faint callers", context));
}

/** @param {Memory} memory */
function momentWords({ teardownNs, teardownBytes }) {
    if (!teardownBytes) return "Live at the end of the recording, in all threads.";
    return `Live before the teardown, in all threads: ${formatSize(teardownBytes)} of it was freed in the last ` +
        `${formatValue(teardownNs, "nanoseconds")} before exit.`;
}

/** @param {Memory} memory */
function verdictWords({ tooShort, leastRate, sums }) {
    if (tooShort) return "The recording is too short to tell a leak from what is kept.";
    const limit = leastRate ? `A leak under about ${formatSize(leastRate)}/s needs a longer recording.` : "";
    return sums.growing.rows ? limit : `Nothing is seen to keep growing. ${limit}`;
}

/**
 * @param {Memory} memory
 * @param {number} chosen
 * @param {(id: number) => void} onChoose
 * @returns {Child[]}
 */
export function leakList(memory, chosen, onChoose) {
    const groups = Object.entries(VERDICTS).map(([verdict, [title, remark]]) => {
        const leaks = memory.leaks.filter((leak) => leak.verdict === verdict), { rows, bytes } = memory.sums[verdict];
        return rows > 0 && make("section", { ariaLabel: title },
            make("h2", { title: remark }, title, make("span", "faint", formatSize(bytes))),
            ...leaks.map((leak) => entry(leak, leak.id === chosen, () => onChoose(leak.id))),
            rows > leaks.length && make("p", "faint", `and ${counted(rows - leaks.length, "more place")}`));
    });
    return [make("p", "faint", `${momentWords(memory)} ${verdictWords(memory)}`),
        memory.caveats && make("p", "warning", memory.caveats), ...groups];
}

/**
 * For the summary; null unless something is growing.
 * @param {App} app
 * @returns {Child[] | null}
 */
export function describeGrowth(app) {
    const memory = app.profile.heap?.about, growing = memory?.sums.growing;
    if (!growing?.rows) return null;
    const [fastest] = /** @type {Memory} */ (memory).leaks, link = app.link({ view: "memory", leak: fastest.id });
    return ["Live memory keeps growing, by ", make("b", "warning", `${formatSize(growing.rate)}/s`),
        growing.rows > 1 ? ` in ${counted(growing.rows, "place")}, fastest in ` : ", in ",
        make("a", { className: "name", ...link }, culpritOf(fastest).name), "."];
}
