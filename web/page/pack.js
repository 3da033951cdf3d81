// Gets the data that src/render/pack.h describes: from inside the page, or else from its server.

/** @typedef {Uint8Array | Uint16Array | Uint32Array | Float64Array} Column */

const TYPES = { u8: Uint8Array, u16: Uint16Array, u32: Uint32Array, f64: Float64Array };

export class Pack {
    /** @param {ArrayBuffer} buffer */
    constructor(buffer) {
        const end = buffer.byteLength - 4;
        const start = end - new DataView(buffer).getUint32(end, true);
        const { columns, about } = JSON.parse(new TextDecoder().decode(new Uint8Array(buffer, start, end - start)));
        this.buffer = buffer;
        /** @type {Record<string, [type: keyof TYPES, offset: number, count: number]>} */
        this.columns = columns;
        /** @type {any} */
        this.about = about;
    }

    /**
     * @param {string} name
     * @returns {Column}
     */
    column(name) {
        const [type, offset, count] = this.columns[name];
        return new TYPES[type](this.buffer, offset, count);
    }

    /** @param {string} name */
    lines(name) {
        return new TextDecoder("utf-8", { ignoreBOM: true }).decode(this.column(name)).split("\n").slice(0, -1);
    }
}

/**
 * @param {string} text
 * @returns {Uint8Array<ArrayBuffer>}
 */
function decodeBase64(text) {
    if ("fromBase64" in Uint8Array) return /** @type {any} */ (Uint8Array).fromBase64(text);
    const characters = atob(text);
    const bytes = new Uint8Array(characters.length);
    for (let i = 0; i < bytes.length; i++) bytes[i] = characters.charCodeAt(i);
    return bytes;
}

/** @param {Element} element */
async function readEmbedded(element) {
    const { readable, writable } = new DecompressionStream("deflate");
    const writer = writable.getWriter();
    const [buffer] = await Promise.all(
        [new Response(readable).arrayBuffer(), writer.write(decodeBase64(element.textContent ?? "")), writer.close()]);
    element.remove();
    return buffer;
}

export async function loadPack() {
    const element = document.getElementById("data");
    if (element) return new Pack(await readEmbedded(element));
    const response = await fetch(`data${location.search}`);
    if (!response.ok) throw new Error(await response.text());
    return new Pack(await response.arrayBuffer());
}
