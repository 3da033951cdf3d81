// A listing as rows of source and rows of instructions, each knowing the lines that it belongs to.
import { formatPercent, formatValue } from "../common/numbers.js";
import { counted, make } from "./dom.js";

/** @import { Body, Instruction, Listing, Place } from "./code.js" */
/** @import { Child } from "./dom.js" */

/**
 * @typedef {object} CodeRow
 * @property {() => HTMLElement} render
 * @property {string[]} keys its line; or for an instruction its lines, outermost first
 * @property {number} cost
 * @property {string} [at] an instruction's address
 * @property {string} [to]
 */

const CONTEXT_LINES = 3;
const MIN_CALLEE_SHARE = 0.01;

/** @param {Place} place */
function keyOf([, file, line]) {
    return `${file}:${line}`;
}

/** @param {string} path */
function baseName(path) {
    return path.slice(path.lastIndexOf("/") + 1);
}

/**
 * @param {string} className
 * @param {Child[]} children
 * @returns {CodeRow}
 */
function caption(className, ...children) {
    return { keys: [], cost: 0, render: () => make("div", `caption ${className}`, ...children) };
}

/**
 * A share of the function's total, over a bar of that length.
 * @param {Listing} listing
 * @param {number} weight
 */
function heat({ total, unit }, weight = 0) {
    const cell = make("span", "heat", Math.abs(weight) > 1e-9 * total && formatPercent(weight, total));
    if (weight) cell.title = formatValue(weight, unit);
    cell.style.setProperty("--share", `${weight > 0 ? Math.max(3, 100 * weight / total) : 0}%`);
    return cell;
}

/**
 * The lines of each function in each file: the function's own first, then what is inlined into it by cost.
 * @param {Listing} listing
 */
function findSections({ name: own, lines, bodies }) {
    /** @type {Map<string, {name: string, file: number, total: number, costs: Map<number, number[]>}>} */
    const sections = new Map();
    const add = (/** @type {Place} */ [name, file, line], self = 0, total = 0) => {
        const section = sections.get(`${file} ${name}`) ?? { name, file, total: 0, costs: new Map() };
        sections.set(`${file} ${name}`, section);
        section.total += total;
        if (!section.costs.has(line)) section.costs.set(line, [self, total - self]);
    };
    for (const line of lines) add(...line);
    for (const { places = [] } of bodies.flatMap(({ instructions }) => instructions)) {
        for (const place of places) add(place);
    }
    return [...sections.values()].filter(({ name, total }) => total || name === own)
        .sort((a, b) => +(b.name === own) - +(a.name === own) || b.total - a.total);
}

/**
 * @param {Listing} listing
 * @returns {CodeRow[]}
 */
export function sourceRows(listing) {
    const texts = listing.files.map(({ text }) => new Map(text));
    return findSections(listing).flatMap(({ name, file, costs }) => {
        const path = listing.files[file]?.path ?? "", text = texts[file] ?? new Map(), numbers = new Set(costs.keys());
        const placed = [...numbers].filter(Boolean), [least, most] = [Math.min(...placed), Math.max(...placed)];
        for (const line of text.keys()) if (line >= least - CONTEXT_LINES && line <= most + 1) numbers.add(line);
        const rows = [caption("section", name !== listing.name && make("span", "faint", "inlined"),
            make("span", { className: "name", title: name }, name),
            make("span", { className: "faint", title: path }, baseName(path)))];
        [...numbers].sort((a, b) => a - b).forEach((line, index, all) => {
            const [self, calls] = costs.get(line) ?? [0, 0];
            if (!line && !self && !calls) return;
            if (all[index - 1] && line > all[index - 1] + 1 && text.size) rows.push(caption("gap", "⋯"));
            rows.push({
                keys: [keyOf([name, file, line])],
                cost: self + calls,
                render: () => make("div", costs.has(line) ? "" : "context", heat(listing, self), heat(listing, calls),
                    make("span", "number", line > 0 && String(line)),
                    make("span", "text", line ? text.get(line) : "(no line)")),
            });
        });
        return rows;
    });
}

/**
 * @param {Listing} listing
 * @param {Instruction} instruction
 * @param {{isTarget: boolean, keys: string[]}} context
 * @returns {CodeRow[]}
 */
function instructionRows(listing, { at, to, text, self = 0, calls = 0, callees = [], places }, { isTarget, keys }) {
    const [name, file, line] = places?.at(-1) ?? ["", -1, 0], path = listing.files[file]?.path;
    const where = path && `${name === listing.name ? "" : `${name} `}${baseName(path)}:${line || "?"}`;
    const render = () => make("div", {}, heat(listing, self), heat(listing, calls),
        make("span", `number${isTarget ? " target" : ""}`, at), make("span", { className: "text", title: text }, text),
        make("span", { className: "place", title: where ?? "" }, make("bdi", {}, where)));
    // Where a call through a pointer went, or what the kernel did: the instruction cannot say.
    // Any instruction may be preempted, so that is no news.
    const untold = callees.filter(([callee, total]) => (
        !text.includes(callee) && callee !== "[wait:cpu]" && total >= MIN_CALLEE_SHARE * listing.total));
    return [{ keys, cost: self + calls, at, to, render }, ...untold.map(([callee, total]) => ({
        keys, cost: 0,
        render: () => make("div", "context", heat(listing), heat(listing), make("span", "number"),
            make("span", "text", `↳ ${formatPercent(total, listing.total)} ${callee}`)),
    }))];
}

/**
 * @param {Listing} listing
 * @param {Body} body
 */
function bodyRows(listing, { symbol, binary, inlined, total, problem, instructions }) {
    const targets = new Set(instructions.map(({ to }) => to));
    const share = listing.bodyCount > 1 ? `${formatPercent(total, listing.total)} ` : "";
    /** @type {string[]} */
    let keys = [];
    return [
        caption("section", make("span", "faint", `${share}${inlined ? "inlined into" : "code of"}`),
            make("span", { className: "name", title: symbol }, symbol), make("span", "faint", binary)),
        ...problem ? [caption("gap", make("span", { title: problem }, `No disassembly: ${problem}.`))] : [],
        ...instructions.flatMap((instruction, index) => {
            keys = instruction.places?.map(keyOf) ?? keys;
            const rows = instructionRows(listing, instruction, { isTarget: targets.has(instruction.at), keys });
            return index && instruction.starts ? [caption("gap", "⋯"), ...rows] : rows;
        }),
    ];
}

/** @param {Listing} listing */
export function assemblyRows(listing) {
    const more = listing.bodyCount - listing.bodies.length;
    return [...listing.bodies.flatMap((body) => bodyRows(listing, body)),
        ...more ? [caption("gap", `and in ${counted(more, "more place")}`)] : []];
}
