import { fill, make } from "./dom.js";

/** @import { Child } from "./dom.js" */

const OFFSET = 14;
const MAX_TITLE_LENGTH = 1000;

const element = make("div", { id: "tooltip", role: "tooltip", hidden: true });

/**
 * @param {{clientX: number, clientY: number}} pointer
 * @param {string} title
 * @param {string} remark
 * @param {Child[][]} rows a label, then values
 * @param {string} className "facts" for values that are words
 */
export function showTooltip({ clientX, clientY }, title, remark, rows, className = "") {
    fill(element, make("b", {}, title.length > MAX_TITLE_LENGTH ? `${title.slice(0, MAX_TITLE_LENGTH)}…` : title),
        remark && make("p", {}, remark),
        make("table", {}, ...rows.map((cells) => make("tr", {}, ...cells.map((cell) => make("td", {}, cell))))));
    Object.assign(element, { className, hidden: false });
    if (!element.isConnected) document.body.append(element);
    const { offsetWidth: width, offsetHeight: height } = element;
    const left = Math.max(0, Math.min(clientX + OFFSET, innerWidth - width - 4));
    const top = clientY + OFFSET + height > innerHeight ? Math.max(0, clientY - OFFSET - height) : clientY + OFFSET;
    element.style.transform = `translate(${left}px, ${top}px)`;
}

export function hideTooltip() {
    element.hidden = true;
}
