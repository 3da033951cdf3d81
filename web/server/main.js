// The page of `dwell serve`. scripts/bundle joins all that this imports.
import { Page } from "./page.js";

new Page().refresh();
