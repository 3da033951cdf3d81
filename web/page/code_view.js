// Source beside assembly. Choosing a row on one side marks its rows on the other.
import { formatPercent, formatValue } from "../common/numbers.js";
import { NO_CODE, codeRequest, embeddedCode, loadListing } from "./code.js";
import { assemblyRows, sourceRows } from "./code_panes.js";
import { counted, fill, make } from "./dom.js";
import { KIND } from "./profile.js";
import { Rows, row } from "./rows.js";

/** @import { App, View } from "./app.js" */
/** @import { Listing } from "./code.js" */
/** @import { CodeRow } from "./code_panes.js" */

const ROW_HEIGHT = 19;
const FEW_SAMPLES = 100;
const MAX_LISTED_FUNCTIONS = 100;
/** Each may be a request to the server. */
const MAX_TRIED_FUNCTIONS = 8;
/** The tab opens on a function of the C library only if its own code has this share of the selection. */
const LEAST_RUNTIME_SHARE = 0.05;

class Pane {
    /**
     * @param {string} label
     * @param {(pane: Pane, index: number) => void} onChoose
     */
    constructor(label, onChoose) {
        /** @type {CodeRow[]} */
        this.items = [];
        /** @type {Set<CodeRow>} */
        this.marked = new Set();
        this.rows = new Rows({
            role: "grid", label, rowHeight: ROW_HEIGHT,
            render: (index) => {
                const element = Object.assign(this.items[index].render(), { role: "row" });
                element.classList.add("row", this.marked.has(this.items[index]) ? "marked" : "plain");
                return element;
            },
            onChoose: (index) => onChoose(this, index),
            onOpen: (index) => this.followJump(index, onChoose),
        });
        const header = (/** @type {string} */ className, /** @type {string} */ text) => (
            make("span", { className, role: "columnheader" }, text));
        fill(this.rows.head, row(header("heat", "self"), header("heat", "calls"), header("number", ""),
            header("", label)));
    }

    /**
     * @param {number} index
     * @param {(pane: Pane, index: number) => void} choose
     */
    followJump(index, choose) {
        const { to } = this.items[index], target = to ? this.items.findIndex(({ at }) => at === to) : -1;
        if (target >= 0) choose(this, target);
    }

    /** @param {number} chosen */
    show(chosen) {
        this.rows.show(this.items.length, chosen);
    }

    /**
     * Brings a row to the middle, unless it is in sight.
     * @param {number} index
     */
    reveal(index) {
        const { element } = this.rows, top = index * ROW_HEIGHT - element.scrollTop;
        const isOutside = top < 0 || top > element.clientHeight - 4 * ROW_HEIGHT;
        if (index >= 0 && isOutside) element.scrollTop += top - element.clientHeight / 2;
    }

    /** The indices of rows that cost something, the largest first. */
    hottest(among = this.items) {
        const wanted = new Set(among);
        return [...this.items.keys()].filter((index) => wanted.has(this.items[index]) && this.items[index].cost > 0)
            .sort((a, b) => this.items[b].cost - this.items[a].cost);
    }
}

class CodeScreen {
    /**
     * @param {HTMLElement} element
     * @param {App} app
     */
    constructor(element, app) {
        this.app = app;
        this.picker = make("select",
            { ariaLabel: "Function", onchange: () => app.set({ frame: Number(this.picker.value) }) });
        this.facts = make("span", "cost");
        this.notes = make("div", "notes");
        this.notice = make("p", { className: "notice", role: "status" });
        this.source = new Pane("Source", (pane, index) => this.choose(pane, index));
        this.assembly = new Pane("Assembly", (pane, index) => this.choose(pane, index));
        this.active = this.source;
        this.panes = make("div", "panes", this.source.rows.element, this.assembly.rows.element);
        this.request = "";
        this.isLoading = false;
        this.shownName = "";
        /** The frames that have turned out to have no source. @type {Set<number>} */
        this.sourceless = new Set();
        element.append(make("div", "bar", this.picker, this.facts), this.notes, this.notice, this.panes,
            make("footer", "faint", holdings(app)));
    }

    /** The frames on offer: those in the file, or else those with the most cost of their own. */
    get offered() {
        const { app } = this, { frames } = app.profile, embedded = embeddedCode(app.profile);
        if (embedded) {
            return app.remember("embedded frames", [], () => (
                embedded.listings.map(({ name }) => frames.name.indexOf(name)).filter((frame) => frame > 0)));
        }
        const { tree } = app;
        return app.remember("code frames", [tree], () => hottestFrames(app).slice(0, MAX_LISTED_FUNCTIONS));
    }

