// The parts of Web Crypto that need no key. The host has the randomness and the digests; see web.go.
"use strict";
(host, { library }) => {
  const random = (size) => Uint8Array.fromHex(host.random(`${size}`));

  function getRandomValues(array) {
    if (!ArrayBuffer.isView(array) || !/Int|Uint/.test(array[Symbol.toStringTag])) {
      throw new DOMException("getRandomValues takes a typed array of integers", "TypeMismatchError");
    }
    if (array.byteLength > 65536) throw new DOMException("getRandomValues gives at most 65536 bytes at a time", "QuotaExceededError");
    new Uint8Array(array.buffer, array.byteOffset, array.byteLength).set(random(array.byteLength));
    return array;
  }

  function randomUUID() {
    const bytes = random(16);
    bytes[6] = (bytes[6] & 0x0f) | 0x40;
    bytes[8] = (bytes[8] & 0x3f) | 0x80;
    const hex = bytes.toHex();
    return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-${hex.slice(12, 16)}-${hex.slice(16, 20)}-${hex.slice(20)}`;
  }

  async function digest(algorithm, data) {
    const name = `${algorithm?.name ?? algorithm}`.toUpperCase();
    const sum = host.digest(`${name} ${library("encoding").bytesOf(data).toBase64()}`);
    if (!sum) throw new DOMException(`there is no digest ${name}, only SHA-1, SHA-256, SHA-384 and SHA-512`, "NotSupportedError");
    return Uint8Array.fromHex(sum).buffer;
  }

  return { crypto: { getRandomValues, randomUUID, subtle: { digest } } };
}
