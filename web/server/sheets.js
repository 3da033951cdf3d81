// Texts that take the place of the page, or lie over it: the welcome, the commands and the keys.
import { fill, make } from "../page/dom.js";
import { HOME, fileAddress } from "./api.js";

/** @import { Child } from "../page/dom.js" */
/** @import { Question } from "./api.js" */

const SERVER = HOME.slice(0, -1);

/** @param {string} word */
function forShell(word) {
    return /^[\w./:-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/** @param {string} text */
function command(text) {
    const element = make("pre", { tabIndex: 0, onfocus: () => getSelection()?.selectAllChildren(element) }, text);
    return element;
}

/**
 * @param {string} label
 * @param {string} className
 * @param {Child[]} children
 */
function showSheet(label, className, ...children) {
    const dialog = make("dialog", { ariaLabel: label, className, onclose: () => dialog.remove() });
    dialog.onclick = ({ target }) => target === dialog && dialog.close();
    fill(dialog, ...children);
    document.body.append(dialog);
    dialog.showModal();
}

export function welcome() {
    return make("div", "sheet", make("h2", {}, "This server has no profiles yet"),
        make("p", {}, "Profile every process of a machine, as root:"),
        command(`dwell agent --url ${forShell(SERVER)}`),
        make("p", {}, "Or send one recording:"),
        command("dwell record -o app.pb.gz -- ./app\n" +
            `curl --data-binary @app.pb.gz ${forShell(`${HOME}ingest?name=app&format=pprof`)}`),
        make("p", {}, "Pyroscope's SDKs and Alloy take the same address, and so does an exporter of OTLP over HTTP. " +
            "If the server has a token for writing, each needs that too."),
        make("p", "faint", "The page goes on by itself when the first profile arrives."));
}

/**
 * @param {Question[]} sides one, or the base and the new
 */
export function showCommands(sides) {
    const isPair = sides.length > 1, files = isPair ? ["base.dwell", "new.dwell"] : ["profile.dwell"];
    const lines = sides.map(({ type, selector, range: [from, until] }, i) => (
        `dwell query --url ${forShell(SERVER)} ${forShell(selector)} --metric ${forShell(type.id)} ` +
        `--from ${from} --until ${until} -o ${files[i]}`));
    showSheet("Command line", "commands", make("div", "sheet", make("h2", {}, "The same from the command line"),
        command([...lines, isPair ? "dwell diff base.dwell new.dwell --normalize" : "dwell report"].join("\n")),
        isPair && make("p", {}, "That compares shares, and with one file a side it knows only sampling noise."),
        make("p", "faint", "If the server needs a token, put it in DWELL_TOKEN."),
        make("p", "group", ...sides.map((side, i) => downloadLink(side, files[i], `Download ${files[i]}`)))));
}

/**
 * @param {Question} question
 * @param {string} file
 * @param {string} label
 */
export function downloadLink(question, file, label) {
    return make("a", { href: fileAddress(question), download: file, title: "A file that dwell reads" }, label);
}

/** @param {{title: string, keys?: [string, string][]}[]} groups */
export function showKeys(groups) {
    showSheet("Keys", "", ...groups.map(({ title, keys }) => keys && make("div", {}, make("h2", {}, title),
        make("dl", {}, ...keys.flatMap(([key, action]) => (
            [make("dt", {}, make("kbd", {}, key)), make("dd", {}, action)]))))));
}
