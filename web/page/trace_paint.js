// A trace's bands as pixels. They are written into an array, since a call to the canvas for each would be too slow.
import { paintOf, themed } from "./colours.js";
import { OWNER_SHADES, ROW, SLICE, isOwned } from "./trace.js";

/** @import { Band } from "./trace_bands.js" */
/** @import { Sight, TraceLane } from "./trace_lane.js" */
/** @import { Trace } from "./trace.js" */
/** @typedef {{slice: number, row: number, left: number, right: number, y: number}} Caption */

/** The class in trace.css for each kind of slice, where it does not have the colour of its process. */
export const SLICE_LOOKS = ["on-cpu", "woken", "preempted", "asleep", "blocked", "halted", "nobody", "nobody", "nobody",
    "nobody", "fence", "flip", "frequency", "gap", "late", "vblank", "late", "nobody"];

const MIN_CAPTION_PIXELS = 34;
const MIN_CAPTION_HEIGHT = 12;
const MIN_VBLANK_PIXELS = 8;
const LEAST_BAR = 3;
const HATCH_PERIOD = 8;

/**
 * A colour of a style sheet as a pixel.
 * @param {string} colour
 */
function pixelOf(colour) {
    const [red, green, blue] = colour.trim().startsWith("#")
        ? (colour.match(/\w\w/g) ?? []).map((part) => parseInt(part, 16)) : (colour.match(/\d+/g) ?? []).map(Number);
    return 255 << 24 | blue << 16 | green << 8 | red;
}

/**
 * @param {number} pixel
 * @param {number} other
 */
function mix(pixel, other) {
    return 255 << 24 | ((pixel >> 1 & 0x7f7f7f) + (other >> 1 & 0x7f7f7f));
}

export function readPalette() {
    const [background, surface, line] = ["background", "surface", "line"].map((name) => pixelOf(themed(name)));
    const kinds = Int32Array.from(SLICE_LOOKS, (look) => pixelOf(paintOf(look).fill));
    const owners = Array.from({ length: OWNER_SHADES }, (_, shade) => pixelOf(paintOf("owner", shade).fill));
    const tints = Int32Array.of(...owners, ...kinds), lateTint = pixelOf(paintOf("late-tint").fill);
    return { background, surface, line, kinds, tints, pale: tints.map((tint) => mix(tint, background)), lateTint };
}

export class Raster {
    /** @param {Trace} trace */
    constructor(trace) {
        this.trace = trace;
        this.image = new ImageData(1, 1);
        this.pixels = new Int32Array(1);
        this.palette = readPalette();
        /** @type {Sight} */
        this.sight = { from: 0, until: 1, width: 1 };
        /** Nothing is drawn above this. */
        this.ceiling = 0;
        /** The boxes that have room for words. @type {Caption[]} */
        this.captions = [];
        this.backdrop = this.lanesOf(ROW.lateFrames, ROW.vblanks);
        this.gaps = this.lanesOf(ROW.gaps);
        this.topFrequency = this.lanesOf(ROW.frequency).flatMap(({ members }) => Array.from(members))
            .reduce((most, slice) => Math.max(most, trace.slices.detail[slice]), 1);
    }

    /** @param {number[]} kinds */
    lanesOf(...kinds) {
        return this.trace.lanes.filter(({ kind }) => kinds.includes(kind));
    }

    /**
     * @param {number} left
     * @param {number} right
     * @param {number} top
     * @param {number} height
     * @param {number} colour
     */
    box(left, right, top, height, colour) {
        const { pixels, sight: { width } } = this, end = Math.min(top + height, this.image.height) * width;
        for (let line = Math.max(top, this.ceiling) * width; line < end; line += width) {
            if (right - left > 16) pixels.fill(colour, line + left, line + right);
            else for (let x = left; x < right; x++) pixels[line + x] = colour;
        }
    }

    /**
     * A box of one pixel's width, or two.
     * @param {number} left
     * @param {number} right
     * @param {number} top
     * @param {number} height
     * @param {number} colour
     */
    bar(left, right, top, height, colour) {
        const { pixels, sight: { width } } = this, end = Math.min(top + height, this.image.height) * width;
        for (let line = Math.max(top, this.ceiling) * width; line < end; line += width) {
            pixels[line + left] = pixels[line + right - 1] = colour;
        }
    }

    /**
     * @param {number} left
     * @param {number} right
     * @param {number} top
     * @param {number} height
     * @param {number} colour
     */
    hatch(left, right, top, height, colour) {
        const { pixels, sight: { width } } = this;
        for (let y = Math.max(top, this.ceiling); y < Math.min(top + height, this.image.height); y++) {
            const first = left + (HATCH_PERIOD - (left + y) % HATCH_PERIOD) % HATCH_PERIOD;
            for (let x = first; x < right; x += HATCH_PERIOD) pixels[y * width + x] = colour;
        }
    }

    /** What runs behind all bands: late frames, vertical blanks if they can be told apart, and any CPU's gaps. */
    paintBackdrop() {
        const { sight, pixels, palette, image: { width, height } } = this, blind = new Uint8Array(width + 1);
        pixels.fill(palette.background, 0, width);
        for (const lane of this.backdrop) {
            const isLate = lane.kind === ROW.lateFrames;
            if (!isLate && lane.spacing(sight) < MIN_VBLANK_PIXELS) continue;
            const colour = isLate ? palette.lateTint : mix(palette.kinds[SLICE.vblank], palette.background);
            lane.walk(sight, (_, left, right) => pixels.fill(colour, left, right));
        }
        for (let y = 1; y < height; y++) pixels.copyWithin(y * width, 0, width);
        for (const lane of this.gaps) lane.walk(sight, (_, left, right) => blind.fill(1, left, right));
        for (let left = blind.indexOf(1); left >= 0; left = blind.indexOf(1, blind.indexOf(0, left))) {
            this.hatch(left, blind.indexOf(0, left), 0, height, palette.line);
        }
    }

