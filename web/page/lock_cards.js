// A lock's waiters, holders and lengths; and deadlocks.
import { formatCount, formatPercent, formatValue } from "../common/numbers.js";
import { counted, make } from "./dom.js";

/** @import { App } from "./app.js" */
/** @import { Child } from "./dom.js" */
/** @import { Lock, LockTables, Stall, Stuck, Task, Totals } from "./locks.js" */

const MAX_ENTRIES = 30;
const USUAL_FRAMES = 4;

/**
 * A cell whose background shows a share.
 * @param {number} share
 * @param {string} className
 * @param {Child[]} children
 */
function metered(share, className, ...children) {
    const element = make("span", className, ...children);
    element.style.setProperty("--share", `${100 * share}%`);
    return element;
}

export class LockCards {
    /**
     * @param {App} app
     * @param {LockTables} tables
     */
    constructor(app, tables) {
        this.app = app;
        this.tables = tables;
        this.frameOfName = new Map(app.profile.frames.name.map((name, frame) => [name, frame]));
    }

    /** @param {Pick<Totals, "weight" | "estimated">} totals */
    amount({ weight, estimated }) {
        const { hasDetails, unit } = this.tables.about;
        return `${estimated ? "~" : ""}${formatValue(hasDetails ? Math.round(weight) : weight, unit)}`;
    }

    /** @param {Totals} totals */
    counts({ waits, longest, estimated }) {
        const count = `${estimated ? "~" : ""}${counted(Math.max(1, Math.round(waits)), "wait")}`;
        return this.tables.about.hasDetails && `${count}, longest ${formatValue(longest, "nanoseconds")}`;
    }

    /**
     * @param {Pick<Totals, "weight" | "estimated">} totals
     * @param {number} whole
     */
    cost(totals, whole) {
        return metered(totals.weight / whole, "cost-cell",
            make("span", {}, this.amount(totals)), make("span", {}, formatPercent(totals.weight, whole)));
    }

    /**
     * Innermost first. A name leads to its callers and callees, and a line to its source.
     * @param {number} first a site
     */
    stack(first) {
        const { app, tables: { sites } } = this, lines = [];
        for (let site = first; site; site = sites.caller[site]) {
            const frame = this.frameOfName.get(sites.name[site]), className = `name${sites.own[site] ? "" : " faint"}`;
            const link = (/** @type {string} */ view) => frame ? app.link({ view, frame }) : {};
            lines.push(make("div", "frame", make("span", "faint", site === first ? "" : "←"),
                make("a", { ...link("functions"), className, title: sites.name[site] }, sites.name[site]),
                sites.place[site] && make("a", { ...link("code"), className: "faint" }, sites.place[site])));
        }
        const rest = lines.length > USUAL_FRAMES + 1 ? lines.splice(USUAL_FRAMES) : [];
        return make("div", "stack", ...lines, rest.length > 0 &&
            make("details", {}, make("summary", "faint", counted(rest.length, "more caller")), ...rest));
    }

    /**
     * @param {string} title
     * @param {string} remark
     * @param {[key: number, totals: Totals][]} groups
     * @param {number} whole
     * @param {(key: number, totals: Totals) => Child[]} describe
     */
    list(title, remark, groups, whole, describe) {
        const rest = groups.slice(MAX_ENTRIES).reduce((sum, [, { weight }]) => sum + weight, 0);
        return make("section", { ariaLabel: title }, make("h3", {}, title, make("span", "faint", remark)),
            ...groups.slice(0, MAX_ENTRIES).map(([key, totals]) => (
                make("div", "entry", this.cost(totals, whole), make("div", {}, ...describe(key, totals))))),
            rest > 0 && this.remainder(rest, whole, `in ${formatCount(groups.length - MAX_ENTRIES)} more`));
    }

    /**
     * @param {number} weight
     * @param {number} whole
     * @param {string} words
     */
    remainder(weight, whole, words) {
        return make("div", "entry", this.cost({ weight, estimated: false }, whole), make("div", "faint", words));
    }

    /** @param {Lock} lock */
    holders(lock) {
        const { blame, unattributed } = lock, whole = blame + unattributed;
        const hasWakers = this.tables.about.hasWakers || this.app.profile.about.collector === "bpf";
        const where = lock.name === "GIL" ? "where they held it" : "where they released it";
        const section = this.list("Holders", where, lock.holders.largestFirst(), whole, (site) => [this.stack(site)]);
        const note = (/** @type {string} */ words) => section.append(make("p", "faint", words));
        if (!hasWakers) note("Holders are known from wake-ups, which only a recording with BPF has.");
        else if (unattributed >= 0.5) {
            section.append(this.remainder(unattributed, whole, "unattributed: no release was seen"));
        }
        if (lock.blameScaled) note("The holders' shares are of all its waits, selected or not.");
        return section;
    }

