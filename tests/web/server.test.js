import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer, request } from "node:http";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { after, before, test } from "node:test";

import { dwell } from "./browser.js";
import { footerOf, placeIn, press, rowsOf, wordsOf } from "./page.js";
import { DWELL } from "./programs.js";
import { HOUR, NOON, drag, openServer, placeOf, settled, startServer } from "./server.js";

/** @import { Page } from "playwright-core" */

const SHOP = '{service_name="shop"}';
const HOSTILE = "<img src=x onerror=alert(1)>'\"$(id)\\";
const CODE = { "main;parse": 2400, "main;hash": 1800, "main;render": 1200, "main;log": 600 };

/** @type {Awaited<ReturnType<typeof startServer>>} */
let server;
let seed = 1;

/** About normal, and the same in each run. */
function noise() {
    return [0, 0, 0].reduce((sum) => sum + 2 * (seed = seed * 48271 % 0x7fffffff) / 0x7fffffff - 1, 0);
}

/**
 * A minute of one core, under a load that varies by far more than sampling does.
 * @param {number} load
 */
function minuteOf(load = 1) {
    const actual = load * (1 + 0.15 * noise());
    return Object.fromEntries(Object.entries(CODE).map(([stack, count]) => (
        [stack, Math.round(count * actual + Math.sqrt(count * load) * noise())])));
}

before(async () => {
    server = await startServer();
    const { ingest } = server;
    for (let minute = 0; minute < 120; minute++) {
        const time = NOON - HOUR + 60 * minute, isLate = minute >= 60;
        const regression = isLate ? { "main;compile_regex": 3000 } : null;
        await Promise.all([
            ...["a", "b"].map((host) => ingest(`shop{host=${host}}`, time, 60, { ...minuteOf(), ...regression })),
            ...["old", "old", "old", "canary"].map((track, i) => (
                ingest(`mail{host=h${i},track=${track}}`, time, 60, minuteOf(0.25)))),
            ingest("busy", time, 60, { ...minuteOf(isLate ? 1 : 0.5), ...isLate && { "main;retry": 500 } }),
            (minute < 20 || minute >= 50) && ingest("patchy", time, 60, { "main;work": 3000 }),
            ingest(`cache.inuse_space{version=${minute < 93 ? 1 : 2}}`, time, 60, { "main;fill": 1 << 20 }),
        ]);
    }
    await ingest(`odd{service_name=${HOSTILE},note=${HOSTILE}}`, NOON, 60, { [`main;${HOSTILE}`]: 700 });
    for (const time of [NOON - HOUR, NOON]) await ingest("untimed", time, 0, minuteOf());
});

after(() => server?.stop());

/** @param {Page} page */
async function findingsOf(page) {
    const changed = await page.locator(".changes-view tbody tr:not(.noise) button").allTextContents();
    return { words: await wordsOf(page.locator(".findings")), changed };
}

/**
 * @param {Page} page
 * @param {string} label
 * @param {string} value
 */
async function pick(page, label, value) {
    await page.getByLabel(label, { exact: true }).selectOption(value);
    await settled(page);
}

test("two drags find a planted regression, and Back undoes them", async () => {
    const page = await openServer(server.url);
    await page.locator(".services").getByText("shop").click();
    await pick(page, "Compare with", "range");
    assert.match(await wordsOf(page.locator(".result")), /^Drag on the chart over the base/);
    await drag(page, 4, 51);
    await drag(page, 70, 93);
    const { words, changed } = await findingsOf(page);
    assert.deepEqual(changed, ["compile_regex"]);
    assert.match(words, /^CPU time per second went from (1\.9|2\.0)\d s to (2\.9|3\.0)\d s.* beyond noise/);
    assert.match(words, /11:04 to 11:52: 2 series, 48 min.*12:10 to 12:34: 2 series, 24 min.* 8 slices/);

    await page.reload();
    assert.deepEqual(await findingsOf(await settled(page)), { words, changed });
    await page.goBack();
    await page.getByText("Now drag over the new range.").waitFor();
    assert.equal(await page.locator(".findings").isVisible(), false);
});

test("a service that only varies is not called changed, though sampling noise alone would say so", async () => {
    const choice = { selector: '{service_name="mail"}', part: `${NOON}-${NOON + HOUR}`, against: "hour" };
    const { words, changed } = await findingsOf(await openServer(server.url, choice));
    assert.deepEqual(changed, []);
    assert.match(words, /within noise.* times what sampling explains/);
});

test("one host against three is compared per series", async () => {
    const page = await openServer(server.url, { selector: '{service_name="mail"}', against: "labels" });
    await pick(page, "Label to compare", "track");
    await pick(page, "Base value", "old");
    await pick(page, "New value", "canary");
    const { words, changed } = await findingsOf(page);
    assert.deepEqual(changed, []);
    assert.match(words, /^CPU time per second and series went from 2\d\d ms to 2\d\d ms.*3 series.*1 series/);
    await page.getByRole("button", { name: "Per second", exact: true }).click();
    assert.match((await findingsOf(await settled(page))).words, /from 7\d\d ms to 2\d\d ms.*3 series at a time/);
});

