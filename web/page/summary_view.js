import { paintOf, swatch } from "./colours.js";
import { counted, fill, make } from "./dom.js";
import { Overview, RUNNING } from "./overview.js";
import { binaryName, emptiness, labelOf } from "./parts.js";
import { costCell, row } from "./rows.js";
import { CAUSE_WORDS, assurances, findings, functionLink, headline } from "./summary_words.js";

/** @import { App, View } from "./app.js" */
/** @import { Child } from "./dom.js" */

const FUNCTIONS = 12;
const SITES = 9;
const THREADS = 8;
const BINARIES = 8;
const LEAST_SHARE = 0.005;

/**
 * @param {string} title
 * @param {string} remark
 * @param {Child[]} children
 */
export function card(title, remark, ...children) {
    return make("section", { className: "card", ariaLabel: title },
        make("h2", {}, title, remark && make("span", "faint", remark)), ...children);
}

/** @param {HTMLElement[]} rows */
function table(...rows) {
    return make("div", { role: "table" }, ...rows);
}

/** @param {string} look */
function labelOfPart(look) {
    return look === RUNNING ? "running" : labelOf(look);
}

/**
 * One bar in the colours of its parts.
 * @param {App} app
 * @param {[look: string, weight: number][]} parts
 */
function stackedBar(app, parts) {
    const whole = parts.reduce((sum, [, weight]) => sum + Math.abs(weight), 0);
    return make("span", "stacked", ...parts.filter(([, weight]) => weight > whole / 1000).map(([look, weight]) => {
        const title = `${labelOfPart(look)}: ${app.amount(weight)} (${app.share(weight, whole)})`;
        const part = make("span", { title });
        Object.assign(part.style, { background: paintOf(look).fill, flexGrow: 100 * weight / whole });
        return part;
    }));
}

/**
 * @param {App} app
 * @param {Overview} overview
 */
function lead(app, overview) {
    /** @type {[string, number][]} */
    const parts = [[RUNNING, overview.running]];
    for (const { cause, total } of overview.causes) parts.push([cause, total]);
    const shown = parts.filter(([, weight]) => weight > app.selection.total / 1000);
    const splits = overview.waiting > 0 && !overview.isBlame;
    return make("section", "lead", make("p", "headline", ...headline(app, overview)),
        splits && stackedBar(app, parts),
        splits && make("p", "parts", ...shown.map(([look, weight]) => (
            make("span", {}, swatch(look), `${labelOfPart(look)} `, make("b", {}, app.share(weight)))))),
        make("ul", {}, ...findings(app, overview).map((words) => make("li", {}, ...words))));
}

/**
 * @param {App} app
 * @param {Overview} overview
 */
function hottestCard(app, { hottest, running, waiting }) {
    const { self } = app.tree.functions, rest = hottest.slice(FUNCTIONS);
    const restCost = rest.reduce((sum, frame) => sum + self[frame], 0);
    const rows = hottest.slice(0, FUNCTIONS).map((frame) => row(costCell(app, self[frame], running),
        make("span", "name-cell", functionLink(app, frame)), binaryName(app, frame)));
    const more = make("a", app.link({ view: "functions", frame: 0 }), `in ${counted(rest.length, "more function")}`);
    if (rest.length) rows.push(row(costCell(app, restCost, running), make("span", "name-cell", more)));
    const title = waiting ? "On the CPU" : app.unit === "bytes" ? "Largest functions" : "Hottest functions";
    return card(title, `${app.amount(running)}, by the function's own code`, table(...rows));
}

/**
 * @param {App} app
 * @param {Overview} overview
 */
function waitsCard(app, { causes, waiting, isBlame }) {
    const shown = causes.filter(({ total }, index) => !index || total >= LEAST_SHARE * waiting);
    const limit = Math.max(2, Math.floor(SITES / shown.length));
    const rows = shown.flatMap(({ cause, total, sites }) => {
        const heading = row(costCell(app, total, waiting),
            make("span", "name-cell", swatch(cause), make("b", {}, cause),
                !CAUSE_WORDS[cause].endsWith(cause) && make("span", "faint", CAUSE_WORDS[cause])));
        const places = sites.slice(0, limit).filter((site, index) => !index || site.total >= LEAST_SHARE * total);
        return [...isBlame ? [] : [heading], ...places.map(({ frame, call, total: cost }) => (
            row(costCell(app, cost, waiting), make("span", "name-cell site",
                frame ? functionLink(app, frame) : make("span", "faint", "no user stack"),
                call > 0 && make("span", "name faint", `→ ${app.profile.frames.name[call]}`)))))];
    });
    return card(isBlame ? "Lock holders" : "Waiting",
        `${app.amount(waiting)}, by ${isBlame ? "where the lock was released" : "cause and place"}`, table(...rows));
}

/**
 * @param {App} app
 * @param {Overview} overview
 */
function threadsCard(app, { threads, running, waiting, isBlame }) {
    const isSplit = waiting > 0 && !isBlame, byCpu = isSplit && running > 0, rest = threads.length - THREADS;
    return card("Threads", byCpu ? "CPU time, and what else each did" : "",
        table(...threads.slice(0, THREADS).map(({ name, rows, count, total, parts }) => row(
            byCpu ? costCell(app, parts.get(RUNNING) ?? 0, running) : costCell(app, total),
            make("span", "name-cell",
                make("a", { className: "name", title: "Show only these", ...app.link({ threads: rows }) }, name),
                count > 1 && make("span", "faint", `× ${count}`)),
            ...isSplit ? [stackedBar(app, [...new Map([[RUNNING, 0], ...parts])])] : []))),
        rest > 0 && make("p", "faint more", `and ${counted(rest, "more name")}`));
}

/**
 * @param {App} app
 * @param {Overview} overview
 */
function binariesCard(app, { binaries, running }) {
    return card("Binaries", "by their own code", table(...binaries.slice(0, BINARIES).map(({ path, total }) => (
        row(costCell(app, total, running), make("span", { className: "name-cell", title: path },
            make("span", "name", path.slice(path.lastIndexOf("/") + 1) || "none")))))));
}

/** @type {View} */
export const summaryView = {
    id: "summary",
    title: "Summary",
    create(element, app) {
        const { caveats, info, stalls, startUnixNs } = app.profile.about;
        const started = `${new Date(startUnixNs / 1e6).toISOString().slice(0, 16).replace("T", " ")} UTC`;
        const details = make("details", {}, make("summary", {}, "More about the recording"), make("pre", {}, info));
        const draw = (/** @type {Overview} */ overview) => {
            const empty = emptiness(app), { hottest, causes, threads, binaries } = overview;
            fill(element, make("div", "cards",
                empty ? make("p", "notice", empty) : lead(app, overview),
                card("How far to trust it", startUnixNs ? `recorded ${started}` : "", make("ul", {},
                    ...caveats.split("\n").filter(Boolean).map((caveat) => make("li", "warning", caveat)),
                    ...assurances(app, overview).map((sentence) => make("li", {}, sentence)))),
                stalls && make("pre", { className: "stalls", role: "alert" }, stalls.trim()),
                hottest.length > 0 && hottestCard(app, overview),
                causes.length > 0 && waitsCard(app, overview),
                binaries.some(({ path }) => path) && binariesCard(app, overview),
                threads.length > 0 && threadsCard(app, overview),
                details));
        };
        return {
            update() {
                const overview = app.remember("overview", [app.tree], () => new Overview(app));
                // Names show the search, and swatches the theme. A mere change of size must not take the focus away.
                app.remember("summary", [overview, app.matches, paintOf(RUNNING)], () => draw(overview));
            },
        };
    },
};
