import { fill, make } from "./dom.js";
import { LockCards } from "./lock_cards.js";
import { LockTables } from "./locks.js";
import { Rows, row } from "./rows.js";

/** @import { App, View } from "./app.js" */

const MAX_STALLS = 20;

class LocksScreen {
    /**
     * @param {HTMLElement} element
     * @param {App} app
     */
    constructor(element, app) {
        this.app = app;
        this.tables = new LockTables(app.profile);
        this.cards = new LockCards(app, this.tables);
        this.rows = new Rows({
            role: "grid", label: "Locks",
            render: (index) => {
                const { locks, total } = this.found, { name } = locks[index];
                return row(this.cards.cost(locks[index], total),
                    make("span", { className: "name", title: name }, name));
            },
            onChoose: (index) => app.adjust({ lock: this.found.locks[index].id }),
        });
        fill(this.rows.head, row(make("span", { className: "cost-cell", role: "columnheader" }, "Waiting"),
            make("span", { role: "columnheader" }, "Lock")));
        this.detail = make("div", "detail");
        this.notice = make("p", "notice");
        element.append(this.notice, this.rows.element, this.detail);
    }

    get found() {
        const { state } = this.app;
        return this.app.remember("locks", [state.from, state.until, state.threads.join(), state.idle], () => {
            const locks = this.tables.sum(state);
            return { locks, stalls: this.tables.stalls(state),
                total: locks.reduce((sum, { weight }) => sum + weight, 0) };
        });
    }

    update() {
        const { app, found, cards } = this, { locks, stalls } = found, empty = !locks.length && !stalls.length;
        const chosen = Math.max(0, locks.findIndex(({ id }) => id === app.state.lock)), lock = locks[chosen];
        fill(this.notice, empty && "No selected thread waited for a lock in this range.");
        this.rows.element.hidden = !locks.length;
        this.detail.hidden = empty;
        this.rows.show(locks.length, chosen);
        app.remember("lock cards", [found, lock], () => fill(this.detail,
            ...stalls.slice(0, MAX_STALLS).map((stall) => cards.stall(stall)),
            stalls.length > MAX_STALLS && make("p", "faint", "There are more; 'dwell waits --limit 0' shows all."),
            lock && cards.lock(lock)));
    }

    /** @param {string} key */
    press(key) {
        return this.rows.press(key);
    }
}

/** @type {View} */
export const locksView = {
    id: "locks",
    title: "Locks",
    keys: [["↑ ↓", "choose a lock"]],
    create(element, app) {
        if (app.profile.pack.about.locks) return new LocksScreen(element, app);
        element.append(make("p", "notice", app.profile.about.hasWaits ? "No thread waited for a lock."
            : "This profile has no waits for locks; 'dwell record -e wall' records them."));
        return { update() {} };
    },
};