    /**
     * @param {Sight} sight
     * @param {number} height
     * @param {[Band, number][]} placed each with its top
     * @param {number} pinnedCount how many of them are pinned
     * @param {number} pinnedHeight
     */
    paint(sight, height, placed, pinnedCount, pinnedHeight) {
        if (this.image.width !== sight.width || this.image.height !== height) {
            this.image = new ImageData(sight.width, height);
            this.pixels = new Int32Array(this.image.data.buffer);
        }
        Object.assign(this, { sight, ceiling: 0, captions: [] });
        this.paintBackdrop();
        for (const [index, [band, y]] of placed.entries()) {
            this.ceiling = index < pinnedCount ? 0 : pinnedHeight;
            if (band.members) this.box(0, sight.width, y, band.height, this.palette.surface);
            this.box(0, sight.width, y + band.height - 1, 1, this.palette.surface);
            for (const { lane, top, height: own } of band.parts) this.paintLane(lane, y + top, own);
        }
    }

    /**
     * @param {TraceLane} lane
     * @param {number} top
     * @param {number} height
     */
    paintLane(lane, top, height) {
        const { kinds } = this.palette;
        if (lane.kind === ROW.thread) return this.paintStates(lane, top, height);
        if (lane.kind === ROW.frequency) return this.paintFrequency(lane, top, height);
        if (lane.kind === ROW.gaps) {
            return lane.walk(this.sight, (index, left, right) => {
                this.hatch(left, right, top, height, kinds[SLICE.gap]);
                this.caption(index, lane, left, right, top, height);
            }, (_, left, right) => this.bar(left, right, top, height, kinds[SLICE.gap]));
        }
        return this.paintBoxes(lane, top, height);
    }

    /**
     * @param {number} index
     * @param {TraceLane} lane
     * @param {number} left
     * @param {number} right
     * @param {number} top
     * @param {number} height
     */
    caption(index, lane, left, right, top, height) {
        if (right - left < MIN_CAPTION_PIXELS || height < MIN_CAPTION_HEIGHT || top < this.ceiling) return;
        this.captions.push({ slice: lane.members[index], row: lane.kind, left, right, y: top + height / 2 });
    }

    /**
     * A column of many slices is as high as they fill it. Jobs that wait are pale.
     * @param {TraceLane} lane
     * @param {number} top
     * @param {number} height
     */
    paintBoxes(lane, top, height) {
        const { palette: { kinds, tints, pale }, trace: { slices: { kind } } } = this, isShared = isOwned(lane.kind);
        const colours = lane.kind === ROW.queued || lane.kind === ROW.handed ? pale : tints;
        lane.walk(this.sight, (index, left, right) => {
            this.box(left, right - 1, top, height, colours[lane.tints[index]]);
            this.bar(right - 1, right, top, height, pale[lane.tints[index]]);
            if (kind[lane.members[index]] === SLICE.inFlight) {
                this.box(left, right, top + height - LEAST_BAR, LEAST_BAR, kinds[SLICE.stopped]);
            }
            this.caption(index, lane, left, right, top, height);
        }, (index, left, right, shares) => {
            const own = isShared ? Math.min(height, Math.max(LEAST_BAR, Math.round(shares[0] * height))) : height;
            this.bar(left, right, top + height - own, own, colours[lane.tints[index]]);
        }, isShared);
    }

    /**
     * Sleep is a line. A column of many slices stacks the other states by their shares.
     * @param {TraceLane} lane
     * @param {number} top
     * @param {number} height
     */
    paintStates(lane, top, height) {
        const { kinds } = this.palette, bottom = top + height;
        const colours = Int32Array.of(SLICE.running, SLICE.woken, SLICE.preempted, SLICE.uninterruptible)
            .map((state) => kinds[state]);
        lane.walk(this.sight, (index, left, right) => {
            const state = lane.tints[index] - OWNER_SHADES, own = state === SLICE.sleeping ? 1 : height;
            this.box(left, right, bottom - own, own, kinds[state]);
            this.caption(index, lane, left, right, top, own);
        }, (_, left, right, shares) => {
            let y = bottom, sum = 0;
            for (let k = 0; k < colours.length; k++) {
                if (shares[k] < 1e-9) continue;
                sum += shares[k];
                const next = Math.max(top, Math.min(y - (k ? 0 : LEAST_BAR), bottom - Math.round(sum * height)));
                this.bar(left, right, next, y - next, colours[k]);
                y = next;
            }
            if (y === bottom) this.bar(left, right, bottom - 1, 1, kinds[SLICE.sleeping]);
        });
    }

    /**
     * @param {TraceLane} lane
     * @param {number} top
     * @param {number} height
     */
    paintFrequency(lane, top, height) {
        lane.walk(this.sight, (index, left, right) => {
            const share = this.trace.slices.detail[lane.members[index]] / this.topFrequency;
            const own = Math.max(1, Math.round(height * share));
            this.box(left, right, top + height - own, own, this.palette.kinds[SLICE.frequency]);
            this.caption(index, lane, left, right, top, height);
        });
    }
}
