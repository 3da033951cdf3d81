/* Which source this is. scripts/commit defines these in a file of their own, so a commit recompiles nothing else. */
#pragma once

extern const char version_commit[]; /* twelve digits, perhaps "with changes"; or "unknown" */
extern const char version_date[];   /* of the commit, as 2030-01-31; or "" */