test("more load is told from the function that changed by itself", async () => {
    const choice = { selector: '{service_name="busy"}', part: `${NOON}-${NOON + HOUR}`, against: "previous" };
    const { words } = await findingsOf(await openServer(server.url, choice));
    assert.match(words, /Most functions changed alike, by about \+(9|10)\d.* Beyond that: retry \(\+83.3 ms\)\./);
});

test("a gap is no zero, in the chart, the summary and a comparison", async () => {
    const page = await openServer(server.url, { selector: '{service_name="patchy"}' });
    assert.match(await wordsOf(page.locator(".stage")), /data for 1 h 30 min of 2 h.*kept 0.50 CPUs busy/);
    await page.mouse.move(...await placeOf(page, 30));
    assert.equal(await wordsOf(page.locator("#tooltip")), "2024-03-01 11:30 to 11:31 cores no data");
    await page.mouse.move(...await placeOf(page, 70));
    assert.equal(await wordsOf(page.locator("#tooltip")), "2024-03-01 12:10 to 12:11 cores 0.5");
    await drag(page, 60, 119);
    await pick(page, "Compare with", "hour");
    assert.match((await findingsOf(page)).words, /from 500 ms to 500 ms.*data for 30 min of 1 h/);
});

test("profiles that are longer than the chart's usual step do not show as spikes", async () => {
    const from = NOON + 24 * HOUR;
    for (const [name, seconds] of /** @type {const} */ ([["rare", 600], ["often", 40]])) {
        await Promise.all(Array.from({ length: 1200 / seconds }, (_, i) => (
            server.ingest(name, from + i * seconds, seconds, { "main;work": 100 * seconds }))));
    }
    const page = await openServer(server.url, { from, until: from + 1200 });
    await press(page, "g", "Home");
    assert.equal(await wordsOf(page.locator("#tooltip")), "2024-03-02 12:00 to 12:10 cores 2 often 1 rare 1");
    await page.getByRole("link", { name: "often" }).click();
    await press(await settled(page), "g", "Home");
    assert.equal(await wordsOf(page.locator("#tooltip")), "2024-03-02 12:00 to 12:02 cores 1");
});

test("what cannot be judged is said", async () => {
    const page = await openServer(server.url);
    const compare = async (/** @type {string} */ service, /** @type {number} */ seconds, against = "hour") => {
        const choice = { selector: `{service_name="${service}"}`, part: `${NOON}-${NOON + seconds}`, against };
        await page.goto(`${server.url}/?${new URLSearchParams(choice)}`);
        return wordsOf((await settled(page)).locator(".result"));
    };
    assert.match(await compare("untimed", HOUR), /Shares of CPU time.*too little data.*only shares can be compared/);
    assert.match(await compare("shop", 60, "day"), /^The base has no profiles: .*2024-02-29 12:00 to 12:01/);
    assert.match(await compare("shop", 2 * HOUR), /The sides overlap/);
});

test("memory in use is averaged, also where one series takes over from another", async () => {
    const page = await openServer(server.url, { selector: '{service_name="cache"}', part: `${NOON}-${NOON + HOUR}` });
    await press(page, "m");
    const words = await wordsOf((await settled(page)).locator(".stage"));
    assert.match(words, /1\.00 MiB.*in use, on average|in use, on average.*1\.00 MiB/);
    await pick(page, "Compare with", "hour");
    assert.match((await findingsOf(page)).words, /^Memory in use went from 1.00 MiB to 1.00 MiB/);
});

test("the numbers are those of the command that the page shows, and of its download", async (context) => {
    const page = await openServer(server.url, { selector: SHOP, part: `${NOON - 600}-${NOON + 900}` });
    assert.deepEqual(await page.getByRole("tab").allTextContents(),
        ["Summary", "Flame graph", "Call tree", "Functions"]);
    const shown = await rowsOf(page.getByRole("region", { name: "Hottest functions" }));
    const [download] = await Promise.all([page.waitForEvent("download"), page.getByText("Download").click()]);
    await page.getByRole("button", { name: "dwell query" }).click();
    const cwd = mkdtempSync(join(tmpdir(), "dwell-query-"));
    context.after(() => rmSync(cwd, { recursive: true }));
    const env = { ...process.env, PATH: `${dirname(DWELL)}:${process.env.PATH}` };
    const report = String(execSync(await page.locator("dialog pre").innerText(), { cwd, env, stdio: "pipe" }));
    assert.equal(shown.length, 5);
    for (const row of shown) {
        const [, amount, share, name] = /^(\S+ s) (\S+) (\S+)$/.exec(row) ?? assert.fail(row);
        const line = report.split("\n").find((text) => text.includes(` ${name}`)) ?? "";
        assert.ok(line.includes(amount) && line.includes(share), `${row} is not in\n${report}`);
    }
    const folded = (/** @type {string} */ path) => String(dwell(["export", "-", "-f", "folded"], readFileSync(path)));
    assert.equal(folded(await download.path()), folded(join(cwd, "profile.dwell")));
    const services = (await rowsOf(page.locator(".services"))).map((row) => row.split(" ")[0]);
    assert.deepEqual(services.slice(0, 5), ["All", "shop", "mail", "busy", "patchy"]);
});

