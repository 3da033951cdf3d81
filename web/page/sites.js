// Waits by cause, and by the place in the program that waited, as src/analysis/wait_sites.c finds them.
import { KIND, ROLE } from "./profile.js";

/** @import { Tree } from "./tree.js" */

/**
 * @typedef {object} Site
 * @property {number} frame the innermost of the program's own, or else of any user code; or 0
 * @property {number} call the runtime's function that it called; or 0
 * @property {number} total
 *
 * @typedef {{cause: string, total: number, sites: Site[]}} Cause
 */

/**
 * @param {Tree} tree
 * @param {number} leaf
 */
function siteOf({ shape, profile: { frames } }, leaf) {
    let innermost = 0, call = 0;
    for (let node = leaf; node; node = shape.parent[node]) {
        const frame = shape.frame[node], kind = frames.kind[frame];
        const isUserCode = kind === KIND.user || kind === KIND.unnamed;
        if (isUserCode && !frames.runtime[frame]) return { frame, call };
        if (isUserCode && frames.role[frame] !== ROLE.interpreter) call = frame;
        if (isUserCode || kind === KIND.marker) innermost ||= frame;
    }
    return { frame: innermost, call: 0 };
}

/**
 * The largest first, at both levels.
 * @param {Tree} tree
 * @param {boolean} isBlame if so, the sites are those that released a lock
 * @returns {Cause[]}
 */
export function findWaitSites(tree, isBlame) {
    const { shape, self, profile } = tree;
    /** @type {Map<string, Map<string, Site>>} */
    const causes = new Map();
    for (let node = 1; node < shape.count; node++) {
        if (!self[node] || (!isBlame && profile.frames.kind[shape.frame[node]] !== KIND.wait)) continue;
        const cause = isBlame ? "lock" : profile.lookOf(shape.frame[node]), { frame, call } = siteOf(tree, node);
        const sites = causes.get(cause) ?? new Map(), key = `${frame} ${call}`;
        causes.set(cause, sites.set(key, { frame, call, total: (sites.get(key)?.total ?? 0) + self[node] }));
    }
    return largestFirst([...causes].map(([cause, byKey]) => {
        const sites = largestFirst([...byKey.values()]);
        return { cause, sites, total: sites.reduce((sum, site) => sum + site.total, 0) };
    }));
}

/**
 * @template {{total: number}} T
 * @param {T[]} items
 */
export function largestFirst(items) {
    return items.sort((a, b) => b.total - a.total);
}
