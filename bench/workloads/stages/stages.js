// stages.js SECONDS: four stages in turn.
/* global process */
const words = Array.from({ length: 20000 }, (_, i) => `w${i * 7919 % 10007}`);

function stageEncode() {
    return JSON.parse(JSON.stringify(words.map((word) => ({ word })))).length;
}

function stageMatch() {
    return words.join(" ").replace(/\d+7\b/g, (digits) => digits.slice(1)).length;
}

function stageSort() {
    return [...words].sort((a, b) => a.length - b.length || (a < b ? -1 : 1)).length;
}

function stageCount() {
    const counts = new Map();
    for (const word of words) counts.set(word.toUpperCase(), (counts.get(word.toUpperCase()) ?? 0) + 1);
    return counts.size;
}

const end = Date.now() + 1000 * Number(process.argv[2]);
while (Date.now() < end) for (const stage of [stageEncode, stageMatch, stageSort, stageCount]) stage();
