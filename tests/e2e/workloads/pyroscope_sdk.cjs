// Profiles itself with Grafana's SDK, and prints for how many milliseconds it spun. Arguments: URL TOKEN.
const Pyroscope = require("@pyroscope/nodejs");

const SPIN_MS = 600;
const HOARDED_BYTES = 32 << 20;

function spin() {
    const start = performance.now();
    for (let sum = 0; performance.now() - start < SPIN_MS; ) {
        for (let i = 0; i < 1e5; i++) sum = (sum + i) % 7;
    }
    console.log(performance.now() - start);
}

function checkout() {
    spin();
}

function hoard() {
    const kept = [];
    for (let bytes = 0; bytes < HOARDED_BYTES; bytes += 8192) kept.push(new Array(1024).fill(0));
    return kept;
}

Pyroscope.init({
    serverAddress: process.argv[2],
    authToken: process.argv[3],
    appName: "shop",
    tags: { region: "eu" },
    flushIntervalMs: 100,
    heap: { samplingIntervalBytes: 32768 },
});
Pyroscope.start();
Pyroscope.wrapWithLabels({ route: "/cart" }, checkout);
globalThis.kept = hoard();
setInterval(() => {}, 1000); // until it is killed: Pyroscope.stop() throws if a flush is just due
