// The lower part of the page: the profile or the comparison, under a heading that says what it is of.
import { make, toggle } from "../page/dom.js";
import { Profile } from "../page/profile.js";
import { getPack } from "./api.js";
import { Loader } from "./loader.js";
import { downloadLink, showCommands } from "./sheets.js";
import { Stage } from "./stage.js";
import { formatRange } from "./times.js";
import { describeCoverage, describeSide, wordComparison, wordLevel } from "./words.js";

/** @import { Question } from "./api.js" */
/** @import { Plan } from "./choice.js" */
/** @import { Page } from "./page.js" */

/** Each with its label, that for a level, and its help. */
const SCALES = [
    ["rate", "Per second", "All series", "The cost of all series together, over the time that has data"],
    ["series", "Per second and series", "Per series", "For sides with more or fewer hosts or processes"],
    ["shares", "Shares", "Shares", "Shares of the total, for sides under more or less load"],
];

/**
 * What a comparison still lacks; "" if nothing.
 * @param {Plan} plan
 */
function promptFor({ choice: { against }, base, part }) {
    if (against === "range" && !base) return "Drag on the chart over the base: the time to compare with.";
    if (against === "range" && !part) return "Now drag over the new range.";
    return against && !base ? "Choose a label and its two values, or type the base's selector." : "";
}

export class Result {
    /** @param {Page} page */
    constructor(page) {
        this.page = page;
        this.stage = new Stage();
        this.loader = new Loader(this.stage.element, "");
        this.element = make("div", "result", this.stage.element, this.loader.notice);
    }

    /** @param {Plan} plan */
    update(plan) {
        const { shown, base, now, choice: { scale } } = plan, prompt = promptFor(plan);
        if (prompt) return this.loader.say(prompt);
        this.loader.subject = base ? "The comparison" : "The profile";
        return this.loader.load([now, shown, base, scale], (signal) => getPack(shown, base, scale, signal), (pack) => {
            const empty = (base ? [base, shown] : [shown]).find((_, i) => !pack.about.coverages[i].series);
            if (empty) return [`${empty === base ? "The base has" : "There are"} no profiles: ${describeSide(empty)}.`];
            const profile = new Profile(pack);
            if (base) wordComparison(profile, [base, shown]);
            else if (shown.type.isLevel) wordLevel(profile);
            return this.stage.show(profile,
                base ? this.comparisonHeading(profile, [base, shown]) : heading(profile, shown));
        });
    }

    /**
     * @param {Profile} profile
     * @param {Question[]} sides
     */
    comparisonHeading({ pack: { about } }, sides) {
        const buttons = SCALES.map(([scale, label, levelLabel, help]) => toggle(
            sides[0].type.isLevel ? levelLabel : label, scale === about.slicing.scale,
            () => this.page.set({ scale }), help));
        return make("div", "group", make("div", { className: "switch", role: "group", ariaLabel: "Scale" }, ...buttons),
            commandButton(sides));
    }
}

/** @param {Question[]} sides */
function commandButton(sides) {
    return make("button", { onclick: () => showCommands(sides) }, "dwell query…");
}

/**
 * @param {Profile} profile
 * @param {Question} question
 */
function heading({ pack: { about } }, question) {
    const title = formatRange(question.range), text = describeCoverage(question, about.coverages[0]);
    return make("div", "group", make("span", { className: "faint hint", title }, text),
        downloadLink(question, "profile.dwell", "Download"), commandButton([question]));
}
