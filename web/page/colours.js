// Colours for the canvas, read from the style sheets, so that they are those of the SVG and follow the theme.
import { make } from "./dom.js";

/** @import { Profile } from "./profile.js" */
/** @typedef {{fill: string, ink: string, edge?: string, faded?: Paint}} Paint */

const SVG = "http://www.w3.org/2000/svg";
const THEME_KEY = "dwell-theme";

/** Code that leads to next to nothing but waits is pale. Not all of it, since the way into a wait takes CPU time. */
const WAITING_SHARE = 0.98;
/** @type {Record<string, string>} */
const WAITING_LOOKS = { user: "waiting", interpreted: "waiting", unnamed: "waiting", kernel: "waiting-kernel" };

/** By look, then by shade. @type {Map<string, Paint[]>} */
const paints = new Map();

/**
 * @param {string} look a class of common/colours.css or theme.css: a kind of frame, or the cause of a wait
 * @param {number} shade
 */
export function paintOf(look, shade = 0) {
    let shades = paints.get(look);
    if (!shades) paints.set(look, shades = []);
    return (shades[shade] ??= readPaint(`box ${look} shade${shade}`));
}

/** @param {string} classes */
function readPaint(classes) {
    const [svg, rect, text] = ["svg", "rect", "text"].map((name) => document.createElementNS(SVG, name));
    svg.setAttribute("class", classes);
    svg.append(rect, text);
    document.head.append(svg);
    const { fill, stroke } = getComputedStyle(rect);
    const paint = { fill, ink: getComputedStyle(text).fill, edge: stroke === "none" ? "" : stroke };
    svg.remove();
    return paint;
}

/**
 * For what is only context: the callers of a zoom, or what a search did not find.
 * @param {Paint} paint
 * @returns {Paint}
 */
export function fade(paint) {
    return (paint.faded ??= { fill: paint.fill.replace(/^rgb\((.*)\)$/, "rgba($1, 0.3)"), ink: paintOf("faded").ink });
}

/**
 * @param {Profile} profile
 * @param {{frame: number, waiting: number, size: number}} branch
 */
export function lookOfBranch(profile, { frame, waiting, size }) {
    const look = profile.lookOf(frame);
    return waiting > WAITING_SHARE * size ? WAITING_LOOKS[look] ?? look : look;
}

/**
 * A variable of theme.css, such as "text".
 * @param {string} name
 */
export function themed(name) {
    return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/** @param {string} look */
export function swatch(look, shade = 0) {
    const element = make("span", "swatch"), { fill, edge } = paintOf(look, shade);
    Object.assign(element.style, { background: fill, border: edge && `1px dashed ${edge}` });
    return element;
}

/**
 * Follows the system's theme until the user chooses. Returns the function that switches.
 * @param {() => void} onChange
 */
export function followTheme(onChange) {
    const system = matchMedia("(prefers-color-scheme: dark)"), { classList } = document.documentElement;
    const apply = (/** @type {boolean} */ dark) => {
        classList.toggle("dark", dark);
        paints.clear();
        onChange();
    };
    const chosen = withStorage((storage) => storage.getItem(THEME_KEY));
    classList.toggle("dark", chosen ? chosen === "dark" : system.matches);
    system.addEventListener("change", () => apply(system.matches));
    return () => {
        apply(!classList.contains("dark"));
        withStorage((storage) => storage.setItem(THEME_KEY, classList.contains("dark") ? "dark" : "light"));
    };
}

/**
 * A sandboxed page, as CI systems show their files in, has no storage.
 * @template T
 * @param {(storage: Storage) => T} use
 */
function withStorage(use) {
    try {
        return use(localStorage);
    } catch {
        return null;
    }
}
