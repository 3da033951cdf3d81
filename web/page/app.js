// The state, and what follows from it. Each result is worked out when a view first asks, and kept until it is stale.
import { formatPercent, formatValue } from "../common/numbers.js";
import { callersOf, topDown } from "./branches.js";
import { Matches, SearchIndex, matchFrames } from "./search.js";
import { select } from "./selection.js";
import { Shape } from "./shape.js";
import { DEFAULT_STATE, formatState, parseState } from "./state.js";
import { Tree } from "./tree.js";

/** @import { Profile } from "./profile.js" */
/** @import { Selection } from "./selection.js" */
/** @import { State } from "./state.js" */

/**
 * A tab; or a panel, which stays above whichever tab is open. main.js lists them.
 * @typedef {object} View
 * @property {string} id for the address, and the class of its element
 * @property {string} title
 * @property {(profile: Profile) => boolean} [suits] whether it is offered at all
 * @property {[keys: string, action: string][]} [keys] for the help
 * @property {(keyof State)[]} [owns] of a panel: the fields of the state that no other view reads
 * @property {(app: App) => Selection} [select] of a tab that has its own time and metric, and so no panels
 * @property {boolean} [standsAlone] of a tab that the toolbar and the panels have no bearing on
 * @property {(element: HTMLElement, app: App) => Screen} create called when it is first shown
 *
 * @typedef {object} Screen
 * @property {() => void} update called while it is shown, after a change of the state, its size or the theme
 * @property {(key: string, event: KeyboardEvent) => boolean} [press] returns whether the key was for it
 */

export class App {
    /**
     * @param {Profile} profile
     * @param {View[]} tabs
     */
    constructor(profile, tabs) {
        this.profile = profile;
        this.tabs = tabs;
        /** @type {State} */
        this.defaults = { ...DEFAULT_STATE, ...profile.about.opening, view: tabs[0].id };
        this.state = this.readAddress();
        /** @type {Map<string, {inputs: unknown[], result: any}>} */
        this.results = new Map();
        /** @type {(changes?: Partial<State>) => void} */
        this.onChange = () => {};
        this.addressTimer = 0;
        addEventListener("popstate", () => {
            clearTimeout(this.addressTimer);
            this.addressTimer = 0;
            this.state = this.readAddress();
            this.onChange();
        });
    }

    readAddress() {
        const state = parseState(location.hash, this.defaults);
        if (this.profile.findMetric(state.metric) < 0) state.metric = this.defaults.metric;
        state.frame = this.functionOrNone(state.frame);
        // A comparison's findings are for its tree as it came.
        if (this.profile.about.comparison) Object.assign(state, { kernel: true, recursion: true, inverted: false });
        const hasRange = this.profile.about.hasTimes && state.from < state.until;
        return hasRange ? state : { ...state, from: 0, until: Infinity };
    }

    /**
     * Changes the state as a step that Back undoes.
     * @param {Partial<State>} changes
     */
    set(changes) {
        if (this.addressTimer) this.replaceAddress();
        const before = formatState(this.state, this.defaults);
        this.state = { ...this.state, ...changes };
        const hash = formatState(this.state, this.defaults);
        if (hash !== before) history.pushState(null, "", hash);
        this.onChange(changes);
    }

    /**
     * Changes the state within the present step: for typing, dragging and moving a cursor.
     * @param {Partial<State>} changes
     */
    adjust(changes) {
        this.state = { ...this.state, ...changes };
        // Browsers refuse more than a few changes of the address a second.
        this.addressTimer ||= window.setTimeout(() => this.replaceAddress(), 300);
        this.onChange(changes);
    }

    /**
     * The properties of a link that changes the state, and that can also be copied or opened in another tab.
     * Its address catches up with the state when it is reached, so a link need not be made anew at each change.
     * @param {Partial<State>} changes
     */
    link(changes) {
        const onclick = (/** @type {MouseEvent} */ event) => {
            if (event.ctrlKey || event.metaKey || event.shiftKey) return;
            event.preventDefault();
            this.set(changes);
        };
        const address = () => formatState({ ...this.state, ...changes }, this.defaults);
        const refresh = (/** @type {Event} */ { currentTarget }) => (
            /** @type {Element} */ (currentTarget).setAttribute("href", address()));
        return { href: address(), onclick, onfocus: refresh, onpointerenter: refresh, onpointerdown: refresh };
    }

    replaceAddress() {
        clearTimeout(this.addressTimer);
        this.addressTimer = 0;
        history.replaceState(null, "", formatState(this.state, this.defaults));
    }

    /**
     * What `compute` last gave under this name, unless one of its inputs has changed.
     * @template T
     * @param {string} name
     * @param {unknown[]} inputs
     * @param {() => T} compute
     * @returns {T}
     */
    remember(name, inputs, compute) {
        const known = this.results.get(name);
        if (known?.inputs.every((input, i) => input === inputs[i])) return known.result;
        const result = compute();
        this.results.set(name, { inputs, result });
        return result;
    }

    get tab() {
        return this.tabs.find(({ id }) => id === this.state.view) ?? this.tabs[0];
    }

    /** @returns {Selection} */
    get selection() {
        if (this.tab.select) return this.tab.select(this);
        const { metric, from, until, threads, idle } = this.state;
        const inputs = [metric, from, until, this.remember("threads", [threads], () => threads.join()), idle];
        return this.remember("selection", inputs, () => select(this.profile, this.state));
    }

    get shape() {
        const { kernel, inlined, native, byThread, recursion } = this.state;
        const inputs = [kernel, inlined, native, byThread, recursion];
        return this.remember("shape", inputs, () => new Shape(this.profile, this.state));
    }

    get tree() {
        const { shape, selection } = this;
        return this.remember("tree", [shape, selection], () => new Tree(this.profile, shape, selection));
    }

    /** The tree top-down or bottom-up, as the state has it. */
    get root() {
        const { tree, state: { inverted } } = this;
        return this.remember(`root ${inverted}`, [tree], () => inverted ? callersOf(tree, 0) : topDown(tree));
    }

    get searchIndex() {
        const { tree } = this;
        return this.remember("search index", [tree], () => new SearchIndex(tree));
    }

    /** A search for nothing builds the index and has the code compiled, while the user reaches for the first key. */
    prepareSearch() {
        return this.matches ?? new Matches(this.searchIndex, new Uint8Array(this.shape.frameCount));
    }

    /** null unless there is a search. */
    get matches() {
        const { search } = this.state;
        if (!search) return this.remember("matches", [null], () => null);
        const index = this.searchIndex;
        const frames = this.remember("found", [search], () => matchFrames(this.profile, search));
        return this.remember("matches", [index, frames], () => new Matches(index, frames));
    }

    /**
     * A frame as the state's chosen function, which a process or a thread cannot be.
     * @param {number} frame
     */
    functionOrNone(frame) {
        return this.profile.isFunction(frame) ? frame : 0;
    }

    get unit() {
        if (this.tab.select) return this.selection.unit ?? "count";
        return this.profile.about.metrics[this.profile.findMetric(this.state.metric)]?.unit ?? "count";
    }

    /**
     * A weight in the metric's unit.
     * @param {number} weight
     */
    amount(weight) {
        return formatValue(weight, this.unit);
    }

    /**
     * A weight as a share of the selection, or of another whole.
     * @param {number} weight
     */
    share(weight, whole = this.selection.total) {
        return formatPercent(weight, whole);
    }
}
