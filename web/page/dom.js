// Making elements. Strings become text nodes, so no name can become markup.
import { formatCount } from "../common/numbers.js";

/** @typedef {Node | string | null | false | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Partial<HTMLElementTagNameMap[Tag]>} properties or only the class
 * @param {Child[]} children
 */
export function make(tag, properties = {}, ...children) {
    const element = document.createElement(tag);
    Object.assign(element, typeof properties === "string" ? { className: properties } : properties);
    fill(element, ...children);
    return element;
}

/**
 * @param {Element} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
    element.replaceChildren(.../** @type {(Node | string)[]} */ (children.filter(Boolean)));
}

/**
 * A button that is on or off, alone or as one of a group.
 * @param {string} label
 * @param {boolean} pressed
 * @param {() => void} onclick
 * @param {string} title
 */
export function toggle(label, pressed, onclick, title = "") {
    return make("button", { ariaPressed: String(pressed), onclick, title }, label);
}

/**
 * Replaces a bar's controls, and keeps the focus on the one in the same place.
 * @param {Element} bar
 * @param {Child[]} children
 */
export function refill(bar, ...children) {
    const focused = [...bar.querySelectorAll("button")].findIndex((button) => button.matches(":focus-visible"));
    fill(bar, ...children);
    bar.querySelectorAll("button")[focused]?.focus();
}

/**
 * "1 thread", "1,200 threads".
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
    return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * Gives a canvas a size in CSS pixels at the display's density, and clears it.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function prepareCanvas(canvas, width, height) {
    const scale = devicePixelRatio;
    const [columns, rows] = [Math.round(width * scale), Math.round(height * scale)];
    if (canvas.width !== columns || canvas.height !== rows) Object.assign(canvas, { width: columns, height: rows });
    Object.assign(canvas.style, { width: `${columns / scale}px`, height: `${rows / scale}px` });
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    context.setTransform(scale, 0, 0, scale, 0, 0);
    context.clearRect(0, 0, width + 1, height + 1);
    return context;
}
