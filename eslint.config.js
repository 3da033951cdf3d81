import js from "@eslint/js";
import globals from "globals";

export default [
    { ignores: ["build/", "build-*/"] },
    js.configs.recommended,
    {
        rules: {
            eqeqeq: "error",
            "max-len": ["error", 120],
            "no-eval": "error",
            "no-shadow": "error",
            "no-var": "error",
            "prefer-const": "error",
        },
    },
    { files: ["web/**/*.js"], languageOptions: { globals: globals.browser } },
    { files: ["tests/web/*.js", "bench/*.js"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
    { files: ["tests/e2e/workloads/*.cjs"], languageOptions: { globals: globals.node } },
];
