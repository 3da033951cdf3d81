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
    // Not every browser runs modules in an SVG, so these files are joined into one classic script.
    { files: ["web/flame/*.js"], languageOptions: { sourceType: "script", globals: globals.browser } },
    { files: ["tests/web/*.js"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
