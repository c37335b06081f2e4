// TextEncoder and TextDecoder, by the Encoding Standard, for UTF-8, UTF-16 and windows-1252.
"use strict";
() => {
  function bytesOf(data) {
    if (ArrayBuffer.isView(data)) return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
    if (data instanceof ArrayBuffer || data instanceof SharedArrayBuffer) return new Uint8Array(data);
    throw new TypeError("the data must be an ArrayBuffer or a typed array, such as new TextEncoder().encode(text)");
  }

  // The engine's own conversions are far quicker than a loop.
  const binary = (bytes) => atob(bytes.toBase64());
  const utf8 = (text) => Uint8Array.fromBase64(btoa(unescape(encodeURIComponent(`${text}`.toWellFormed()))));

  class TextEncoder {
    get encoding() { return "utf-8"; }
    encode(text = "") { return utf8(text); }

    encodeInto(text, into) {
      const bytes = utf8(text);
      let written = Math.min(bytes.length, into.length);
      while (written > 0 && (bytes[written] & 0xc0) === 0x80) written--;
      into.set(bytes.subarray(0, written));
      return { read: decodeURIComponent(escape(binary(bytes.subarray(0, written)))).length, written };
    }
  }

  // Each decoder takes bytes as a string, and returns the text and the bytes of a character that is not yet whole.
  // bad returns what stands for a mistake.

  const tail = "[\x80-\xbf]";
  const three = `\xe0[\xa0-\xbf]|[\xe1-\xec\xee\xef]${tail}|\xed[\x80-\x9f]`, four = `\xf0[\x90-\xbf]|[\xf1-\xf3]${tail}|\xf4[\x80-\x8f]`;
  const whole = `[\xc2-\xdf]${tail}|(?:${three})${tail}|(?:${four})${tail}{2}`, begun = `(?:${four})${tail}?|${three}|[\xc2-\xf4]`;

  function decodeUTF8(bytes, bad) {
    try {
      return [decodeURIComponent(escape(bytes)), ""];
    } catch {
      const rest = new RegExp(`(?:${begun})$`).exec(bytes.slice(-3))?.[0] ?? "";
      const decode = (_, good) => (good ? decodeURIComponent(escape(good)) : bad());
      return [bytes.slice(0, bytes.length - rest.length).replace(new RegExp(`(${whole})|${begun}|[\x80-\xff]`, "g"), decode), rest];
    }
  }

  const decodeUTF16 = (high) => (bytes, bad) => {
    let text = "", at = 0;
    for (; at + 1 < bytes.length; at += 2) text += String.fromCharCode(bytes.charCodeAt(at + high) << 8 | bytes.charCodeAt(at + 1 - high));
    if (/[\ud800-\udbff]/.test(text.slice(-1))) [text, at] = [text.slice(0, -1), at - 2];
    if (!text.isWellFormed()) bad();
    return [text.toWellFormed(), bytes.slice(at)];
  };

  const from128 = "€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8dŽ\x8f\x90‘’“”•–—˜™š›œ\x9džŸ";
  const decode1252 = (bytes) => [bytes.replace(/[\x80-\x9f]/g, (found) => from128[found.charCodeAt(0) - 128]), ""];

  const encodings = [
    ["utf-8", /^(utf-?8|unicode-1-1-utf-8)$/, decodeUTF8],
    ["utf-16le", /^(utf-16(le)?|ucs-2|unicode)$/, decodeUTF16(1)],
    ["utf-16be", /^utf-16be$/, decodeUTF16(0)],
    ["windows-1252", /^(windows-1252|cp1252|latin1|l1|iso[-_]?8859-?1|(us-)?ascii)$/, decode1252],
  ];

  class TextDecoder {
    #name;
    #decode;
    #fatal;
    #ignoreBOM;
    #rest = "";
    #begun = false;

    constructor(label = "utf-8", options) {
      const found = encodings.find(([, labels]) => labels.test(`${label}`.trim().toLowerCase()));
      if (!found) throw new RangeError(`TextDecoder has no encoding ${label}, only ${encodings.map(([name]) => name).join(", ")}`);
      [this.#name, , this.#decode] = found;
      [this.#fatal, this.#ignoreBOM] = [!!options?.fatal, !!options?.ignoreBOM];
    }

    get encoding() { return this.#name; }
    get fatal() { return this.#fatal; }
    get ignoreBOM() { return this.#ignoreBOM; }

    decode(data = new Uint8Array(), options) {
      const bad = () => {
        if (this.#fatal) throw new TypeError(`the data is not valid ${this.#name}`);
        return "\ufffd";
      };
      const bytes = this.#rest + binary(bytesOf(data)), begun = this.#begun;
      [this.#rest, this.#begun] = ["", false];
      let [text, rest] = this.#decode(bytes, bad);
      if (options?.stream) [this.#rest, this.#begun] = [rest, begun || text !== ""];
      else if (rest) text += bad();
      return !begun && !this.#ignoreBOM && text[0] === "\ufeff" ? text.slice(1) : text;
    }
  }

  return { TextEncoder, TextDecoder, bytesOf };
}
