// The scripts of a page are joined: the shell's, and then every name*.js beside name.html. So each
// may use what the others declare, and none may declare it again.
import { readdirSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

const ROOT = dirname(fileURLToPath(import.meta.url));
const SHELL = join("tinygrad_edu", "show", "pages", "shell");
const BROWSER = `AbortController Blob CSS DOMPoint DOMRect Event File FileReader Image ImageData
  IntersectionObserver MessageChannel MutationObserver Option Path2D ResizeObserver URL
  URLSearchParams Worker addEventListener atob btoa cancelAnimationFrame clearInterval clearTimeout
  devicePixelRatio document getComputedStyle history localStorage location matchMedia navigator
  performance requestAnimationFrame setInterval setTimeout structuredClone window`.split(/\s+/);
const ERRORS = `array-callback-return no-cond-assign no-const-assign no-constant-binary-expression
  no-constant-condition no-dupe-else-if no-dupe-keys no-duplicate-case no-empty no-fallthrough
  no-func-assign no-global-assign no-loss-of-precision no-redeclare no-self-assign no-self-compare
  no-undef no-unreachable no-unsafe-negation no-unsafe-optional-chaining no-unused-expressions
  no-useless-escape no-var use-isnan valid-typeof`.split(/\s+/);

const files = readdirSync(join(ROOT, "tinygrad_edu"), { recursive: true })
  .map((file) => join("tinygrad_edu", file));
const scripts = files.filter((file) => file.endsWith(".js"));
const pages = files
  .filter((file) => file.endsWith(".html"))
  .map((file) => file.slice(0, -".html".length));

/** The names that a script declares at its top level, each with whether others may assign it. */
function declaredIn(file) {
  const source = readFileSync(join(ROOT, file), "utf8");
  const found = source.matchAll(/^(const|let|class|(?:async )?function\*?) (\w+|\{.*?\}|\[.*?\])/gm);
  return [...found].flatMap(([, kind, names]) =>
    names.match(/\w+\b(?!:)/g).map((name) => [name, kind === "let" ? "writable" : "readonly"]),
  );
}

function globalsFor(file) {
  const page = pages.find(
    (stem) => dirname(stem) === dirname(file) && basename(file).startsWith(basename(stem)),
  );
  const isJoined = (other) => dirname(other) === SHELL || other.startsWith(page);
  const others = scripts.filter((other) => other !== file && isJoined(other));
  const fromBrowser = BROWSER.map((name) => [name, "readonly"]);
  return Object.fromEntries([...fromBrowser, ...others.flatMap(declaredIn)]);
}

export default scripts.map((file) => ({
  files: [file.replaceAll("\\", "/")],
  languageOptions: { sourceType: "script", globals: globalsFor(file) },
  rules: {
    ...Object.fromEntries(ERRORS.map((rule) => [rule, "error"])),
    eqeqeq: ["error", "smart"],
    "prefer-const": "error",
    "no-unused-vars": ["error", { vars: "local" }],
    "max-lines": ["error", 300],
  },
}));
