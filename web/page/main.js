// The page of `dwell view` and `dwell export -f html`. scripts/bundle joins all that this imports.
import { App } from "./app.js";
import { changesFlameView } from "./changes_flame.js";
import { changesView } from "./changes_view.js";
import { chartView } from "./chart_view.js";
import { codeView } from "./code_view.js";
import { fill, make } from "./dom.js";
import { flameView } from "./flame_view.js";
import { functionsView } from "./functions_view.js";
import { locksView } from "./locks_view.js";
import { memoryView } from "./memory_view.js";
import { loadPack } from "./pack.js";
import { Profile } from "./profile.js";
import { Shell } from "./shell.js";
import { summaryView } from "./summary_view.js";
import { timelineView } from "./timeline_view.js";
import { traceSummaryView } from "./trace_summary.js";
import { traceView } from "./trace_view.js";
import { treeView } from "./tree_view.js";

/** @import { View } from "./app.js" */

/** The page opens on the first that suits the profile. @type {View[]} */
const TABS = [
    summaryView,
    flameView,
    treeView,
    functionsView,
    codeView,
    chartView,
    locksView,
    memoryView,
];

/** @type {View[]} */
const PANELS = [timelineView];

/**
 * A trace's own tabs come first, and those of stacks only if it has any.
 * @param {Profile} profile
 */
function tabsOf(profile) {
    const { about, samples } = profile;
    if (!about.trace) return TABS;
    const hasLocks = samples.stack.some((stack) => profile.causeOf(stack) === "lock");
    const ofStacks = TABS.filter((view) => view !== locksView || hasLocks)
        .map((view) => view === summaryView ? { ...view, title: "Profile" } : view);
    return [traceSummaryView, traceView, ...samples.time.length ? ofStacks : []];
}

async function start() {
    const profile = new Profile(await loadPack());
    const offered = profile.about.comparison ? [[changesView, changesFlameView], []] : [tabsOf(profile), PANELS];
    const [tabs, panels] = offered.map((views) => views.filter(({ suits }) => suits?.(profile) ?? true));
    return new Shell(new App(profile, tabs), tabs, panels);
}

start().catch((error) => {
    const message = `The profile cannot be shown: ${error.message}`;
    fill(document.body, make("p", { className: "notice", role: "alert" }, message));
    throw error;
});
