// ESLint's recommended rules on all JavaScript here, with the globals of the place where each file runs.
const js = require("@eslint/js");
const globals = require("globals");

module.exports = [
  { ignores: ["**/target/"] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node }, rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
  {
    // The report's scripts are joined into one, so they share their top-level names; tsc checks those.
    files: ["crates/flakehost-report/templates/*.js"],
    languageOptions: { sourceType: "script" },
    rules: { "no-undef": "off", "no-unused-vars": ["error", { vars: "local" }] },
  },
  { files: ["tests/live/html/*.spec.js"], languageOptions: { globals: globals.browser } },
  {
    // Some suites take these as globals, and others import them.
    files: ["**/suite/**", "tests/live/**/*.test.js"],
    languageOptions: { globals: { ...globals.jest, ...globals.mocha, Deno: "readonly" } },
    rules: { "no-redeclare": ["error", { builtinGlobals: false }] },
  },
];
