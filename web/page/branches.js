// A tree as the flame graph and the outline read it: top-down, bottom-up, or around one function. A branch merges
// nodes of the tree, and finds its children only when they are asked for, so the cost follows what is on the screen.
import { KIND } from "./profile.js";

/** @import { Matches } from "./search.js" */
/** @import { Tree } from "./tree.js" */
/** @typedef {{total: Float64Array, size: Float64Array, waiting: Float64Array}} Weights by node */

export class Branch {
    /**
     * @param {Tree} tree
     * @param {number} frame
     * @param {Branch | null} parent
     * @param {Weights | null} upward if children are callers: what each origin weighs
     */
    constructor(tree, frame, parent, upward) {
        this.tree = tree;
        this.frame = frame;
        this.parent = parent;
        this.upward = upward;
        /** @type {number} */
        this.depth = parent ? parent.depth + 1 : 0;
        /** @type {number[]} */
        this.nodes = [];
        /** Going upward: for each of the nodes, the node that the way up began at. @type {number[]} */
        this.origins = upward ? [] : this.nodes;
        this.self = this.total = this.size = this.waiting = 0;
        /** @type {Branch[] | null} */
        this.bySize = null;
        /** @type {Branch[] | null} */
        this.byName = null;
    }

    /**
     * @param {number} node
     * @param {number} origin
     */
    add(node, origin = node) {
        const weights = this.upward ?? this.tree;
        this.nodes.push(node);
        if (this.upward) this.origins.push(origin);
        if (node === origin) this.self += this.tree.self[node];
        this.total += weights.total[origin];
        this.size += weights.size[origin];
        this.waiting += weights.waiting[origin];
    }

    /** The largest first, or in order of name. */
    children(byName = false) {
        this.bySize ??= this.findChildren().sort((a, b) => b.size - a.size || a.frame - b.frame);
        return byName ? (this.byName ??= this.bySize.toSorted((a, b) => a.frame - b.frame)) : this.bySize;
    }

    findChildren() {
        const { tree, nodes, origins, upward } = this, { frame, parent, firstChild, nextSibling } = tree.shape;
        /** @type {Map<number, Branch>} */
        const children = new Map();
        const childFor = (/** @type {number} */ node) => {
            let child = children.get(frame[node]);
            if (!child) children.set(frame[node], child = new Branch(tree, frame[node], this, upward));
            return child;
        };
        for (let i = 0; i < nodes.length; i++) {
            if (upward) {
                const caller = this.frame ? parent[nodes[i]] : nodes[i];
                if (caller) childFor(caller).add(caller, origins[i]);
                continue;
            }
            for (let node = firstChild[nodes[i]]; node; node = nextSibling[node]) {
                if (tree.size[node]) childFor(node).add(node);
            }
        }
        return [...children.values()];
    }

    /**
     * Whether this or anything below it matches.
     * @param {Matches} matches
     */
    holds(matches) {
        return this.nodes.some((node) => this.upward ? matches.isAbove(node) : matches.isWithin(node));
    }

    /** The frames from below the root to here. */
    path() {
        const frames = [];
        for (let step = /** @type {Branch} */ (this); step.parent; step = step.parent) frames.push(step.frame);
        return frames.reverse();
    }

    /**
     * Follows a path as far as it leads. Frames that a toggle has hidden since are passed over.
     * @param {number[]} frames
     */
    follow(frames) {
        let branch = /** @type {Branch} */ (this);
        for (const frame of frames) branch = branch.children().find((child) => child.frame === frame) ?? branch;
        return branch;
    }
}

/** @param {Tree} tree */
export function topDown(tree) {
    const root = new Branch(tree, 0, null, null);
    root.add(0);
    return root;
}

/**
 * What a function calls, from its outermost calls on.
 * @param {Tree} tree
 * @param {number} frame
 */
export function calleesOf(tree, frame) {
    const root = new Branch(tree, frame, null, null), { shape } = tree;
    for (let node = 1; node < shape.count; node++) {
        if (shape.frame[node] === frame && shape.outermost[node] && tree.size[node]) root.add(node);
    }
    return root;
}

/**
 * What calls a function, counting each sample at its innermost call; or for frame 0, the whole tree bottom-up.
 * @param {Tree} tree
 * @param {number} frame
 */
export function callersOf(tree, frame) {
    const { shape, self, profile: { frames: { kind } } } = tree;
    const [total, size, waiting] = [0, 0, 0].map(() => new Float64Array(shape.count));
    const origins = new Uint32Array(shape.count);
    for (let node = 0; node < shape.count; node++) {
        const origin = origins[node] = !frame || shape.frame[node] === frame ? node : origins[shape.parent[node]];
        if (!self[node] || (frame && !origin)) continue;
        total[origin] += self[node];
        size[origin] += Math.abs(self[node]);
        if (kind[shape.frame[node]] === KIND.wait) waiting[origin] += Math.abs(self[node]);
    }
    const root = new Branch(tree, frame, null, { total, size, waiting });
    for (let node = 0; node < shape.count; node++) if (size[node]) root.add(node);
    if (!frame) root.self = self[0];
    return root;
}
