// This reads numbers as a reader types them, and packs them for an address.

/** Returns a typed number, or NaN. It reads just as tutor/homework/typed.py reads it. */
function readNumber(typed) {
  // A raised digit is a power after 10. Anywhere else it must not join the digits before it.
  let text = typed.replace(/(?<=10)(?=[⁻⁰¹²³⁴-⁹])/g, "^");
  text = text.replace(/(?<=\d)(?=[¼-¾⅐-⅞⁰¹²³⁴-⁹])/g, " ");

  text = text.normalize("NFKC").replace(/\p{Cf}/gu, "");
  text = text.replace(/[−‐‑‒–—﹣]/g, "-").replaceAll("⁄", "/");
  text = text.toLowerCase().trim().replace(/^['=≈]+/, "").trim();

  // Thousands, as in 1,234.5 or 1.234,5. A comma that remains is a decimal comma.
  const grouped = text.match(/^[+-]?[1-9]\d{0,2}([., ])\d{3}(\1\d{3})*(?!\1)[.,]\d+$/);
  if (grouped) text = text.replaceAll(grouped[1], "");
  text = text.replaceAll(",", ".");
  text = text.replace(/\s*[×x*·]\s*10\^\(?([+-]?\d+)\)?$/, "e$1");

  // Spaces may group decimals or surround a sign, but "1 2" is not 12.
  text = text.replace(/\.(\d{3,} )+\d+$/, (digits) => digits.replaceAll(" ", ""));
  text = text.replace(/(?<!\d)\s+|\s+(?![\d\s])/g, "");

  const parts = text.split("/");
  const isDecimal = (part) => /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/.test(part);
  if (parts.length > 2 || !parts.every(isDecimal)) return NaN;
  const [numerator, denominator = 1] = parts.map(Number);
  return numerator / denominator;
}

/** Returns every bit of these numbers, as text that an address can hold (base64url). */
function packNumbers(numbers) {
  const bytes = new Uint8Array(Float64Array.from(numbers).buffer);
  let characters = "";
  for (const byte of bytes) characters += String.fromCharCode(byte);
  return btoa(characters).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

/** Returns the array that `packNumbers` was given, or null if it cannot have written this text. */
function unpackNumbers(text) {
  if (typeof text !== "string" || /[^\w-]/.test(text)) return null;
  const count = Math.floor((6 * text.length) / 64); // a character holds 6 bits
  if (text.length !== Math.ceil((64 * count) / 6)) return null;
  const characters = atob(text.replaceAll("-", "+").replaceAll("_", "/"));
  const bytes = Uint8Array.from(characters, (character) => character.charCodeAt(0));
  return [...new Float64Array(bytes.buffer)];
}

/** JavaScript has no erf. The terms of this series all have one sign, so nothing cancels. */
function erf(x, library = Math) {
  if (!(Math.abs(x) < 6)) return Math.sign(x);
  let sum = 0;
  let term = x;
  for (let n = 3; sum + term !== sum; n += 2) {
    sum += term;
    term *= (2 * x * x) / n;
  }
  return (2 / Math.sqrt(Math.PI)) * library.exp(-x * x) * sum;
}