test("hostile names stay text, and still select", async () => {
    const page = await openServer(server.url, { by: "note" });
    await page.locator(".services a", { hasText: HOSTILE }).click();
    assert.match(await wordsOf((await settled(page)).locator(".headline")), /^7.00 s on the CPU in 60.0 s$/);
    await page.locator(".chart .key button", { hasText: HOSTILE }).click();
    assert.match(await wordsOf((await settled(page)).locator(".lead")), /<img src=x onerror=alert\(1\)>/);
    assert.equal(await page.title(), `${HOSTILE} – dwell`);
    await page.getByRole("button", { name: "dwell query" }).click();
    const [command] = (await page.locator("dialog pre").innerText()).split("\n");
    const selector = String(execSync(`dwell() { printf %s "$4"; }; ${command}`));
    assert.equal(selector, await page.getByLabel("Selector", { exact: true }).inputValue());
    assert.equal(await page.locator("img").count(), 0);
});

test("keys choose a range, and a zoom outlasts it", async () => {
    const page = await openServer(server.url, { selector: SHOP });
    await press(page, "2");
    await page.mouse.click(...await placeIn(page, 3, 0.4));
    assert.match(await footerOf(page), /^hash/);
    // This range lacks a function whose name comes before that one.
    await press(page, "g", "Home", "Shift+PageDown", "Enter");
    await settled(page);
    assert.equal(await wordsOf(page.locator(".chip")), "2024-03-01 11:00 to 11:11 ✕");
    assert.match(await footerOf(page), /^hash/);
});

test("a bad, slow or failed query leaves no figures, and says why", async () => {
    const page = await openServer(server.url, { selector: SHOP });
    page.removeAllListeners("console");
    const type = async (/** @type {string} */ label, /** @type {string} */ text) => {
        await page.getByLabel(label, { exact: true }).fill(text);
        await press(page, "Enter");
    };
    await type("Selector", "{host=}");
    assert.match(await wordsOf((await settled(page)).locator(".result")), /^The profile cannot be shown: .*column 7/);
    assert.equal(await page.locator(".chart svg").isVisible(), false);

    /** @type {Promise<import("playwright-core").Route>} */
    const held = new Promise((resolve) => page.route(/page\/profile.*mail/, resolve));
    await type("Selector", "mail");
    const route = await held;
    assert.match(await wordsOf(page.locator(".result")), /^(Loading|Waiting)/);
    await route.abort();
    assert.match(await wordsOf((await settled(page)).locator(".result")), /the server cannot be reached/);
    await page.unrouteAll();
    await page.getByRole("button", { name: "Try again" }).click();
    assert.match(await wordsOf((await settled(page)).locator(".result")), /4 series, 2 h/);

    await type("From", "2024-02-30");
    assert.match(await wordsOf((await settled(page)).getByRole("alert")), /"2024-02-30" is no time/);
    assert.equal(await page.locator(".stage").isVisible(), false);
});

test("behind a token and a prefix, an empty server explains itself until a profile comes", async (context) => {
    const guarded = await startServer("sesame");
    const proxy = createServer((incoming, outgoing) => {
        const { method, headers, url = "" } = incoming;
        incoming.pipe(request(guarded.url + url.slice("/profiles".length), { method, headers }, (answer) => (
            answer.pipe(outgoing.writeHead(answer.statusCode ?? 502, answer.headers))))
            .on("error", () => outgoing.end()));
    });
    context.after(() => proxy.close() && guarded.stop());
    await once(proxy.listen(0, "127.0.0.1"), "listening");
    const url = `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (proxy.address()).port}/profiles`;
    for (const path of ["", "page/catalog", "page/period", "page/profile", "page/comparison", "page/profile.dwell"]) {
        assert.equal((await fetch(`${url}/${path}`)).status, 401);
    }
    const httpCredentials = { username: "anyone", password: "sesame" };
    const page = await openServer(url, { from: "now-1h", until: "now" }, { httpCredentials });
    assert.ok((await page.innerText(".sheet")).includes(`dwell agent --url ${url}\n`));
    await guarded.ingest("first", Math.floor(Date.now() / 1000) - 60, 10, CODE);
    await page.locator(".services").getByText("first").click();
    assert.match(await wordsOf((await settled(page)).locator(".headline")), /^60.0 s on the CPU/);
    assert.ok(page.url().startsWith(`${url}/?`));
});
