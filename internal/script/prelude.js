// The environment of a script. It shares a realm with the script, so the host
// believes nothing that it says. run.go describes the host's functions.
(host) => {
  "use strict";
  const { parse, stringify, rawJSON } = JSON;
  const { isError } = Error;
  const evaluate = eval; // under another name, it sees only the globals
  const clock = performance.now.bind(performance);
  const define = (object, name, value) => Object.defineProperty(object, name, { value, writable: true, configurable: true });

  // JSON, in which an integer that a number cannot hold is a BigInt.

  define(BigInt.prototype, "toJSON", function () {
    return rawJSON(`${this}`);
  });

  const exactly = (_, value, { source }) =>
    typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? BigInt(source) : value;

  // plain converts what JSON would silently turn into {}.
  function plain(_, value) {
    if (typeof value !== "object") return value;
    if (value instanceof Promise) throw new TypeError("a promise is given in place of its value: await it");
    if (value instanceof Map) return Object.fromEntries(value);
    if (value instanceof Set || value instanceof Iterator) return [...value];
    return isError(value) ? { name: value.name, message: value.message, kind: value.kind, ...value } : value;
  }

  function show(value) {
    try {
      return (typeof value === "object" && !isError(value) && !(value instanceof RegExp) && stringify(value, plain)) || String(value);
    } catch (why) {
      return `[${typeof value} that cannot be shown: ${why?.message}]`; // a circular one, say
    }
  }

  // Errors.

  class McpError extends Error {}
  class McpToolError extends McpError {}
  class NotEnabled extends McpError {}
  class Denied extends McpError {}
  for (const type of [McpError, McpToolError, NotEnabled, Denied]) {
    define(type.prototype, "name", type.name);
    define(globalThis, type.name, type);
  }
  const errorTypes = { tool_error: McpToolError, not_enabled: NotEnabled, authorization: NotEnabled, denied: Denied };
  const issued = new WeakMap(); // the host's number for each error that it gave
  const unhandled = new Map(); // the reason of each rejected promise that has no handler

  // fail does not return: the host ends the run.
  function fail(reason) {
    const stack = isError(reason) ? show(reason.stack) : "";
    host.fail(stringify({ issued: issued.get(reason), message: show(reason), stack }));
  }

  // Requests. A reply is a line of JSON, and then the value.

  function split(reply) {
    const end = reply.indexOf("\n");
    return { __proto__: null, ...parse(reply.slice(0, end)), body: reply.slice(end + 1) };
  }

  function valueOf({ form, body, error }, stack) {
    if (!error) return form === "text" ? body : parse(body, form === "exact" ? exactly : undefined);
    const thrown = new (errorTypes[error.kind] ?? McpError)(error.message);
    Object.assign(thrown, { kind: error.kind, mayHaveRun: error.may_have_run });
    define(thrown, "stack", stack);
    if (body) define(thrown, "result", parse(body, exactly));
    issued.set(thrown, error.number);
    throw thrown;
  }

  const pending = new Map();

  async function request(action, target) {
    const { stack } = new Error(); // the script's line is on the stack only now
    let reply = split(host[action](stringify(target, plain)));
    if (!reply.error) reply = await new Promise((resolve) => pending.set(reply.id, resolve));
    return valueOf(reply, stack);
  }

  // Integrations. They are proxies, so that nothing is listed before it is needed.

  const targets = new WeakMap(); // what each integration and tool stands for
  const integrations = new Map();

  const callTool = (integration, tool, args, options) => request("call", { integration, tool, arguments: args ?? {}, raw: !!options?.raw });

  // A server's own tool keeps its name, if mcprt has a member of that name too.
  function unlessTool(integration, tool, fallback) {
    const member = async (args, options) =>
      typeof args !== "string" && (await request("list", { integration })).some(({ name }) => name === tool)
        ? callTool(integration, tool, args, options)
        : fallback(args, options);
    targets.set(member, { integration, tool });
    return member;
  }

  const membersOf = (integration) => ({
    __proto__: null,
    async call_tool(tool, args, options) {
      if (typeof tool !== "string") throw new TypeError("call_tool takes a tool's name, and then its arguments");
      return callTool(integration, tool, args, options);
    },
    list_tools: () => request("list", { integration }),
    read_resource: unlessTool(integration, "read_resource", (link, options) =>
      request("read", { integration, uri: String(link?.uri ?? link ?? ""), raw: !!options?.raw })),
    list_resources: unlessTool(integration, "list_resources", () => request("resources", { integration })),
    then: undefined, // or awaiting the integration would call a tool
    toJSON: undefined,
    [Symbol.toPrimitive]: () => `[integration ${integration}]`,
  });

  const nothing = Object.preventExtensions({});

  // Every integration gets a proxy in every run, so its members are made on first use.
  function integrationNamed(integration) {
    if (integrations.has(integration)) return integrations.get(integration);
    let own;
    const get = (_, tool) => {
      own ??= membersOf(integration);
      if (typeof tool === "string" && !(tool in own)) {
        targets.set((own[tool] = (args, options) => callTool(integration, tool, args, options)), { integration, tool });
      }
      return own[tool];
    };
    const proxy = new Proxy(nothing, { get });
    targets.set(proxy, { integration });
    integrations.set(integration, proxy);
    return proxy;
  }

  const enabled = () => parse(host.enabled(""));
  const symbols = { [Symbol.toPrimitive]: () => `[mcp ${enabled().join(", ")}]` };
  const mcp = new Proxy({}, {
    get: (_, name) => (typeof name === "string" ? integrationNamed(name) : symbols[name]),
    has: (_, name) => enabled().includes(name),
    ownKeys: enabled,
    getOwnPropertyDescriptor: (_, name) =>
      enabled().includes(name) ? { value: integrationNamed(name), enumerable: true, configurable: true } : undefined,
  });

  let helped = []; // the texts that help gave, or null once the script has printed

  function help(subject, tool) {
    const target = { ...targets.get(subject), ...(tool !== undefined && { tool: String(tool) }) };
    if (!target.integration && subject !== undefined && subject !== mcp) {
      throw new TypeError("help takes an integration or one of its tools, as in help(linear.list_issues)");
    }
    const text = valueOf(split(host.help(stringify(target))), new Error().stack);
    helped?.push(text);
    return text;
  }

  function print(...values) {
    helped = null;
    let text = "";
    if (typeof values[0] === "string" && values.length > 1) {
      const fill = (mark) => (mark === "%%" ? "%" : values.length > 0 ? show(values.shift()) : mark);
      text = values.shift().replace(/%[sdifjoO%]/g, fill) + (values.length > 0 ? " " : "");
    }
    host.print(text + values.map(show).join(" "));
  }

  // Timers, with the next to be due last.

  const timers = [];
  let lastTimer = 0;

  function setTimeout(callback, ms, ...args) {
    if (typeof callback !== "function") throw new TypeError("setTimeout takes a function");
    const due = clock() + Math.max(0, Number(ms) || 0);
    let [low, high] = [0, timers.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (timers[middle].due > due) low = middle + 1;
      else high = middle;
    }
    timers.splice(low, 0, { id: ++lastTimer, due, run: () => callback(...args) });
    return lastTimer;
  }

  function clearTimeout(id) {
    const at = timers.findIndex((timer) => timer.id === id);
    if (at >= 0) timers.splice(at, 1);
  }

  // QuickJS seeds Math.random once, so after a snapshot each run would draw the same
  // numbers. This is Marsaglia's xorshift128, which each run seeds.

  let x, y, z, w;

  function draw() {
    const t = x ^ (x << 11);
    x = y, y = z, z = w;
    return (w = w ^ (w >>> 19) ^ t ^ (t >>> 8));
  }

  define(Math, "random", () => ((draw() >>> 5) * 2 ** 26 + (draw() >>> 6)) / 2 ** 53);

  const console = { assert: (holds, ...values) => void (holds || print("Assertion failed:", ...values)) };
  for (const name of ["log", "info", "warn", "error", "debug", "trace", "dir", "table", "group"]) console[name] = print;
  for (const name of ["groupEnd", "time", "timeEnd"]) console[name] = () => {};
  for (const [name, value] of Object.entries({ mcp, help, console, setTimeout, clearTimeout })) define(globalThis, name, value);

  // The run.

  let answered = false; // without a value, the script's work may lie behind a timer

  function unfit(value) {
    throw new TypeError(`this ${typeof value} cannot be returned, since it is not JSON`);
  }

  async function main(source) {
    try {
      // The source starts on the first line, so that its line numbers hold.
      const value = await evaluate(`(async function () {${source}\n})`)();
      answered = value !== undefined;
      if (value === undefined) host.text(helped?.join("\n") ?? "");
      else if (typeof value === "string") host.text(value);
      else host.json(stringify(value, plain) ?? unfit(value));
    } catch (reason) {
      fail(reason);
    }
  }

  function start(input) {
    const { source, globals, seed } = parse(input);
    const zero = clock();
    [x, y, z, w] = seed;
    define(globalThis, "performance", { timeOrigin: Date.now(), now: () => clock() - zero });
    for (const name of globals) define(globalThis, name, integrationNamed(name));
    main(source);
  }

  // idle waits for a call or a timer, and reports whether there was one to wait for.
  function idle() {
    const timer = timers.at(-1);
    if (pending.size === 0 && (answered || !timer)) {
      for (const reason of unhandled.values()) fail(reason);
      return false;
    }
    const reply = host.wait(timer ? `${Math.ceil(Math.max(0, Math.min(timer.due - clock(), 2 ** 31 - 1)))}` : "");
    if (reply) {
      const finished = split(reply);
      pending.get(finished.id)(finished);
      pending.delete(finished.id);
    } else {
      timers.pop().run();
    }
    return true;
  }

  return {
    start,
    idle,
    failed: fail,
    rejected: (promise, reason) => unhandled.set(promise, reason),
    handled: (promise) => unhandled.delete(promise),
  };
}
