import { fill, make, refill } from "./dom.js";
import { Outline } from "./outline.js";
import { directionSwitch, emptiness, invert } from "./parts.js";

/** @import { View } from "./app.js" */

/** @type {View} */
export const treeView = {
    id: "tree",
    title: "Call tree",
    keys: [["↑ ↓", "move between rows"], ["← →", "close or open"], ["Enter", "show in the flame graph"]],
    create(element, app) {
        const outline = new Outline(app, {
            label: "Call tree",
            onChoose: ({ frame }) => app.adjust({ frame: app.functionOrNone(frame) }),
            onOpen: (branch) => app.set({ view: "flame", zoom: branch.path(), span: [] }),
        });
        const bar = make("div", "bar"), notice = make("p", "notice");
        element.append(bar, notice, outline.element);
        return {
            update() {
                const empty = emptiness(app) ?? (app.matches?.count === 0 ? "No function matches." : null);
                refill(bar, directionSwitch(app), make("span", "faint hint", app.state.inverted
                    ? "Where the cost is. Open a row to see who called it."
                    : "↳ marks the only callee of the row above."));
                fill(notice, empty);
                outline.element.hidden = Boolean(empty);
                outline.show(app.root, app.matches);
            },
            press(key) {
                if (key === "b") invert(app, !app.state.inverted);
                return key === "b" || outline.press(key);
            },
        };
    },
};
