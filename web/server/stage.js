// The views of `dwell view`, for one profile after another.
import { App } from "../page/app.js";
import { changesFlameView } from "../page/changes_flame.js";
import { changesView } from "../page/changes_view.js";
import { fill, make } from "../page/dom.js";
import { flameView } from "../page/flame_view.js";
import { functionsView } from "../page/functions_view.js";
import { Overview } from "../page/overview.js";
import { Shell } from "../page/shell.js";
import { DEFAULT_STATE, formatState, parseState } from "../page/state.js";
import { summaryView } from "../page/summary_view.js";
import { Toolbar } from "../page/toolbar.js";
import { treeView } from "../page/tree_view.js";

/** @import { View } from "../page/app.js" */
/** @import { Profile } from "../page/profile.js" */
/** @import { State } from "../page/state.js" */

/**
 * The server keeps no threads: the rows that stand for them are services.
 * @type {View}
 */
const threadlessSummary = {
    ...summaryView,
    create(element, app) {
        const screen = summaryView.create(element, app), threadless = { threads: [], threadCount: 0, idleCount: 0 };
        return {
            update() {
                app.remember("overview", [app.tree], () => Object.assign(new Overview(app), threadless));
                screen.update();
            },
        };
    },
};

/** @param {Profile} profile */
function tabsOf({ about }) {
    return about.comparison ? [changesView, changesFlameView] : [threadlessSummary, flameView, treeView, functionsView];
}

/**
 * FNV-1a, and never 0.
 * @param {string} name
 */
function digest(name) {
    let hash = 0x811c9dc5;
    for (let i = 0; i < name.length; i++) hash = Math.imul(hash ^ name.charCodeAt(i), 0x01000193);
    return hash >>> 0 || 1;
}

/**
 * A frame has another row in each profile, so here the address has a digest of its name. A link then leads to the same
 * function when more data has come, and a zoom outlasts a change of the range.
 */
class ServedApp extends App {
    /** @param {Profile} profile */
    present(profile) {
        this.profile = profile;
        this.tabs = tabsOf(profile);
        this.defaults = { ...DEFAULT_STATE, ...profile.about.opening, view: this.tabs[0].id };
        this.results.clear();
        this.state = this.readAddress();
    }

    /** @override */
    readAddress() {
        const { frame, zoom } = parseState(location.hash, this.defaults);
        const named = frame || zoom.length ? this.profile.frames.name : [];
        const rows = new Map(named.map((name, row) => [digest(name), row]));
        return { ...super.readAddress(), frame: this.functionOrNone(rows.get(frame) ?? 0),
            zoom: zoom.flatMap((key) => rows.get(key) ?? []) };
    }

    /** @param {Partial<State>} changes */
    fragment(changes = {}) {
        const state = { ...this.state, ...changes };
        const keyOf = (/** @type {number} */ row) => row && digest(this.profile.frames.name[row]);
        // A span counts callees, whose order is another in the next profile.
        const named = { frame: keyOf(state.frame), zoom: state.zoom.map(keyOf), span: [] };
        return formatState({ ...state, ...named }, this.defaults);
    }

    /**
     * @override
     * @param {Partial<State>} changes
     */
    set(changes) {
        this.settleAddress();
        const before = this.fragment(), after = this.fragment(changes);
        this.state = { ...this.state, ...changes };
        if (after !== before || changes.span?.length) history.pushState(null, "", after);
        this.onChange(changes);
    }

    /**
     * @override
     * @param {Partial<State>} changes
     */
    link(changes) {
        const refresh = (/** @type {Event} */ { currentTarget }) => (
            /** @type {Element} */ (currentTarget).setAttribute("href", this.fragment(changes)));
        const handlers = { onfocus: refresh, onpointerenter: refresh, onpointerdown: refresh };
        return { ...super.link(changes), href: this.fragment(changes), ...handlers };
    }

    /** @override */
    replaceAddress() {
        clearTimeout(this.addressTimer);
        this.addressTimer = 0;
        history.replaceState(null, "", this.fragment());
    }

    settleAddress() {
        if (this.addressTimer) this.replaceAddress();
    }
}

class ServedShell extends Shell {
    /**
     * @param {HTMLElement} element
     * @param {HTMLElement} heading
     */
    present(element, heading) {
        const { app } = this;
        this.tabs = app.tabs;
        this.toolbar = new Toolbar(app);
        this.toolbar.search.placeholder = "Search  ( / )";
        this.screens.clear();
        this.buttons = this.tabs.map(({ id, title }, index) => (
            make("button", { role: "tab", title: `Key: ${index + 1}`, onclick: () => app.set({ view: id }) }, title)));
        fill(this.main);
        fill(element, make("header", {}, make("nav", { role: "tablist" }, ...this.buttons),
            this.toolbar.element, heading), this.main);
        this.update();
    }

    get isShown() {
        return Boolean(this.main.closest(".stage") && this.main.offsetParent);
    }

    /** @override */
    update() {
        if (this.isShown) super.update();
    }

    /**
     * @override
     * @param {KeyboardEvent} event
     */
    onKey(event) {
        // The server has no source or assembly for "a" to lead to.
        if (this.isShown && event.key !== "a" && !document.querySelector("dialog[open]")) super.onKey(event);
    }
}

export class Stage {
    constructor() {
        this.element = make("div", "stage");
        /** @type {ServedApp | null} */
        this.app = null;
        /** @type {ServedShell | null} */
        this.shell = null;
    }

    /**
     * @param {Profile} profile
     * @param {HTMLElement} heading says what it is of
     */
    show(profile, heading) {
        this.app ??= new ServedApp(profile, tabsOf(profile));
        this.app.present(profile);
        this.shell ??= this.createShell(this.app);
        this.shell.present(this.element, heading);
    }

    /**
     * A shell takes the whole body for itself, and must give it back.
     * @param {App} app
     */
    createShell(app) {
        const { body, activeElement } = document, parts = [...body.children], { scrollTop } = body;
        const shell = new ServedShell(app, app.tabs, []);
        fill(body, ...parts);
        body.scrollTop = scrollTop;
        if (activeElement instanceof HTMLElement) activeElement.focus({ preventScroll: true });
        return shell;
    }

    /** The keys of the views that are shown, for the help. */
    get keys() {
        const { shell } = this;
        if (!shell?.isShown) return [];
        /** @type {[string, string][]} */
        const keys = [[`1 to ${shell.tabs.length}`, "switch tabs"],
            ...shell.toolbar.keys.filter(([key]) => key !== "m"),
            ["c", "callers and callees of the chosen function"], ["Escape", "undo the zoom, then the search"]];
        return [{ title: "In every tab", keys }, ...shell.tabs];
    }
}
