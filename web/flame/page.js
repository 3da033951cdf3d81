// Replaces the still picture with a page that fills the window. Names reach the document only as text nodes.
import { formatCount, formatShare } from "../common/numbers.js";
import { Graph, createSvg } from "./graph.js";
import { Tree } from "./tree.js";

/** @import { Matches, Span } from "./tree.js" */

const PAGE = `
<div xmlns="http://www.w3.org/1999/xhtml" id="page">
  <header>
    <div id="heading"><h1></h1><p id="facts"></p><p id="caveats"></p></div>
    <div id="controls">
      <button id="reset" title="Escape">Reset</button>
      <input id="search" type="search" spellcheck="false" autocomplete="off" aria-label="Search"
             placeholder="Search by regular expression  ( / )"/>
    </div>
    <div id="key"></div>
    <output id="status"></output>
  </header>
  <main><svg xmlns="http://www.w3.org/2000/svg" id="graph"/></main>
  <div id="tooltip" role="tooltip" hidden=""><b></b><p></p><table></table></div>
</div>`;

const TOOLTIP_OFFSET = 14;

/** @param {string} selector */
function select(selector) {
    return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/**
 * @param {string} name
 * @param {(Node | string)[]} children
 */
function createHtml(name, ...children) {
    const element = document.createElementNS("http://www.w3.org/1999/xhtml", name);
    element.append(...children);
    return element;
}

/**
 * A leading (?i) ignores case, as on the command line. What is no expression, like "operator(", is taken as text.
 * @param {string} query
 */
function compileQuery(query) {
    try {
        const expression = query.startsWith("(?i)") ? new RegExp(query.slice(4), "i") : new RegExp(query);
        return { literal: false, test: (/** @type {string} */ name) => expression.test(name) };
    } catch {
        return { literal: true, test: (/** @type {string} */ name) => name.includes(query) };
    }
}

function replacePicture() {
    const root = document.documentElement, picture = select("#picture");
    const holder = createSvg("foreignObject", { width: "100%", height: "100%" });
    holder.innerHTML = PAGE;
    root.append(holder);

    select("h1").textContent = select("svg > title").textContent;
    for (const part of ["facts", "caveats"]) {
        const paragraphs = [...picture.querySelectorAll(`.${part}`)].map(({ textContent }) => textContent);
        select(`#${part}`).textContent = paragraphs.join("\n");
    }
    for (const entry of picture.querySelectorAll(".key")) {
        const swatch = createSvg("svg", { class: entry.getAttribute("class") ?? "", width: 11, height: 11 });
        swatch.append(createSvg("rect", { width: 11, height: 11, rx: 2 }));
        select("#key").append(createHtml("span", swatch, entry.textContent ?? ""));
    }
    picture.remove();
    root.removeAttribute("viewBox");
    root.classList.add("live");
}

class Page {
    /** @param {Tree} tree */
    constructor(tree) {
        this.tree = tree;
        this.graph = new Graph(tree, select("#graph"));
        this.input = /** @type {HTMLInputElement} */ (select("#search"));
        this.tooltip = select("#tooltip");
        /** @type {Matches | null} */
        this.matches = null;
        this.literal = false;
    }

    start() {
        const { graph, input } = this;
        graph.element.addEventListener("click", (event) => {
            const box = graph.boxAt(event);
            if (box) this.zoom(graph.destinationOf(box));
        });
        select("#graph").addEventListener("pointermove", (event) => this.showTooltip(event));
        select("#graph").addEventListener("pointerleave", () => this.hideTooltip());
        select("main").addEventListener("scroll", () => this.hideTooltip());
        select("#reset").addEventListener("click", () => this.reset());
        input.addEventListener("input", () => {
            this.search(input.value);
            this.save("replaceState");
        });
        window.addEventListener("keydown", (event) => this.press(event));
        window.addEventListener("hashchange", () => this.load());
        window.addEventListener("resize", () => this.draw(graph.zoom));
        this.load();
    }

    /** Takes the zoom and the search from the address. */
    load() {
        const state = new URLSearchParams(location.hash.slice(1));
        const [first, end] = (state.get("zoom") ?? "").split("-").map(Number);
        this.draw(this.tree.isDrawable({ first, end }) ? { first, end } : this.tree.spanOf(0));
        this.search(this.input.value = state.get("search") ?? "");
        this.graph.reveal(select("main"));
    }

    /** @param {"pushState" | "replaceState"} method a zoom is a step for the Back button, and a keystroke is not */
    save(method) {
        const { first, end } = this.graph.zoom, state = new URLSearchParams();
        if (first) state.set("zoom", `${first}-${end}`);
        if (this.input.value) state.set("search", this.input.value);
        if (String(state) === location.hash.slice(1)) return;
        try {
            history[method](null, "", `#${state}`);
        } catch {
            // A sandboxed frame has no address of its own. Everything else still works there.
        }
    }

    /** @param {Span} zoom */
    draw(zoom) {
        this.hideTooltip();
        this.graph.draw(zoom);
        this.showState();
    }

    /** @param {Span} span */
    zoom(span) {
        this.draw(span);
        this.graph.reveal(select("main"));
        this.save("pushState");
    }

    /** @param {string} query */
    search(query) {
        const { literal, test } = compileQuery(query);
        this.matches = query ? this.tree.match(test) : null;
        this.literal = literal;
        this.showState();
    }

    reset() {
        this.input.blur();
        this.search(this.input.value = "");
        this.zoom(this.tree.spanOf(0));
    }

    /**
     * Zooms to the next match, from the widest on.
     * @param {1 | -1} direction
     */
    visitMatch(direction) {
        const { tree, matches } = this;
        const nodes = (matches ? tree.outermostMatches(matches, tree.spanOf(0)) : [])
            .filter((node) => tree.size[node] > 0).sort((a, b) => tree.size[b] - tree.size[a]);
        const at = nodes.indexOf(this.graph.zoom.first);
        const node = nodes.at(at < 0 ? Math.min(direction, 0) : (at + direction) % nodes.length);
        if (node) this.zoom(tree.spanOf(node));
    }

    /** @param {KeyboardEvent} event */
    press(event) {
        const typing = event.target === this.input;
        if (event.ctrlKey || event.metaKey ? event.key === "f" : event.key === "/" && !typing) {
            this.input.focus();
            this.input.select();
        } else if (event.key === "Enter" && typing) {
            this.visitMatch(event.shiftKey ? -1 : 1);
        } else if (event.key === "Escape") {
            this.reset();
        } else {
            return;
        }
        event.preventDefault();
    }

    showState() {
        this.graph.highlight(this.matches);
        select("#reset").toggleAttribute("disabled", !this.matches && !this.graph.zoom.first);
        select("#status").classList.toggle("searching", this.matches !== null);
        select("#status").textContent = this.matches ? this.describeMatches(this.matches) : this.describeZoom();
    }

    describeZoom() {
        const { tree } = this, { zoom } = this.graph;
        if (!zoom.first) return "Click a frame to zoom";
        return `Zoomed to ${formatShare(tree.sum(tree.size, zoom) / tree.size[0])} of all`;
    }

    /** @param {Matches} matches */
    describeMatches(matches) {
        const { tree } = this, { zoom } = this.graph, names = matches.frames.filter(Boolean).length;
        const share = (/** @type {Span} */ span) => formatShare(tree.matchedShare(matches, span));
        const parts = [names ? `${formatCount(names)} ${names === 1 ? "name" : "names"}` : "No match"];
        if (names) parts.push(`${share(tree.spanOf(0))} of all`);
        if (names && zoom.first) parts.push(`${share(zoom)} of the zoom`);
        if (this.literal) parts.push("taken as plain text");
        if (tree.partial) parts.push("not counting what is [omitted]");
        return parts.join(" · ");
    }

    /** @param {PointerEvent} event */
    showTooltip(event) {
        const { graph, tooltip } = this, box = graph.boxAt(event);
        tooltip.hidden = !box;
        if (!box) return;
        const [name, binary, table] = tooltip.children;
        name.textContent = graph.nameOf(box);
        binary.textContent = box.type === "frame" || box.type === "caller"
            ? this.tree.frameOf(box.span.first).binary : "Click to show them";
        table.replaceChildren(...graph.factsOf(box).map(
            (cells) => createHtml("tr", ...cells.map((cell) => createHtml("td", cell)))));

        const below = event.clientY + TOOLTIP_OFFSET, above = event.clientY - TOOLTIP_OFFSET - tooltip.offsetHeight;
        const left = Math.min(event.clientX + TOOLTIP_OFFSET, innerWidth - tooltip.offsetWidth - TOOLTIP_OFFSET);
        tooltip.style.left = `${Math.max(0, left)}px`;
        tooltip.style.top = `${below + tooltip.offsetHeight <= innerHeight ? below : Math.max(0, above)}px`;
    }

    hideTooltip() {
        this.tooltip.hidden = true;
    }
}

const profileTree = new Tree(JSON.parse(select("#data").textContent ?? ""));
replacePicture();
new Page(profileTree).start();
