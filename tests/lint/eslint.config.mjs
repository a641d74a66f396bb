import { createRequire } from "node:module";

const require = createRequire(new URL("../../.tools/lint/", import.meta.url));
const globals = require("globals");

const PARSES_MARKUP = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "srcdoc"];

export default [
  require("@eslint/js").configs.recommended,
  { rules: { eqeqeq: "error", "no-eval": "error", "no-var": "error", "prefer-const": "error" } },
  { files: ["**/*.mjs"], languageOptions: { globals: globals.node } },
  {
    files: ["src/services/serve/console/*.js"],
    languageOptions: { globals: globals.browser },
    rules: {
      "max-lines-per-function": ["error", 60],
      "no-restricted-properties": ["error", ...PARSES_MARKUP.map((property) => ({ property }))],
    },
  },
];
