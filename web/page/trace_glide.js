// W, A, S and D: zooming and panning for as long as the keys are held.

/** In doublings of the span, and in spans, a second. @type {Record<string, {zoom: number, pan: number} | undefined>} */
const SPEEDS = { w: { zoom: -4, pan: 0 }, s: { zoom: 4, pan: 0 }, a: { zoom: 0, pan: -1 }, d: { zoom: 0, pan: 1 } };
const TAP_SECONDS = 0.08;

export class Glide {
    /** @param {(change: {factor: number, shift: number}) => void} onChange */
    constructor(onChange) {
        this.onChange = onChange;
        /** @type {Set<string>} */
        this.held = new Set();
        this.request = 0;
        addEventListener("keyup", ({ key }) => this.held.delete(key.toLowerCase()));
        addEventListener("blur", () => this.held.clear());
    }

    /**
     * @param {Iterable<string>} keys
     * @param {number} seconds
     */
    move(keys, seconds) {
        const speeds = [...keys].flatMap((key) => SPEEDS[key] ?? []);
        this.onChange({ factor: 2 ** speeds.reduce((sum, { zoom }) => sum + zoom * seconds, 0),
            shift: speeds.reduce((sum, { pan }) => sum + pan * seconds, 0) });
    }

    /** @param {number} last the time of the frame before */
    go(last) {
        this.request = this.held.size && requestAnimationFrame((now) => {
            if (this.held.size) this.move(this.held, Math.max(0, Math.min(TAP_SECONDS, (now - last) / 1000)));
            this.go(now);
        });
    }

    /** @param {string} key */
    press(key) {
        if (!SPEEDS[key]) return false;
        if (!this.held.has(key)) this.move(key, TAP_SECONDS);
        this.held.add(key);
        if (!this.request) this.go(performance.now());
        return true;
    }
}
