// The fields of a kernel's record in words, as src/profile/trace_value.c has them.
import { firstWhere } from "./trace_lane.js";

/** @import { Trace } from "./trace.js" */

/**
 * struct trace_field
 * @typedef {object} Field
 * @property {string} name
 * @property {number} offset
 * @property {number} size
 * @property {number} kind
 * @property {number} place
 * @property {number} elementSize
 * @property {boolean} isSigned
 * @property {string} flagMask
 * @property {[value: string, name: string][]} constants
 */

const FIELD = { number: 0, pointer: 1, string: 2, array: 3 };
const PLACE = { inline: 0, absolute: 1, relative: 2 };
const LEAST_KERNEL_ADDRESS = 0xff00000000000000n;
const MAX_FUNCTION_BYTES = 65536n;

/**
 * @param {Uint8Array} bytes
 * @param {boolean} isSigned
 */
function load(bytes, isSigned = false) {
    const value = bytes.reduceRight((high, byte) => high << 8n | BigInt(byte), 0n);
    return isSigned ? BigInt.asIntN(8 * bytes.length, value) : value;
}

/** @param {bigint} value */
function hex(value) {
    return `0x${value.toString(16)}`;
}

/**
 * @param {Field} field
 * @param {Uint8Array} record
 */
function bytesOf({ offset, size, place }, record) {
    if (place === PLACE.inline) return record.subarray(offset, size ? offset + size : undefined);
    const where = Number(load(record.subarray(offset, offset + 4)));
    const start = (where & 0xffff) + (place === PLACE.relative ? offset + 4 : 0), end = start + (where >>> 16);
    return record.subarray(start, offset + 4 <= record.length && end <= record.length ? end : start);
}

/** @param {Uint8Array} bytes */
function describeString(bytes) {
    const text = new TextDecoder().decode(bytes.includes(0) ? bytes.subarray(0, bytes.indexOf(0)) : bytes);
    return text.replace(/\n$/, "").replace(/[\p{Cc}\p{Bidi_Control}]/gu, (character) => (
        `\\u{${character.charCodeAt(0).toString(16)}}`));
}

/**
 * @param {Field} field
 * @param {Uint8Array} bytes
 */
function describeArray({ elementSize: size, isSigned }, bytes) {
    const values = Array.from({ length: bytes.length / size }, (_, i) => (
        load(bytes.subarray(i * size, (i + 1) * size), isSigned)));
    return `[${values.map((value) => size === 8 && !isSigned ? hex(value) : value)}]`;
}

/**
 * @param {Field} field
 * @param {bigint} bits
 */
function describeFlags({ constants }, bits) {
    const names = [];
    for (const [value, name] of constants) {
        const flag = BigInt(value);
        if (!flag || (bits & flag) !== flag) continue;
        names.push(name);
        bits &= ~flag;
    }
    return [...names, ...bits ? [hex(bits)] : []].join("|");
}

/**
 * @param {Trace} trace
 * @param {bigint} address
 */
function describeAddress({ about: { symbols } }, address) {
    const symbol = symbols[firstWhere(0, symbols.length, (i) => BigInt(symbols[i][0]) > address) - 1];
    return symbol?.[1] && address - BigInt(symbol[0]) < MAX_FUNCTION_BYTES ? symbol[1] : hex(address);
}

/**
 * @param {Trace} trace
 * @param {Trace["about"]["types"][0]} type
 * @param {Field} field
 * @param {Uint8Array} record
 */
function describe(trace, type, field, record) {
    const bytes = bytesOf(field, record), { kind, size, isSigned, constants } = field;
    if (kind === FIELD.string) return describeString(bytes);
    if (kind === FIELD.array) return describeArray(field, bytes);
    if (bytes.length !== size) return "?";
    const bits = load(bytes), mask = BigInt(field.flagMask);
    if (kind === FIELD.pointer || (!isSigned && !constants.length && bits >= LEAST_KERNEL_ADDRESS)) {
        return type.pointsToCode ? describeAddress(trace, bits) : hex(bits);
    }
    if (mask && !(bits & mask) && type.name === "sched_switch") return bits ? "R+" : "R";
    if (mask) return describeFlags(field, bits) || "0";
    const constant = constants.find(([value]) => BigInt.asUintN(8 * size, BigInt(value)) === bits);
    return constant?.[1] ?? String(load(bytes, isSigned));
}

/**
 * @param {Trace} trace
 * @param {number} event
 * @returns {[name: string, value: string][]}
 */
export function fieldsOf(trace, event) {
    const { offset, size, bytes } = trace.records, row = trace.events.record[event], type = trace.typeOf(event);
    const record = /** @type {Uint8Array} */ (bytes.subarray(offset[row], offset[row] + size[row]));
    return type.fields.map((field) => [field.name, describe(trace, type, field, record)]);
}