    /** Until a function is chosen: the hottest that has source, or else the hottest of the program's own. */
    get opening() {
        const { app: { profile, tree, selection }, offered } = this, { runtime } = profile.frames;
        const worthy = offered.filter((frame) => (
            !runtime[frame] || tree.functions.self[frame] >= LEAST_RUNTIME_SHARE * selection.total));
        return worthy.slice(0, MAX_TRIED_FUNCTIONS).find((frame) => !this.sourceless.has(frame)) ??
            offered.find((frame) => !runtime[frame]) ?? offered[0];
    }

    update() {
        const { app, offered } = this, { name } = app.profile.frames, frame = app.state.frame || this.opening;
        app.remember("code picker", [offered, frame], () => fill(this.picker, ...[...new Set([frame, ...offered])]
            .filter(Boolean).map((one) => new Option(name[one].slice(0, 200), String(one), false, one === frame))));
        this.picker.hidden = !frame;
        for (const pane of [this.source, this.assembly]) pane.rows.draw();
        const request = frame ? codeRequest(app, name[frame]) : "none";
        if (request === this.request || this.isLoading) return;
        this.request = request;
        const hasCode = app.profile.pack.about.servesCode || embeddedCode(app.profile);
        if (frame) this.load(frame);
        else this.show(hasCode ? "There are no samples in user code." : NO_CODE);
    }

    /**
     * One at a time, so that a drag does not queue requests up.
     * @param {number} frame
     */
    async load(frame) {
        const { app } = this, name = app.profile.frames.name[frame];
        this.isLoading = true;
        if (name !== this.shownName) this.show("Reading the code…");
        const listing = await loadListing(app, name)
            .catch((error) => `The code cannot be shown: ${error.message}`);
        this.isLoading = false;
        if (typeof listing === "string" || listing.files.every(({ problem }) => problem)) this.sourceless.add(frame);
        if ((app.state.frame || this.opening) === frame) {
            this.show(listing);
            this.shownName = name;
        } else this.request = "";
        this.update();
    }

    /** @param {Listing | string} listing */
    show(listing) {
        const { source, assembly } = this, failed = typeof listing === "string";
        fill(this.notice, failed && listing);
        this.panes.hidden = this.facts.hidden = this.notes.hidden = failed;
        this.shownName = "";
        if (failed) return;
        const { total, self, inlined, unit } = listing;
        const amount = (/** @type {number} */ value) => formatValue(value, unit);
        const calls = ["wall", "wait"].includes(listing.metric) ? "in calls and waits" : "in calls";
        const parts = /** @type {[number, string][]} */ (
            [[self, "self"], [inlined, "in inlined calls"], [total - self - inlined, calls]]);
        fill(this.facts, make("b", {}, amount(total)),
            ` in total, ${formatPercent(total, listing.whole)} of ${listing.metric}: `,
            parts.filter(([value]) => value).map(([value, words]) => `${amount(value)} ${words}`).join(", "),
            ". Shares are of that total.");
        fill(this.notes, ...caveats(this.app, listing).map((words) => make("p", {}, words)));
        source.items = listing.files.length ? sourceRows(listing) : [];
        assembly.items = listing.interpreted ? [] : assemblyRows(listing);
        assembly.rows.element.hidden = listing.interpreted;
        source.rows.element.hidden = !source.items.length;
        for (const pane of [source, assembly]) {
            pane.show(-1);
            pane.reveal(pane.hottest()[0] ?? -1);
        }
        const first = source.items.length ? source : assembly, [hottest = -1] = first.hottest();
        if (hottest >= 0) this.choose(first, hottest);
    }

    /**
     * @param {Pane} pane
     * @param {number} index
     */
    choose(pane, index) {
        const other = pane === this.source ? this.assembly : this.source, { keys, to } = pane.items[index];
        const related = other.items.filter((item) => item.keys.some((key) => keys.includes(key)));
        const innermost = related.filter((item) => item.keys[0] === keys.at(-1));
        this.active = pane;
        pane.marked = new Set(to ? pane.items.filter(({ at }) => at === to) : []);
        other.marked = new Set(related);
        const wanted = other === this.source && innermost.length ? innermost : related;
        other.reveal(other.hottest(wanted)[0] ?? other.items.indexOf(wanted[0]));
        other.show(-1);
        pane.show(index);
    }

