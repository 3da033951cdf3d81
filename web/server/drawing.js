// Columns over time as SVG, which takes its colours from the style sheet. A step without data is left out.

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
export function shape(tag, attributes, ...children) {
    const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
    element.append(...children);
    return element;
}

/**
 * The stretches of steps of which something holds, each as its first step and the one after its last.
 * @param {number[]} values
 * @param {(value: number) => boolean} holds
 */
export function runsOf(values, holds) {
    /** @type {[number, number][]} */
    const runs = [];
    values.forEach((value, step) => {
        if (!holds(value)) return;
        if (step && holds(values[step - 1])) runs[runs.length - 1][1]++;
        else runs.push([step, step + 1]);
    });
    return runs;
}

/**
 * The outline of the columns: along their tops and, with a `floor`, closed along that.
 * @param {number[]} values
 * @param {(step: number) => number} x where a step begins
 * @param {(value: number) => number} y
 * @param {number} [floor]
 */
export function outline(values, x, y, floor) {
    return runsOf(values, Number.isFinite).map(([first, end]) => {
        const tops = values.slice(first, end)
            .map((value, i) => `V${y(value).toFixed(1)}H${x(first + i + 1).toFixed(1)}`);
        const start = `M${x(first).toFixed(1)} ${(floor ?? y(values[first])).toFixed(1)}`;
        return start + tops.join("") + (floor === undefined ? "" : `V${floor}Z`);
    }).join("");
}

/**
 * The largest, or 0.
 * @param {number[]} values
 */
export function peakOf(values) {
    return values.reduce((peak, value) => value > peak ? value : peak, 0);
}

/**
 * Step by step. A sum has no data only where no part has any.
 * @param {number[][]} parts
 */
export function addUp(parts) {
    return parts[0].map((_, step) => parts.reduce((sum, part) => (
        Number.isNaN(part[step]) ? sum : (sum || 0) + part[step]), NaN));
}
