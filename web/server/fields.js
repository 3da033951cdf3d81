// The fields of the bars. They last as long as the page, so that an update takes neither the focus nor what is typed.
import { fill, make } from "../page/dom.js";
import { getLabels } from "./api.js";

/** @import { Question } from "./api.js" */
/** @typedef {[value: string, label: string]} Entry */

const MAX_OPTIONS = 2000;

/**
 * @param {string} label
 * @param {(value: string) => void} choose
 */
export function menu(label, choose) {
    const element = make("select", { ariaLabel: label, title: label, onchange: () => choose(element.value) });
    return element;
}

/**
 * @param {HTMLSelectElement} element
 * @param {Entry[]} entries
 * @param {string} chosen is added if it is missing
 */
export function offer(element, entries, chosen) {
    const all = entries.some(([value]) => value === chosen) ? entries : [[chosen, chosen], ...entries];
    const key = JSON.stringify(all);
    if (element.dataset.entries !== key) fill(element, ...all.map(([value, label]) => new Option(label, value)));
    element.dataset.entries = key;
    element.value = chosen;
}

/** A menu of the labels' names, or of one label's values. */
export class LabelMenu {
    /**
     * @param {string} label
     * @param {string} none what the first entry says, whose value is ""
     * @param {(value: string) => void} choose
     */
    constructor(label, none, choose) {
        this.element = menu(label, choose);
        this.none = none;
        this.key = this.chosen = "";
        /** @type {string[]} */
        this.names = [];
        this.controller = new AbortController();
    }

    /**
     * @param {Question} question
     * @param {string} name of the label whose values are offered; "" for the names
     * @param {string} chosen
     * @param {number} now
     */
    async update(question, name, chosen, now) {
        const key = JSON.stringify([question, name, now]);
        this.chosen = chosen;
        if (key !== this.key) {
            this.controller.abort();
            const { signal } = this.controller = new AbortController();
            Object.assign(this, { key, names: [] });
            this.draw();
            // The chart fails with it, and says why.
            const names = await getLabels(question, name, signal).catch(() => []);
            if (!signal.aborted) this.names = names;
        }
        this.draw();
    }

    draw() {
        const entries = this.names.slice(0, MAX_OPTIONS).map((name) => /** @type {Entry} */ ([name, name]));
        offer(this.element, [["", this.none], ...entries], this.chosen);
        this.element.classList.toggle("faint", !this.chosen);
    }
}

/** A line of text that counts once Enter is pressed, or the focus leaves. */
export class TextField {
    /**
     * @param {string} label
     * @param {string} className
     * @param {(text: string) => void} commit
     */
    constructor(label, className, commit) {
        this.text = "";
        this.element = make("input", {
            ariaLabel: label, title: label, className, spellcheck: false, autocomplete: "off",
            onchange: () => commit(this.element.value.trim()),
            onkeydown: ({ key }) => {
                if (key === "Escape") this.element.value = this.text;
                if (key === "Escape" || key === "Enter") this.element.blur();
            },
        });
    }

    /** @param {string} text */
    update(text) {
        if (text !== this.text || document.activeElement !== this.element) this.element.value = text;
        this.text = text;
    }
}
