// Spans of time, and zooming and panning them.

/** @import { Profile } from "./profile.js" */
/** @typedef {{from: number, until: number}} Span */

const MIN_SPAN_NS = 10_000;

/**
 * The part of a span that the page has samples for; all of that if it is none.
 * @param {Profile} profile
 * @param {Span} span
 * @returns {Span}
 */
export function within({ about, samples: { time } }, { from, until } = { from: 0, until: Infinity }) {
    const whole = { from: about.fromNs, until: Math.max(about.untilNs, (time.at(-1) ?? about.fromNs) + 1) };
    const part = { from: Math.max(from, whole.from), until: Math.min(until, whole.until) };
    return part.from < part.until ? part : whole;
}

/**
 * A span made `factor` times as long around one point, and moved by a share of its length. It stays in the
 * recording, and is open at both ends once it is all of that.
 * @param {Profile} profile
 * @param {Span} span
 * @param {{factor?: number, around?: number, shift?: number}} change
 * @returns {Span}
 */
export function reframe(profile, { from, until }, { factor = 1, around = 0.5, shift = 0 }) {
    const whole = within(profile), length = Math.round(Math.max(MIN_SPAN_NS, (until - from) * factor));
    if (length >= whole.until - whole.from) return { from: 0, until: Infinity };
    const wanted = from + (until - from) * around + (shift - around) * length;
    const start = Math.round(Math.max(whole.from, Math.min(wanted, whole.until - length)));
    return { from: start, until: start + length };
}

/**
 * What a turn of the wheel asks for: with Ctrl or a pinch to zoom, with Shift or sideways to pan; otherwise null.
 * @param {WheelEvent} event
 * @param {DOMRect} box
 */
export function wheelChange({ ctrlKey, metaKey, shiftKey, deltaX, deltaY, deltaMode, clientX }, box) {
    const pixels = deltaMode ? 30 : 1, around = Math.max(0, (clientX - box.left) / box.width);
    if (ctrlKey || metaKey) return { factor: 2 ** Math.max(-0.7, Math.min(0.7, deltaY * pixels / 60)), around };
    return shiftKey || Math.abs(deltaX) > Math.abs(deltaY) ? { shift: (deltaX || deltaY) * pixels / box.width } : null;
}

/** @type {Record<string, {factor?: number, shift?: number} | undefined>} */
export const FRAMING_KEYS = {
    "+": { factor: 0.5 }, "=": { factor: 0.5 }, "-": { factor: 2 }, "0": { factor: Infinity },
    "[": { shift: -0.25 }, "]": { shift: 0.25 },
};

/**
 * Follows a pointer from its press to its release. `onMove` is called only once it has left its place.
 * @param {PointerEvent} down
 * @param {(event: PointerEvent) => void} onMove
 * @param {(moved: boolean) => void} onEnd
 */
export function followDrag(down, onMove, onEnd) {
    const dragging = new AbortController(), options = { signal: dragging.signal };
    let moved = false;
    addEventListener("pointermove", (event) => {
        moved ||= Math.abs(event.clientX - down.clientX) > 3;
        if (moved) onMove(event);
    }, options);
    for (const type of ["pointerup", "pointercancel"]) {
        addEventListener(type, () => {
            dragging.abort();
            if (moved || type === "pointerup") onEnd(moved);
        }, options);
    }
}