    /** @param {Lock} lock */
    histogram({ histogram }) {
        const { limitsNs } = this.tables.about, most = Math.max(...histogram);
        const limits = limitsNs.map((limit) => formatValue(limit, "nanoseconds").replace(/\.0+/, ""));
        return make("div", { className: "histogram", role: "list", ariaLabel: "Waits by length" },
            ...Array.from(histogram, (count, bucket) => make("div", { role: "listitem" },
                make("span", {}, count > 0 && formatCount(Math.max(1, Math.round(count)))),
                metered(count && Math.max(0.03, count / most), "column"),
                make("span", "faint", bucket < limitsNs.length ? `<${limits[bucket]}` : `≥${limits.at(-1)}`))));
    }

    /** @param {Lock} lock */
    lock(lock) {
        const { hasDetails } = this.tables.about, names = this.app.profile.subjects.name;
        const facts = [`${this.amount(lock)} of waiting`, this.counts(lock),
            hasDetails && counted(lock.threads.size, "thread")];
        const counts = (/** @type {Totals} */ totals) => make("div", "faint", this.counts(totals));
        return make("article", "lock-card",
            make("header", {},
                make("div", {}, make("h2", {}, make("span", "name", lock.name), make("span", "faint", lock.kind)),
                    make("p", {}, facts.filter(Boolean).join(", ")),
                    lock.estimated && make("p", "faint", "~ marks what rests in part on sampled short waits.")),
                hasDetails && this.histogram(lock)),
            make("div", "sides",
                this.list("Waiters", "where they waited", lock.waiters.largestFirst(), lock.weight,
                    (site, totals) => [this.stack(site), counts(totals)]),
                this.holders(lock),
                lock.members.size > 1 && this.list(counted(lock.members.size, "lock"), "that this row stands for",
                    lock.members.largestFirst(), lock.weight,
                    (subject, totals) => [make("div", "name", names[subject]), counts(totals)])));
    }

    /**
     * @param {Task} task
     * @param {string} words
     */
    task({ tid, name, site }, words, who = `Thread ${tid}${name && ` (${name})`}`) {
        return make("div", "task", make("p", {}, make("b", {}, who), ` ${words}`), this.stack(site));
    }

    /**
     * Threads that wait at one place count as one entry.
     * @param {Stuck[]} behind
     */
    behind(behind) {
        /** @type {Map<string, Stuck[]>} */
        const groups = new Map();
        for (const one of behind) {
            const key = `${one.site} ${one.state}`;
            if (!groups.get(key)?.push(one)) groups.set(key, [one]);
        }
        return [...groups.values()].sort((a, b) => b.length - a.length).slice(0, MAX_ENTRIES).map((group) => (
            this.task(group[0], `stuck behind it, ${group[0].state}`,
                group.length > 1 ? counted(group.length, "thread") : undefined)));
    }

    /** @param {Stall & {stuck: Stuck[]}} stall */
    stall({ kind, ageNs, beganEarlier, lock, ownerTid, owner, cycle, stuck }) {
        const age = `for ${formatValue(ageNs, "nanoseconds")}${beganEarlier ? " or more" : ""}`;
        const title = kind === "deadlock" ? `Deadlock of ${counted(cycle.length, "thread")} ${age}`
            : `${kind === "held" ? "Still held at the end" : "Abandoned lock"}: ${lock}, wanted ${age}`;
        const members = cycle.slice(0, MAX_ENTRIES).flatMap((row) => stuck.filter(({ thread }) => thread === row));
        const fate = kind === "abandoned" ? "ended without releasing it" : "was not being recorded";
        const inCycle = new Set(cycle);
        return make("article", "stall-card", make("h2", {}, title), make("div", "tasks",
            ...members.map((one) => this.task(one, !one.lock ? `joins ${one.ownerTid}`
                : `waits for ${one.lock}, ${cycle.length > 1 ? `held by ${one.ownerTid}` : "which it holds itself"}`)),
            kind !== "deadlock" && (owner ? this.task(owner, `owns it, and is ${owner.state}`)
                : make("p", "task", `Its owner, thread ${ownerTid}, ${fate}.`)),
            ...this.behind(stuck.filter(({ thread, tid }) => !inCycle.has(thread) && tid !== owner?.tid))));
    }
}
