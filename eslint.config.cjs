const { configs } = require("@eslint/js");

module.exports = [
  { ignores: ["target/"] },
  configs.recommended,
  // The type checker knows the browser's names.
  { files: ["crates/console/assets/*.js"], languageOptions: { sourceType: "script" }, rules: { "no-undef": "off" } },
  { files: ["**/*.cjs"], languageOptions: { globals: { console: "readonly", process: "readonly" } } },
];
