// Drawing a frame as a box with its name, for any view on a canvas.
import { themed } from "./colours.js";

/** @import { Paint } from "./colours.js" */
/** @import { Profile } from "./profile.js" */

export const ROW_HEIGHT = 19;
const PADDING = 4;
const MIN_LABEL_COLUMNS = 3;

export class BoxPainter {
    /**
     * @param {CanvasRenderingContext2D} context
     * @param {Profile} profile
     */
    constructor(context, profile) {
        this.context = context;
        this.frames = profile.frames;
        context.font = `11px ${themed("mono")}`;
        context.textBaseline = "middle";
        this.characterWidth = context.measureText("m").width;
        /** @type {string | CanvasPattern} */
        this.colour = "";
    }

    /**
     * The canvas parses each colour that it is given, and neighbours often share one.
     * @param {string | CanvasPattern} colour
     */
    dip(colour) {
        if (colour !== this.colour) this.context.fillStyle = this.colour = colour;
    }

    /**
     * @param {number} x
     * @param {number} y
     * @param {number} width
     * @param {Paint} paint
     * @param {number | string} label a frame, or words
     */
    draw(x, y, width, paint, label) {
        const { context } = this, scale = devicePixelRatio;
        const left = Math.round(x * scale), right = Math.round((x + width) * scale);
        const gap = right - left > 3 * scale ? Math.floor(scale) || 1 : 0;
        this.dip(paint.fill);
        context.fillRect(left / scale, y, Math.max(1, right - left - gap) / scale, ROW_HEIGHT - 1);
        if (paint.edge) {
            context.save();
            context.strokeStyle = paint.edge;
            context.lineWidth = 1;
            context.setLineDash([3, 2]);
            const inside = Math.max(0, (right - left - gap) / scale - 1);
            context.strokeRect(left / scale + 0.5, y + 0.5, inside, ROW_HEIGHT - 2);
            context.restore();
        }

        const room = width - 2 * PADDING, columns = Math.floor(room / this.characterWidth);
        if (columns < MIN_LABEL_COLUMNS) return;
        this.dip(paint.ink);
        context.fillText(this.fit(label, columns), x + PADDING, y + ROW_HEIGHT / 2, room);
    }

    /**
     * A name gives up its namespaces before its end.
     * @param {number | string} label
     * @param {number} columns
     */
    fit(label, columns) {
        let text = typeof label === "string" ? label : this.frames.name[label];
        if (text.length > columns && typeof label === "number" && this.frames.qualifier[label]) {
            text = `…${text.slice(Math.min(this.frames.qualifier[label], text.length - columns + 1))}`;
        }
        return text.length > columns ? `${text.slice(0, columns - 1)}…` : text;
    }
}
