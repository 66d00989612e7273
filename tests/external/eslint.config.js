// Run from the repository's root, which the patterns are relative to.

import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { languageOptions: { globals: globals.browser }, rules: { eqeqeq: "error", "prefer-const": "error" } },
  { files: ["tests/external/*.js"], languageOptions: { globals: globals.node } },
];
