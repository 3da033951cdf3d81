// Under the chart: how it is split, the part that is chosen, and what that is compared with.
import { make, refill, toggle } from "../page/dom.js";
import { AGAINST } from "./choice.js";
import { LabelMenu, TextField, menu, offer } from "./fields.js";
import { completeSelector, differingLabel, valueIn, withLabel } from "./matchers.js";
import { formatRange } from "./times.js";

/** @import { Plan } from "./choice.js" */
/** @import { Page } from "./page.js" */

export class CompareBar {
    /** @param {Page} page */
    constructor(page) {
        this.page = page;
        this.by = new LabelMenu("Split the chart by", "nothing", (by) => page.set({ by }));
        this.against = menu("Compare with", (against) => (
            page.set({ against, basePart: "", baseSelector: "", scale: "" })));
        /** The label whose values are compared, as it was picked. */
        this.picked = "";
        this.label = new LabelMenu("Label to compare", "Label…", (name) => {
            this.picked = name;
            page.update();
        });
        this.baseValue = new LabelMenu("Base value", "Base…", (value) => (
            page.set({ baseSelector: withLabel(page.choice.selector, this.compared, value || null) })));
        this.newValue = new LabelMenu("New value", "New…", (value) => (
            page.set({ selector: withLabel(page.choice.selector, this.compared, value || null) })));
        this.baseSelector = new TextField("Base selector", "selector", (text) => (
            page.set({ baseSelector: text && completeSelector(text) })));
        this.baseSelector.element.placeholder = "or the base's selector";
        this.labels = make("div", "group labels", this.label.element, this.baseValue.element, this.newValue.element,
            this.baseSelector.element);
        this.rest = make("div", "group");
        this.element = make("div", "bar compare", make("label", {}, "Split by", this.by.element),
            make("label", {}, "Compare with", this.against), this.labels, this.rest);
    }

    get compared() {
        const { selector, baseSelector } = this.page.choice;
        return this.picked || differingLabel(baseSelector, selector);
    }

    /** @param {Plan} plan */
    update(plan) {
        const { page } = this, { choice: { against, by }, charted, part, now } = plan;
        this.by.update(charted, "", by, now);
        offer(this.against, AGAINST, against);
        this.labels.hidden = against !== "labels";
        if (against === "labels") this.updateLabels(plan);
        else this.picked = "";
        const dragSide = (/** @type {string} */ label, /** @type {boolean} */ isBase) => (
            toggle(label, page.dragsBase === isBase, () => page.aimDrag(isBase), "What the next drag chooses"));
        refill(this.rest,
            against === "range" &&
                make("div", "switch", dragSide("Drag the base", true), dragSide("Drag the new", false)),
            part && make("button", { className: "chip", title: "Show the whole range again (x)",
                onclick: () => page.press("x") }, `${formatRange(part)} ✕`),
            part &&
                make("button", { title: "Make it the chart's range (+)", onclick: () => page.press("+") }, "Zoom in"),
            !against && make("span", "faint hint",
                part ? "Drag with Shift to compare it with another range." : "Drag on the chart to choose a range."));
    }

    /** @param {Plan} plan */
    updateLabels({ choice: { selector, baseSelector }, charted, now }) {
        const name = this.compared, others = { ...charted, selector: withLabel(selector, name, null) };
        this.label.update(charted, "", name, now);
        this.baseValue.element.hidden = this.newValue.element.hidden = !name;
        this.baseSelector.update(baseSelector);
        if (!name) return;
        this.baseValue.update(others, name, valueIn(baseSelector, name) ?? "", now);
        this.newValue.update(others, name, valueIn(selector, name) ?? "", now);
    }
}
