// Changing one label of a selector, and leaving the rest as it was typed. The server alone judges what is valid.

export const SERVICE = "service_name";

const STRING = /"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`/.source;
const MATCHER = new RegExp(`\\s*([\\w.]+|${STRING})\\s*(=~|!~|!=|=)\\s*(${STRING})\\s*(?:,|$)`, "gy");

/** @param {string} word */
function unquote(word) {
    try {
        return word.startsWith('"') ? String(JSON.parse(word)) : word.replace(/^['`](.*).$/s, "$1");
    } catch {
        return word;
    }
}

/**
 * What cannot be read comes last, as a matcher without a name.
 * @param {string} selector
 */
function split(selector) {
    const inside = selector.trim().replace(/^\{|\}$/g, ""), found = [...inside.matchAll(MATCHER)];
    const rest = inside.slice(found.reduce((length, [all]) => length + all.length, 0)).trim();
    const matchers = found.map(([, name, operator, value]) => (
        { name: unquote(name), operator, value: unquote(value), text: name + operator + value }));
    return rest ? [...matchers, { name: "", operator: "", value: "", text: rest }] : matchers;
}

/**
 * The value that a label must have; null if the selector names none.
 * @param {string} selector
 * @param {string} name
 */
export function valueIn(selector, name) {
    return split(selector).find((matcher) => matcher.name === name && matcher.operator === "=")?.value ?? null;
}

/**
 * @param {string} selector
 * @param {string} name
 * @param {string | null} value null for any
 */
export function withLabel(selector, name, value) {
    const kept = split(selector).filter((matcher) => matcher.name !== name).map(({ text }) => text);
    const added = `${/^[a-z_]\w*$/i.test(name) ? name : JSON.stringify(name)}=${JSON.stringify(value)}`;
    return `{${(value === null ? kept : name === SERVICE ? [added, ...kept] : [...kept, added]).join(", ")}}`;
}

/**
 * The first label to which two selectors give different values; "" if there is none.
 * @param {string} one
 * @param {string} other
 */
export function differingLabel(one, other) {
    const found = split(one).find(({ name, operator, value }) => operator === "=" && valueIn(other, name) !== value);
    return found?.name ?? "";
}

/**
 * Forgives missing braces, and takes a bare word for a service.
 * @param {string} typed
 */
export function completeSelector(typed) {
    const text = typed.trim();
    if (/^[\w./-]+$/.test(text)) return withLabel("{}", SERVICE, text);
    return text.startsWith("{") ? text : `{${text}}`;
}
