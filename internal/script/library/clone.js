// structuredClone, by the HTML Standard.
"use strict";
() => {
  const errorTypes = { __proto__: null, EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError };
  const boxes = [Boolean, Number, String, BigInt];
  const uncloneable = [Promise, WeakMap, WeakSet, WeakRef, Symbol, Iterator];
  const hidden = (object, name, value) => Object.defineProperty(object, name, { value, writable: true, configurable: true });

  function refuse(what) {
    throw new DOMException(`${what} cannot be cloned`, "DataCloneError");
  }

  function structuredClone(value, options) {
    if (arguments.length === 0) throw new TypeError("structuredClone takes a value");
    const copies = new Map();

    function clone(from) {
      if (typeof from === "function" || typeof from === "symbol") refuse(`a ${typeof from}`);
      if (typeof from !== "object" || from === null) return from;
      if (copies.has(from)) return copies.get(from);
      const keep = (copy) => (copies.set(from, copy), copy);
      if (Array.isArray(from)) return withMembers(keep(new Array(from.length)), from);
      return (Object.getPrototypeOf(from) !== Object.prototype && cloneBuiltIn(from, keep)) || withMembers(keep({}), from);
    }

    function withMembers(copy, from) {
      for (const key of Object.keys(from)) {
        if (key === "__proto__") Object.defineProperty(copy, key, { value: clone(from[key]), writable: true, configurable: true, enumerable: true });
        else copy[key] = clone(from[key]);
      }
      return copy;
    }

    function cloneBuiltIn(from, keep) {
      if (from instanceof Date) return keep(new Date(from.getTime()));
      if (from instanceof RegExp) return keep(new RegExp(from.source, from.flags));
      if (from instanceof ArrayBuffer) return keep(from.slice(0));
      if (from instanceof DataView) return keep(new DataView(clone(from.buffer), from.byteOffset, from.byteLength));
      if (ArrayBuffer.isView(from)) return keep(new globalThis[from[Symbol.toStringTag]](clone(from.buffer), from.byteOffset, from.length));
      if (from instanceof DOMException) return keep(new DOMException(from.message, from.name));
      if (boxes.some((type) => from instanceof type)) return keep(Object(from.valueOf()));
      if (from instanceof Map) return [...from].reduce((copy, [key, item]) => copy.set(clone(key), clone(item)), keep(new Map()));
      if (from instanceof Set) return [...from].reduce((copy, item) => copy.add(clone(item)), keep(new Set()));
      if (Error.isError(from)) {
        const copy = keep(new (errorTypes[from.name] ?? Error)(Object.hasOwn(from, "message") ? from.message : undefined));
        hidden(copy, "stack", from.stack);
        return "cause" in from ? hidden(copy, "cause", clone(from.cause)) : copy;
      }
      const kind = from[Symbol.toStringTag];
      if (uncloneable.some((type) => from instanceof type) || kind === "URL" || kind === "URLSearchParams") refuse(`this ${kind}`);
    }

    const copy = clone(value);
    for (const buffer of options?.transfer ?? []) buffer instanceof ArrayBuffer ? buffer.transfer() : refuse("what is transferred");
    return copy;
  }

  return { structuredClone };
}
