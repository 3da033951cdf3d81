// The timeline's rows: their labels, and the canvases beside them. Only the rows in sight are measured and drawn.
import { formatCount, formatPercent } from "../common/numbers.js";
import { measureActivity } from "./activity.js";
import { themed } from "./colours.js";
import { fill, make, prepareCanvas } from "./dom.js";
import { AXIS_HEIGHT, drawAxis } from "./time_axis.js";
import { ActivityPainter, peakOf } from "./timeline_paint.js";
import { BUSY_STATES, STATES } from "./tracks.js";

/** @import { Span } from "./time_span.js" */
/** @import { Lane, Tracks } from "./tracks.js" */

/**
 * @typedef {object} Scene
 * @property {Lane} whole all threads together
 * @property {Lane[]} lanes
 * @property {Span} span
 * @property {Set<number>} chosen rows of the profile's threads
 * @property {number[]} openPools
 * @property {number} cursor the lane that the keys act on; -1 for the whole
 */

export const LANE_HEIGHT = 20;
const WHOLE_HEIGHT = 30;
/** The share of columns that may be cut off at the top, so that a few do not flatten the rest. */
const SPIKES = 0.02;

export class LaneList {
    /** @param {Tracks} tracks */
    constructor(tracks) {
        this.tracks = tracks;
        this.wholeLabel = make("div", "whole");
        this.wholeCanvas = make("canvas", { role: "img", ariaLabel: "All threads over time" });
        this.labels = make("div", { className: "labels", role: "listbox", ariaLabel: "Threads" });
        this.labels.ariaMultiSelectable = "true";
        this.canvas = make("canvas", { role: "img", ariaLabel: "Each thread over time" });
        this.inSight = make("div", "strip", this.labels, this.canvas);
        this.extent = make("div", "extent", this.inSight);
        this.scroller = make("div", { className: "lanes", tabIndex: -1 }, this.extent);
        this.top = make("div", "strip", this.wholeLabel, this.wholeCanvas);
        /** The channels that are on the canvases. @type {Set<number>} */
        this.drawn = new Set();
        this.grid = { from: 0, step: 1, count: 0 };
        /** For that grid. @type {Map<Lane, Float64Array>} */
        this.measured = new Map();
        /** What the picture was last drawn from. Most changes of the state leave it alone. @type {unknown[]} */
        this.inputs = [];
    }

    /** @param {Lane} lane */
    activityOf(lane) {
        const activity = this.measured.get(lane) ?? measureActivity(this.tracks, lane.tracks, this.grid);
        this.measured.set(lane, activity);
        return activity;
    }

    /** @param {number} clientY */
    indexAt(clientY) {
        if (clientY < this.top.getBoundingClientRect().bottom) return -1;
        return Math.floor((clientY - this.extent.getBoundingClientRect().top) / LANE_HEIGHT);
    }

    /** @param {number} index */
    reveal(index) {
        const { scrollTop, clientHeight } = this.scroller, top = Math.max(0, index) * LANE_HEIGHT;
        this.scroller.scrollTop = Math.min(top, Math.max(scrollTop, top + LANE_HEIGHT - clientHeight));
    }

    /** @param {Scene} scene */
    show(scene) {
        const { whole, lanes, span: { from, until } } = scene, { scroller, grid } = this;
        this.extent.style.height = `${lanes.length * LANE_HEIGHT}px`;
        const count = Math.max(1, this.top.clientWidth - this.wholeLabel.offsetWidth), step = (until - from) / count;
        if (grid.from !== from || grid.step !== step || grid.count !== count) this.measured.clear();
        this.grid = { from, step, count };

        const first = Math.floor(scroller.scrollTop / LANE_HEIGHT);
        const shown = lanes.slice(first, first + Math.ceil(scroller.clientHeight / LANE_HEIGHT) + 1);
        const inputs = [lanes, from, step, count, first, shown.length, scene.cursor, [...scene.chosen].join(),
            themed("background"), devicePixelRatio];
        if (inputs.every((input, i) => input === this.inputs[i])) return;
        this.inputs = inputs;
        this.measured = new Map([whole, ...shown].map((lane) => [lane, this.activityOf(lane)]));
        this.inSight.style.translate = `0 ${first * LANE_HEIGHT}px`;
        fill(this.labels, ...shown.map((lane, i) => this.label(scene, lane, first + i === scene.cursor)));
        this.drawn.clear();
        this.drawWhole(scene);
        this.drawLanes(scene, shown);
    }

