// The sums behind the summary. As in `dwell report`, time on the CPU and waits are kept apart, so that a pool of parked
// threads does not bury the busy one.
import { KIND } from "./profile.js";
import { findWaitSites, largestFirst } from "./sites.js";

/** @import { App } from "./app.js" */

/**
 * Threads of one name in processes of one name.
 * @typedef {{name: string, rows: number[], count: number, total: number, parts: Map<string, number>}} ThreadGroup
 */

/** The look of time on the CPU, beside those of the causes. */
export const RUNNING = "running";

export class Overview {
    /** @param {App} app */
    constructor({ profile, tree, selection, state }) {
        this.profile = profile;
        this.isBlame = state.metric === "blame";
        this.causes = findWaitSites(tree, this.isBlame);
        this.waiting = this.causes.reduce((sum, cause) => sum + cause.total, 0);
        this.running = selection.total - this.waiting;

        const { self, total, frames } = tree.functions;
        /** The functions that have a cost of their own, the largest first. */
        this.hottest = (this.isBlame ? [] : frames)
            .filter((frame) => self[frame] && profile.frames.kind[frame] !== KIND.wait)
            .sort((a, b) => self[b] - self[a] || total[b] - total[a] || a - b);

        const byBinary = profile.binaries.map((path) => ({ path, total: 0 }));
        for (const frame of this.hottest) byBinary[profile.frames.binary[frame]].total += self[frame];
        this.binaries = largestFirst(byBinary.filter((binary) => binary.total));

        this.runningSamples = 0;
        this.threads = this.groupThreads(this.sumThreads(selection));
        const rows = this.threads.flatMap((group) => group.rows);
        this.threadCount = this.countThreads(rows);
        this.idleCount = this.countThreads(rows.filter((row) => profile.threads.idle[row]));
    }

    /**
     * By thread, then by the look of a wait's frame; time on the CPU comes after all the looks.
     * @param {App["selection"]} selection
     */
    sumThreads({ rows, weights }) {
        const { samples: { thread, stack }, stacks: { frame }, frames: { kind, look }, about, threads } = this.profile;
        const running = about.looks.length, sums = new Float64Array(threads.pid.length * (running + 1));
        for (let i = 0; i < rows.length; i++) {
            const leaf = frame[stack[rows[i]]], waits = kind[leaf] === KIND.wait;
            sums[thread[rows[i]] * (running + 1) + (waits ? look[leaf] : running)] += weights[i];
            if (!waits) this.runningSamples++;
        }
        return sums;
    }

    /** @param {Float64Array} sums */
    groupThreads(sums) {
        const { threads, frames, about } = this.profile, looks = [...about.looks, this.isBlame ? "lock" : RUNNING];
        /** @type {Map<string, ThreadGroup>} */
        const groups = new Map();
        for (const row of threads.pid.keys()) {
            const own = sums.subarray(row * looks.length, (row + 1) * looks.length);
            const named = [threads.processFrame[row], threads.threadFrame[row]].filter(Boolean);
            const name = [...new Set(named.map((frame) => frames.name[frame]))].join(" › ");
            if (!name || !own.some(Boolean)) continue;
            /** @type {ThreadGroup} */
            const group = groups.get(name) ?? { name, rows: [], count: 0, total: 0, parts: new Map() };
            groups.set(name, group);
            group.rows.push(row);
            own.forEach((weight, look) => {
                if (weight) group.parts.set(looks[look], (group.parts.get(looks[look]) ?? 0) + weight);
                group.total += weight;
            });
        }
        for (const group of groups.values()) group.count = this.countThreads(group.rows);
        const busy = (/** @type {ThreadGroup} */ group) => group.parts.get(RUNNING) ?? 0;
        return [...groups.values()].sort((a, b) => busy(b) - busy(a) || b.total - a.total);
    }

    /**
     * A thread that was renamed has several rows.
     * @param {number[]} rows
     */
    countThreads(rows) {
        const { pid, tid } = this.profile.threads;
        return new Set(rows.map((row) => `${pid[row]} ${tid[row]}`)).size;
    }
}
