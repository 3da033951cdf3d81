// The frame around the views: the title, the tabs, the toolbar, the keyboard and its help.
import { followTheme } from "./colours.js";
import { fill, make } from "./dom.js";
import { Toolbar } from "./toolbar.js";
import { hideTooltip } from "./tooltip.js";

/** @import { App, Screen, View } from "./app.js" */

export class Shell {
    /**
     * @param {App} app
     * @param {View[]} tabs
     * @param {View[]} panels
     */
    constructor(app, tabs, panels) {
        this.app = app;
        this.tabs = tabs;
        this.panels = panels;
        this.toolbar = new Toolbar(app);
        /** @type {Map<View, {element: HTMLElement, screen: Screen}>} */
        this.screens = new Map();
        this.switchTheme = followTheme(() => this.update());
        this.help = make("dialog", { ariaLabel: "Keys", onclick: () => this.help.close() });
        this.buttons = tabs.map(({ id, title }, index) => (
            make("button", { role: "tab", title: `Key: ${index + 1}`, onclick: () => app.set({ view: id }) }, title)));
        this.above = make("div", "panels");
        this.main = make("main");

        const { title } = app.profile.about;
        document.title = `${title} – dwell`;
        fill(document.body,
            make("header", {}, make("h1", { title }, title), make("nav", { role: "tablist" }, ...this.buttons),
                make("button", { ariaLabel: "Theme", title: "Light or dark (d)", onclick: this.switchTheme }, "◐"),
                make("button", { ariaLabel: "Keys", title: "Keys (?)", onclick: () => this.showHelp() }, "?")),
            this.toolbar.element, this.above, this.main, this.help);

        app.onChange = (changes) => this.onChange(Object.keys(changes ?? {}));
        addEventListener("keydown", (event) => this.onKey(event));
        // So that Enter and Space go on to the view after a click, and do not repeat the click.
        addEventListener("click", ({ detail, target }) => {
            if (detail && target instanceof Element) target.closest("button")?.blur();
        });
        this.update();
        new ResizeObserver(() => requestAnimationFrame(() => this.update())).observe(this.main);
        this.followDensity();
    }

    followDensity() {
        matchMedia(`(resolution: ${devicePixelRatio}dppx)`).addEventListener("change", () => {
            this.update();
            this.followDensity();
        }, { once: true });
    }

    get shownPanels() {
        return this.app.tab.select || this.app.tab.standsAlone ? [] : this.panels;
    }

    /**
     * @param {View} view
     * @param {HTMLElement} parent
     */
    screenOf(view, parent) {
        let known = this.screens.get(view);
        if (!known) {
            const element = make("section", { className: `${view.id}-view`, ariaLabel: view.title });
            parent.append(element);
            this.screens.set(view, known = { element, screen: view.create(element, this.app) });
        }
        return known.screen;
    }

    /** @param {string[]} fields of the state that were set; none if that is not known */
    onChange(fields) {
        const owner = fields.length && this.panels.find(({ owns }) => (
            fields.every((field) => owns?.some((owned) => owned === field))));
        if (!owner) return this.update();
        hideTooltip();
        return this.screenOf(owner, this.above).update();
    }

    update() {
        const { tab } = this.app;
        hideTooltip();
        this.buttons.forEach((button, index) => button.ariaSelected = String(this.tabs[index] === tab));
        for (const view of this.tabs) this.screens.get(view)?.element.toggleAttribute("hidden", view !== tab);
        this.toolbar.element.hidden = Boolean(tab.standsAlone);
        if (!tab.standsAlone) this.toolbar.update();
        this.above.hidden = !this.shownPanels.length;
        for (const panel of this.shownPanels) this.screenOf(panel, this.above).update();
        this.screenOf(tab, this.main).update();
    }

    /** @param {KeyboardEvent} event */
    onKey(event) {
        const { key, target } = event;
        const isShortcut = event.metaKey || ((event.ctrlKey || event.altKey) && !event.getModifierState("AltGraph"));
        if (this.help.open || isShortcut) return;
        if (target instanceof HTMLInputElement || target instanceof HTMLSelectElement) {
            if (key === "Enter" || key === "Escape") target.blur();
            if (key === "Escape" && target === this.toolbar.search) this.app.set({ search: "" });
            return;
        }
        if (["Enter", " "].includes(key) && target instanceof Element && target.matches("a, button, summary")) return;
        const screens = [this.app.tab, ...this.shownPanels].map((view) => this.screens.get(view)?.screen);
        const takers = [...screens, this.app.tab.standsAlone ? undefined : this.toolbar];
        if (takers.some((taker) => taker?.press?.(key, event)) || this.press(key)) event.preventDefault();
    }

    /** @param {string} key */
    press(key) {
        const { app } = this, { search, from, until, threads, frame } = app.state;
        const tab = this.tabs[Number(key) - 1];
        if (tab) app.set({ view: tab.id });
        else if (key === "?") this.showHelp();
        else if (key === "d") this.switchTheme();
        else if (key === "c" && frame && !app.profile.about.comparison) app.set({ view: "functions" });
        else if (key === "a" && this.tabs.some(({ id }) => id === "code")) app.set({ view: "code" });
        else if (key === "Escape" && search) app.set({ search: "" });
        else if (key === "Escape" && (from || until < Infinity || threads.length)) {
            app.set({ from: 0, until: Infinity, threads: [] });
        } else return false;
        return true;
    }

    showHelp() {
        /** @type {[string, string][]} */
        const ofStacks = [
            ...this.toolbar.keys,
            ["c", "callers and callees of the chosen function"],
            ["a", "its source and assembly"],
        ];
        /** @type {[string, string][]} */
        const general = [
            [`1 to ${this.tabs.length}`, "switch tabs"],
            ...this.tabs.every(({ standsAlone }) => standsAlone) ? [] : ofStacks,
            ["Escape", "undo the zoom, the search, then the selection"],
            ["d", "light or dark"],
        ];
        const groups = [{ title: "Everywhere", keys: general }, ...this.panels, ...this.tabs];
        fill(this.help, ...groups.map(({ title, keys }) => keys && make("div", {}, make("h2", {}, title),
            make("dl", {}, ...keys.flatMap(([key, action]) => (
                [make("dt", {}, make("kbd", {}, key)), make("dd", {}, action)]))))));
        this.help.showModal();
    }
}
