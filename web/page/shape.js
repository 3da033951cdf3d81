// The call tree of all samples under the toggles, without weights. src/analysis/view.c places stacks in the same way.
import { KIND, ROLE } from "./profile.js";

/** @import { Column } from "./pack.js" */
/** @import { Profile } from "./profile.js" */
/** @import { State } from "./state.js" */
/** @typedef {Pick<State, "kernel" | "inlined" | "native" | "byThread" | "recursion">} Toggles */

/**
 * Sorts rows by a small key: those with key K are `rows[start[K]]` up to `rows[start[K + 1]]`, in their own order.
 * @param {Column} keys
 * @param {number} keyCount
 */
export function groupRows(keys, keyCount) {
    const start = new Uint32Array(keyCount + 1);
    const rows = new Uint32Array(keys.length);
    for (let row = 0; row < keys.length; row++) start[keys[row]]++;
    for (let key = 1; key <= keyCount; key++) start[key] += start[key - 1];
    for (let row = keys.length - 1; row >= 0; row--) rows[--start[keys[row]]] = row;
    return { start, rows };
}

/** Nodes under construction. Most have one child, so the first is kept beside its parent and only others are hashed. */
class Nodes {
    /** @param {number} capacity */
    constructor(capacity) {
        this.count = 1;
        this.parent = new Uint32Array(capacity);
        this.frame = new Uint32Array(capacity);
        this.firstChild = new Uint32Array(capacity);
        this.slots = new Uint32Array(1024);
        this.hashed = 0;
    }

    /**
     * The node in which `parent` calls `frame`.
     * @param {number} parent
     * @param {number} frame
     */
    descend(parent, frame) {
        let child = this.firstChild[parent];
        if (child && this.frame[child] === frame) return child;
        if (!child) {
            child = this.add(parent, frame);
            return (this.firstChild[parent] = child);
        }
        const slot = this.findSlot(parent, frame);
        if (this.slots[slot]) return this.slots[slot];
        child = this.slots[slot] = this.add(parent, frame);
        if (++this.hashed > this.slots.length / 2) this.rehash();
        return child;
    }

    /**
     * @param {number} parent
     * @param {number} frame
     */
    findSlot(parent, frame) {
        const { slots } = this, mask = slots.length - 1;
        let slot = (Math.imul(Math.imul(parent, 0x9e3779b1) ^ frame, 0x85ebca6b) >>> Math.clz32(mask));
        while (slots[slot] && (this.parent[slots[slot]] !== parent || this.frame[slots[slot]] !== frame)) {
            slot = (slot + 1) & mask;
        }
        return slot;
    }

    /**
     * @param {number} parent
     * @param {number} frame
     */
    add(parent, frame) {
        if (this.count === this.parent.length) {
            [this.parent, this.frame, this.firstChild] = [this.parent, this.frame, this.firstChild].map((old) => {
                const grown = new Uint32Array(2 * old.length);
                grown.set(old);
                return grown;
            });
        }
        this.parent[this.count] = parent;
        this.frame[this.count] = frame;
        return this.count++;
    }

    rehash() {
        const old = this.slots;
        this.slots = new Uint32Array(4 * old.length);
        for (const node of old) if (node) this.slots[this.findSlot(this.parent[node], this.frame[node])] = node;
    }
}

/** Puts the profile's stacks under the node of a process or thread, and remembers where each went last. */
class Placer {
    /**
     * @param {Profile} profile
     * @param {Toggles} toggles
     * @param {Nodes} nodes
     */
    constructor(profile, toggles, nodes) {
        this.profile = profile;
        this.toggles = toggles;
        this.nodes = nodes;
        const count = profile.stacks.caller.length;
        this.roots = new Int32Array(count).fill(-1);
        this.placed = new Uint32Array(count);
        this.path = new Uint32Array(count);
        /** Where a stack goes as the caller of an interpreted frame; 0 until it has one. See src/profile/folding.h. */
        this.bare = new Uint32Array(count);
    }

