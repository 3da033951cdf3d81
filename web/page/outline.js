// The children of any branch as rows that open and close.
import { lookOfBranch } from "./colours.js";
import { fill, make } from "./dom.js";
import { binaryName, frameName } from "./parts.js";
import { Rows, costCell, row } from "./rows.js";

/** @import { App } from "./app.js" */
/** @import { Branch } from "./branches.js" */
/** @import { Matches } from "./search.js" */

/**
 * @typedef {object} Line
 * @property {Branch} branch
 * @property {number} key stands for its path, and so outlasts a change of metric or range
 * @property {number} indent
 * @property {boolean} found whether it or a line above it matches the search
 * @property {boolean} [open]
 */

/** What opens by itself: down to a search's matches, or else the branches above a share; up to so many lines. */
const OPEN_SHARE = 0.1;
const MOSTLY = 0.99;
const OPEN_LINES = 1000;
const INDENT = 14;

/**
 * A chain of these is indented only once, which keeps a deep tree on the page.
 * @param {Branch} branch
 */
function isOnlyChild({ depth, parent }) {
    return depth > 1 && parent?.children().length === 1;
}

export class Outline {
    /**
     * @param {App} app
     * @param {{label: string, onChoose: (branch: Branch) => void, onOpen: (branch: Branch) => void}} options
     */
    constructor(app, { label, onChoose, onOpen }) {
        this.app = app;
        /** Lines that the user has opened or closed, by key. @type {Map<number, boolean>} */
        this.opened = new Map();
        /** @type {Line[]} */
        this.lines = [];
        /** @type {Branch | null} */
        this.root = null;
        /** @type {Matches | null} */
        this.matches = null;
        this.chosenKey = NaN;
        this.rows = new Rows({
            role: "treegrid",
            label,
            render: (index) => this.render(this.lines[index]),
            onChoose: (index) => {
                this.chosenKey = this.lines[index].key;
                onChoose(this.lines[index].branch);
            },
            onOpen: (index) => onOpen(this.lines[index].branch),
        });
        this.element = this.rows.element;
    }

    /**
     * @param {Branch} root
     * @param {Matches | null} matches to show only the paths that hold one
     */
    show(root, matches) {
        if (root !== this.root || matches !== this.matches) {
            this.root = root;
            this.matches = matches;
            this.list(root);
        }
        const titles = [["cost-cell", "Total"], ...root.upward ? [] : [["cost-cell", "Self"]],
            ["tree-cell", "Function"], ["binary", "Binary"]];
        const cells = titles.map(([className, title]) => make("span", { className, role: "columnheader" }, title));
        fill(this.rows.head, row(...cells));
        this.rows.show(this.lines.length, this.lines.findIndex(({ key }) => key === this.chosenKey));
    }

    /** @param {Branch} root */
    list(root) {
        const { matches } = this;
        // The long ways into waits would push the code that runs out of sight.
        const runs = root.waiting < MOSTLY * root.size;
        const heat = (/** @type {Branch} */ { size, waiting }) => runs ? size - waiting : size;
        this.lines = [];
        /** @type {Line[]} */
        const pending = [{ branch: root, key: root.upward ? -root.frame - 1 : root.frame, indent: -1, found: false }];
        for (let line; (line = pending.pop());) {
            const { branch, key, indent, found } = line, isRoot = branch === root;
            const isHot = matches ? !found : !branch.upward && heat(branch) >= OPEN_SHARE * heat(root);
            line.open = isRoot || (this.opened.get(key) ?? (isHot && this.lines.length < OPEN_LINES));
            if (!isRoot) this.lines.push(line);
            if (!line.open) continue;
            for (const child of branch.children().toReversed()) {
                if (matches && !found && !child.holds(matches)) continue;
                pending.push({
                    branch: child,
                    key: (key * 65599 + child.frame) % 137_000_000_003,
                    indent: indent + Number(!isOnlyChild(branch) || !isOnlyChild(child)),
                    found: found || Boolean(matches?.frames[child.frame]),
                });
            }
        }
    }

    /** @param {Line} line */
    render(line) {
        const { app } = this, { branch, open, indent } = line, { frame } = branch, isLeaf = !branch.children().length;
        const sign = !isLeaf && !open ? "▸" : isOnlyChild(branch) ? "↳" : !isLeaf && "▾";
        const handle = make("span", { className: "handle", ariaHidden: "true" }, sign);
        handle.onclick = (event) => {
            event.stopPropagation();
            this.setOpen([line], !open);
        };
        const cell = make("span", "tree-cell", handle, frameName(app, frame, lookOfBranch(app.profile, branch)));
        cell.style.paddingLeft = `min(${indent * INDENT}px, 40%)`;
        const costs = [branch.total, ...branch.upward ? [] : [branch.self]].map((cost) => costCell(app, cost));
        const place = { ariaLevel: String(branch.depth), ariaExpanded: isLeaf ? null : String(open) };
        return Object.assign(row(...costs, cell, binaryName(app, frame)), place);
    }

    /**
     * @param {Line[]} lines
     * @param {boolean} open
     */
    setOpen(lines, open) {
        if (!this.root) return;
        for (const { key } of lines) this.opened.set(key, open);
        this.list(this.root);
        this.show(this.root, this.matches);
    }

    /** @param {string} key */
    press(key) {
        const { chosen, options } = this.rows, line = this.lines[chosen];
        if (!line) return this.rows.press(key);
        const isLeaf = !line.branch.children().length;
        if (key === "ArrowRight" && !isLeaf) {
            if (!line.open) this.setOpen([line], true);
            options.onChoose(Math.min(chosen + 1, this.lines.length - 1));
        } else if (key === "ArrowLeft" && line.open && !isLeaf) {
            this.setOpen([line], false);
        } else if (key === "ArrowLeft") {
            options.onChoose(Math.max(0, this.lines.findIndex(({ branch }) => branch === line.branch.parent)));
        } else return this.rows.press(key);
        return true;
    }
}
