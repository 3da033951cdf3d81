// What a search finds: the frames that match, and where they are in a tree.

/** @import { Profile } from "./profile.js" */
/** @import { Tree } from "./tree.js" */

/** A tree's nodes that have any weight, each before its callees, so that a search can run through them in a line. */
export class SearchIndex {
    /** @param {Tree} tree */
    constructor(tree) {
        this.tree = tree;
        const { shape: { parent, frame, firstChild, nextSibling, count }, size } = tree;
        /** By place, the node and its frame; by node, its place and the place after its last callee. */
        const [nodes, frames, first, end] = [0, 0, 0, 0].map(() => new Uint32Array(count));
        let places = 1;
        for (let node = firstChild[0]; node;) {
            first[node] = places;
            nodes[places] = node;
            frames[places] = frame[node];
            places += +(size[node] > 0);
            let next = size[node] > 0 ? firstChild[node] : 0;
            for (; !next && node; node = parent[node]) {
                end[node] = places;
                next = nextSibling[node];
            }
            node = next;
        }
        this.nodes = nodes;
        this.frames = frames.subarray(0, end[0] = places);
        this.first = first;
        this.end = end;
        this.present = tree.functions.present;
        /** By place, the first from there on that the latest search found. Fresh memory costs more than finding. */
        this.next = new Int32Array(places + 1).fill(places);
    }
}

/** Valid until the next search of its index. */
export class Matches {
    /**
     * @param {SearchIndex} index
     * @param {Uint8Array} frames whether each matches
     */
    constructor(index, frames) {
        const { next, present, tree } = this.index = index;
        this.frames = frames;
        findNextMatches(index.frames, frames, next);
        /** Of the stacks that have a match, however many. */
        this.total = this.outermost().reduce((sum, node) => sum + tree.total[node], 0);
        /** Of the frames that match and have any weight. */
        this.count = present.reduce((sum, one, row) => sum + (one & frames[row]), 0);
        /** @type {Uint8Array | undefined} */
        this.cachedAbove = undefined;
    }

    /** The matching nodes that have no match among their callers. */
    outermost() {
        const { nodes, end, next } = this.index, found = [];
        for (let place = next[0]; place < end[0]; place = next[end[nodes[place]]]) found.push(nodes[place]);
        return found;
    }

    /**
     * Whether a node or a callee of it matches, and has any weight.
     * @param {number} node
     */
    isWithin(node) {
        const { next, first, end } = this.index;
        return next[first[node]] < end[node];
    }

    /**
     * Whether a node or a caller of it matches.
     * @param {number} node
     */
    isAbove(node) {
        return (this.cachedAbove ??= markCallees(this.index.tree, this.frames))[node] > 0;
    }
}

/**
 * This runs at each key of a search. It has no branches, which matches would make hard to predict.
 * @param {Uint32Array} frames by place
 * @param {Uint8Array} matching by frame
 * @param {Int32Array} next
 */
function findNextMatches(frames, matching, next) {
    for (let found = frames.length, place = found - 1; place >= 0; place--) {
        next[place] = found ^= (found ^ place) & (0 - matching[frames[place]]);
    }
}

/**
 * @param {Tree} tree
 * @param {Uint8Array} matching by frame
 */
function markCallees({ shape: { parent, frame, count } }, matching) {
    const marks = new Uint8Array(count);
    for (let node = 1; node < count; node++) marks[node] = marks[parent[node]] | matching[frame[node]];
    return marks;
}

/**
 * Which frames a search finds. It ignores case unless it has a capital, and is plain text unless it is an expression.
 * @param {Profile} profile
 * @param {string} search
 */
export function matchFrames(profile, search) {
    const flags = /[A-Z]/.test(search.replace(/\\./g, "")) ? "" : "i";
    let expression;
    try {
        expression = new RegExp(search, flags);
    } catch {
        expression = new RegExp(search.replace(/\W/g, "\\$&"), flags);
    }
    const { name } = profile.frames;
    const frames = new Uint8Array(name.length);
    for (let frame = 1; frame < name.length; frame++) frames[frame] = +expression.test(name[frame]);
    return frames;
}