    /**
     * @param {number} root
     * @param {number} stack
     */
    place(root, stack) {
        const { roots, placed, bare, path, nodes, toggles } = this;
        const { stacks: { caller, frame, inlined, role }, frames: { kind }, about } = this.profile;
        let row = stack, depth = 0;
        for (; row && roots[row] !== root; row = caller[row]) path[depth++] = row;
        let node = row ? placed[row] : root;
        while (depth) {
            row = path[--depth];
            const next = frame[row];
            if (node === root && kind[next] === KIND.wait && caller[row]) {
                node = nodes.descend(node, about.hiddenKernelFrame);
            }
            const shown = (toggles.kernel || kind[next] !== KIND.kernel) && (toggles.inlined || !inlined[row]);
            const folded = bare[caller[row]];
            if (role[row] === ROLE.interpreted) node = folded || node;
            if (shown) node = this.descend(node, next);
            if (role[row] === ROLE.interpreted) bare[row] = toggles.native ? 0 : node;
            else bare[row] = folded && shown && role[row] === ROLE.kept ? this.descend(folded, next) : folded;
            roots[row] = root;
            placed[row] = node;
        }
        return node === root && stack ? nodes.descend(root, about.hiddenKernelFrame) : node;
    }

    /**
     * @param {number} node
     * @param {number} frame
     */
    descend(node, frame) {
        return this.toggles.recursion || this.nodes.frame[node] !== frame ? this.nodes.descend(node, frame) : node;
    }
}

/** Node 0 is the root, and a parent comes before its children. */
export class Shape {
    /**
     * @param {Profile} profile
     * @param {Toggles} toggles
     */
    constructor(profile, toggles) {
        const { threads, samples } = profile;
        const nodes = new Nodes(profile.stacks.caller.length + 2 * threads.pid.length + 16);
        const roots = Uint32Array.from(threads.processFrame, (process, row) => {
            const root = process && nodes.descend(0, process);
            return toggles.byThread && threads.threadFrame[row] ? nodes.descend(root, threads.threadFrame[row]) : root;
        });

        /** For each of the profile's samples, the node at which it ends. */
        this.nodeOfSample = placeSamples(new Placer(profile, toggles, nodes), roots, samples);
        this.count = nodes.count;
        this.parent = nodes.parent.subarray(0, nodes.count);
        this.frame = nodes.frame.subarray(0, nodes.count);
        this.frameCount = profile.frames.name.length;

        this.firstChild = nodes.firstChild.fill(0);
        this.nextSibling = new Uint32Array(nodes.count);
        this.linkChildren();
        /** Whether a node has no caller with the same frame, so that its total counts towards its function's. */
        this.outermost = this.findOutermost();
    }

    /**
     * The frames from below the root to a node.
     * @param {number} node
     */
    pathTo(node) {
        const frames = [];
        for (; node; node = this.parent[node]) frames.push(this.frame[node]);
        return frames.reverse();
    }

    linkChildren() {
        const { parent, firstChild, nextSibling } = this;
        for (let node = this.count - 1; node > 0; node--) {
            nextSibling[node] = firstChild[parent[node]];
            firstChild[parent[node]] = node;
        }
    }

    findOutermost() {
        const { parent, frame, firstChild, nextSibling } = this;
        const outermost = new Uint8Array(this.count);
        const onPath = new Uint32Array(this.frameCount);
        for (let node = firstChild[0]; node;) {
            outermost[node] = +(onPath[frame[node]]++ === 0);
            let next = firstChild[node];
            for (; !next && node; node = parent[node]) {
                onPath[frame[node]]--;
                next = nextSibling[node];
            }
            node = next;
        }
        return outermost;
    }
}

/**
 * A root at a time, so that each stack is placed once under it, however the samples of threads interleave.
 * @param {Placer} placer
 * @param {Uint32Array} roots by thread
 * @param {Profile["samples"]} samples
 */
function placeSamples(placer, roots, { thread, stack }) {
    const nodes = new Uint32Array(stack.length);
    if (roots.every((root) => root === roots[0])) {
        // The usual case, in which the stacks can be taken in their own order. That is much kinder to the caches.
        const nodeOfStack = new Uint32Array(placer.placed.length);
        for (let row = 0; row < nodeOfStack.length; row++) nodeOfStack[row] = placer.place(roots[0] ?? 0, row);
        for (let row = 0; row < nodes.length; row++) nodes[row] = nodeOfStack[stack[row]];
        return nodes;
    }
    const { start, rows } = groupRows(thread, roots.length);
    for (const row of [...roots.keys()].sort((a, b) => roots[a] - roots[b])) {
        for (let i = start[row]; i < start[row + 1]; i++) nodes[rows[i]] = placer.place(roots[row], stack[rows[i]]);
    }
    return nodes;
}
