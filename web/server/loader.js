// One part of the page that waits for the server. It never shows the answer to an earlier question.
import { fill, make } from "../page/dom.js";

/** @import { Child } from "../page/dom.js" */

const PATIENCE_SECONDS = 2;

export class Loader {
    /**
     * @param {HTMLElement} content hidden unless it holds the answer
     * @param {string} subject as in "The chart"
     */
    constructor(content, subject) {
        this.content = content;
        this.subject = subject;
        this.notice = make("div", { className: "notice", role: "status" });
        this.key = "";
        this.controller = new AbortController();
        content.hidden = true;
    }

    /**
     * Drops what is shown or on its way, for some words.
     * @param {Child[]} words
     */
    say(...words) {
        this.controller.abort();
        this.key = "";
        this.tell("status", ...words);
    }

    /**
     * @param {string} role
     * @param {Child[]} words
     */
    tell(role, ...words) {
        this.content.hidden = true;
        Object.assign(this.notice, { role, ariaBusy: null });
        fill(this.notice, ...words);
    }

    /**
     * Does nothing if the inputs are those of the last time.
     * @template T
     * @param {unknown[]} inputs
     * @param {(signal: AbortSignal) => Promise<T>} get
     * @param {(answer: T) => Child[] | void} show returns words if there is nothing to show
     */
    async load(inputs, get, show) {
        const key = JSON.stringify(inputs);
        if (key === this.key) return;
        this.say("Loading…");
        this.notice.ariaBusy = "true";
        this.key = key;
        const { signal } = this.controller = new AbortController();
        let seconds = 0;
        const timer = setInterval(() => {
            if (++seconds < PATIENCE_SECONDS || signal.aborted) return;
            fill(this.notice, `Waiting for the server, for ${seconds} s. A shorter range or fewer series are quicker.`);
        }, 1000);
        try {
            const answer = await get(signal);
            if (signal.aborted) return;
            this.tell("status");
            this.content.hidden = false;
            const words = show(answer);
            if (words) this.tell("status", ...words);
        } catch (error) {
            if (signal.aborted) return;
            const retry = () => {
                this.key = "";
                this.load(inputs, get, show);
            };
            this.tell("alert", `${this.subject} cannot be shown: ${/** @type {Error} */ (error).message}`,
                make("button", { onclick: retry }, "Try again"));
        } finally {
            clearInterval(timer);
        }
    }
}