    /** @param {string} key */
    press(key) {
        const { active, source, assembly } = this, side = { ArrowLeft: source, ArrowRight: assembly }[key];
        if (this.panes.hidden) return false;
        if (side?.items.length && side !== active) {
            const [first] = side.marked;
            this.choose(side, side.hottest([...side.marked])[0] ?? Math.max(0, side.items.indexOf(first)));
        } else if (key === "n" || key === "N") {
            const order = active.hottest(), place = order.indexOf(active.rows.chosen);
            const next = order.at((place < 0 ? 0 : place + (key === "n" ? 1 : -1)) % order.length);
            if (next === undefined) return true;
            active.reveal(next);
            this.choose(active, next);
        } else return active.rows.press(key);
        return true;
    }
}

/**
 * User functions by the cost of their own code and of the kernel's work for them; then those that waited.
 * The C library's cost also counts for the program's function that called it.
 * @param {App} app
 */
function hottestFrames({ profile: { frames }, tree: { shape, self } }) {
    const [running, waiting] = [0, 1].map(() => new Float64Array(frames.name.length));
    for (let leaf = 1; leaf < shape.count; leaf++) {
        const waits = frames.kind[shape.frame[leaf]] === KIND.wait;
        for (let node = leaf, seeksOwn = waits; node && self[leaf]; node = shape.parent[node]) {
            const frame = shape.frame[node], kind = frames.kind[frame];
            if ((kind !== KIND.user && kind !== KIND.unnamed) || (seeksOwn && frames.runtime[frame])) continue;
            (waits ? waiting : running)[frame] += self[leaf];
            if (!frames.runtime[frame]) break;
            seeksOwn = true;
        }
    }
    return [...running.keys()].filter((frame) => running[frame] || waiting[frame])
        .sort((a, b) => running[b] - running[a] || waiting[b] - waiting[a]);
}

/**
 * @param {App} app
 * @param {Listing} listing
 */
function caveats({ profile, state, defaults }, listing) {
    const { metric, files, bodies, interpreted, selfSamples, self, inlined, total } = listing;
    const embedded = embeddedCode(profile), missing = files.filter(({ problem }) => problem);
    const narrowed = state.from > 0 || state.until < Infinity || state.threads.length > 0 ||
        state.idle !== defaults.idle || state.kernel !== defaults.kernel;
    return [
        embedded && (narrowed || metric !== state.metric) &&
            `These costs are of ${metric} in the whole file. In 'dwell view' they follow the selection.`,
        profile.about.frequencyHz && selfSamples < FEW_SAMPLES && 2 * (self + inlined) > total &&
            `With ${counted(selfSamples, "sample")} in its code the costs are rough.`,
        missing.length && `${missing[0].problem}. No source for that file${missing.length > 1 ? " and others" : ""}; ` +
            "--source-map OLD=NEW says where to look.",
        ...files.filter(({ mayDiffer }) => mayDiffer).slice(0, 2).map(({ path }) => (
            `${path} has changed since the binary was built, so the lines shown may not be those that ran.`)),
        !files.length && interpreted && "No source: its runtime gave no file or line for it.",
        !files.length && !interpreted && (bodies[0].problem ? `No disassembly: ${bodies[0].problem}.`
            : "No source: no debug information covers it; 'dwell doctor BINARY' says how to get it."),
    ].filter((words) => typeof words === "string");
}

/**
 * What an exported file gives away.
 * @param {App} app
 */
function holdings({ profile }) {
    const embedded = embeddedCode(profile);
    if (!embedded) return "";
    const functions = counted(new Set(embedded.listings.map(({ name }) => name)).size, "function");
    const source = embedded.sourceLines ? "with their source code; --no-source leaves that out"
        : `and no source code${embedded.noSource ? ", as --no-source asked" : ""}`;
    return `This file holds the assembly of the hottest ${functions}, ${source}.`;
}

/** @type {View} */
export const codeView = {
    id: "code",
    title: "Source",
    keys: [
        ["↑ ↓", "choose a line or an instruction"],
        ["← →", "source or assembly"],
        ["n N", "the next hottest, or back"],
        ["Enter", "follow a jump"],
    ],
    create(element, app) {
        if (app.profile.binaries.some(Boolean)) return new CodeScreen(element, app);
        element.append(make("p", "notice", "This profile names no binaries, so there is no code to show."));
        return { update() {} };
    },
};
