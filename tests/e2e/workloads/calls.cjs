// node calls.cjs SECONDS: small functions that each have one caller, so that a skipped frame shows.
const zlib = require("zlib");
const words = "the quick brown fox jumps over the lazy dog ".repeat(40);
// (func (export "spin") (param i32) (loop (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1))))))
const wasm = "0061736d0100000001050160017f0003020100070801047370696e00000a10010e000340200041016b22000d000b0b";
const { spin } = new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(wasm, "hex"))).exports;

function leaf(number) {
    return (number * 3) & 0xffff;
}

function middle(number) {
    return leaf(number) + leaf(number + 1);
}

function compute() {
    let sum = 0;
    for (let i = 0; i < 20000; i++) sum ^= middle(i);
    return sum;
}

function search() {
    return /(\w+) cat/.test(words);
}

function squeeze() {
    for (let i = 0; i < 4; i++) zlib.deflateSync(words.repeat(20));
}

function assemble() {
    spin(300000);
}

async function serve(seconds) {
    for (const end = Date.now() + seconds * 1000; Date.now() < end; ) {
        compute();
        for (let i = 0; i < 10; i++) search();
        squeeze();
        assemble();
        await null;
    }
}

console.log(process.pid);
serve(Number(process.argv[2]));