    /** @param {Scene} scene */
    drawWhole({ whole, span, cursor }) {
        const { count } = this.grid, bottom = AXIS_HEIGHT + WHOLE_HEIGHT, { isTimed, profile } = this.tracks;
        const context = prepareCanvas(this.wholeCanvas, count, bottom), activity = this.activityOf(whole);
        const peak = peakOf(activity, BUSY_STATES);
        const full = isTimed ? Math.max(1, Math.ceil(peakOf(activity, BUSY_STATES, SPIKES) - 0.25)) : peak;
        drawAxis(context, span, count, bottom);
        new ActivityPainter(context, this.drawn).draw(
            activity, { bottom, height: WHOLE_HEIGHT - 1, full, states: BUSY_STATES });
        const title = profile.about.hasWaits ? "Busy threads" : isTimed ? "CPUs in use" : this.tracks.metric.name;
        fill(this.wholeLabel, make("span", "title", title),
            isTimed && make("span", "faint", `0 to ${formatCount(full)}${peak > full + 0.5 ? "+" : ""}`));
        this.wholeLabel.classList.toggle("cursor", cursor < 0);
    }

    /**
     * @param {Scene} scene
     * @param {Lane[]} shown
     */
    drawLanes(scene, shown) {
        const context = prepareCanvas(this.canvas, this.grid.count, shown.length * LANE_HEIGHT);
        const painter = new ActivityPainter(context, this.drawn), { isTimed, profile } = this.tracks;
        shown.forEach((lane, index) => {
            const activity = this.activityOf(lane);
            const full = !isTimed ? peakOf(this.activityOf(scene.whole), 1)
                : lane.tracks.length > 1 && profile.about.hasWaits ? Math.max(1, peakOf(activity, STATES.length)) : 1;
            context.globalAlpha = scene.chosen.size && !isChosen(scene, lane, "some") ? 0.35 : 1;
            painter.draw(activity,
                { bottom: (index + 1) * LANE_HEIGHT - 1, height: LANE_HEIGHT - 3, full, states: STATES.length });
        });
    }

    /**
     * @param {Scene} scene
     * @param {Lane} lane
     * @param {boolean} isCursor
     */
    label(scene, lane, isCursor) {
        const { name, pool, tracks } = lane, [{ tid, process }] = tracks, { about } = this.tracks.profile;
        const running = tracks.reduce((sum, track) => sum + track.running, 0);
        const load = this.tracks.isTimed && running ? formatPercent(running, about.untilNs - about.fromNs) : "";
        const className = `label${isCursor ? " cursor" : ""}${lane.inPool ? " member" : ""}`;
        const title = `${process}: click to choose; with Ctrl or Shift, several`;
        return make("div", { className, title, role: "option", ariaSelected: String(isChosen(scene, lane, "every")) },
            make("span", "fold", pool !== undefined && (scene.openPools.includes(pool) ? "▾" : "▸")),
            make("span", "title", name),
            make("span", "faint", pool === undefined ? tid > 0 && String(tid) : `×${formatCount(tracks.length)}`),
            make("span", { className: "load", title: "Its use of one CPU over the whole recording" }, load));
    }
}

/**
 * @param {Pick<Scene, "chosen">} scene
 * @param {Lane} lane
 * @param {"some" | "every"} quantifier of its threads
 */
export function isChosen({ chosen }, lane, quantifier) {
    return lane.tracks[quantifier](({ threads }) => threads.some((row) => chosen.has(row)));
}
