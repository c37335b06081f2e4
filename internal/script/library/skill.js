// What makes a skill of a program's default export: its manifest, and the call of an operation.
"use strict";
(host, { encode, plain, split, valueOf }) => {
  const { stringify } = JSON;
  const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

  function need(holds, message) {
    if (!holds) throw new TypeError(message);
  }

  // A key that is misspelled would leave an operation unchecked, or free to write.
  const meant = { __proto__: null, readonly: "readOnly", inputschema: "input", parameters: "input", outputschema: "output", handler: "run", execute: "run" };

  // needSpelling refuses a key that is near a known key which the object lacks. Other keys are the author's own.
  function needSpelling(object, known, subject, synonyms = { __proto__: null }) {
    const absent = known.filter((key) => !(key in object));
    for (const key of Object.keys(object).filter((key) => !known.includes(key))) {
      const right = synonyms[key.toLowerCase().replace(/[-_]|hint$/g, "")] ?? host.nearest(`${absent.join()} ${key}`);
      need(!absent.includes(right), `${subject} has the key ${key}; write ${right}`);
    }
  }

  // Such a map is a valid schema that checks nothing.
  const listsArguments = (input) =>
    input !== undefined && typeof input.type !== "string" && !["properties", "additionalProperties", "$ref"].some((key) => key in input) &&
    Object.values(input).some((member) => typeof member?.type === "string");

  function operationsOf(skill) {
    need(isObject(skill) && isObject(skill.operations), "the default export must be an object with operations, as in export default { operations: { hello: { run() {} } } }");
    return skill.operations;
  }

  const written = (operation) => (typeof operation === "function" ? { run: operation } : operation);

  function describeOperation([name, given]) {
    const operation = written(given);
    need(isObject(operation), `the operation ${name} must be an object with a run function`);
    needSpelling(operation, ["description", "input", "output", "readOnly", "destructive", "run"], `the operation ${name}`, meant);
    const { description, input, output, readOnly, destructive, run } = operation;
    need(typeof run === "function", `the operation ${name} has no run function`);
    for (const [key, value] of Object.entries({ input, output })) need(value === undefined || isObject(value), `the ${key} of ${name} must be a JSON Schema, as an object`);
    for (const [key, value] of Object.entries({ readOnly, destructive })) need(value === undefined || typeof value === "boolean", `the ${key} of ${name} must be true or false`);
    need(!listsArguments(input), `the input of ${name} must be a JSON Schema: put its arguments in { type: "object", properties: { … } }`);
    need(!operation.annotations?.readOnlyHint || readOnly, `the operation ${name} has annotations.readOnlyHint; write readOnly: true`);
    need(!operation.annotations?.destructiveHint || destructive, `the operation ${name} has annotations.destructiveHint; write destructive: true`);
    return { name, description, input_schema: input, output_schema: output, read_only: readOnly, destructive };
  }

  function describe(skill) {
    if (isObject(skill)) needSpelling(skill, ["description", "version", "url", "servers", "resources", "settings", "hides", "operations"], "the default export");
    const operations = Object.entries(operationsOf(skill)).map(describeOperation);
    const { description, version, url, servers, resources, settings, hides } = skill;
    for (const [key, value] of Object.entries({ servers, resources })) {
      need(value === undefined || (isObject(value) && Object.values(value).every(Array.isArray)), `${key} must map each server to a list of patterns, as in { linear: ["list_*"] }`);
    }
    return { description, version, url, servers, resources, settings, hides, operations };
  }

  // State. The host answers at once, so requests take effect in the order in which they are made.

  // value and old are JSON already, so they follow the request as lines of their own.
  function ask(method, key, value = "", old = "") {
    need(typeof key === "string", "a key of the state must be a string");
    const reply = split(host.state([encode({ method, key }), value, old].join("\n")));
    return { value: reply.form === "text" ? undefined : valueOf(reply, reply.error && new Error().stack), json: reply.body || undefined };
  }

  // Encoding a long value is slow. So each time that its strings have doubled in size, the host is asked whether it can still fit.
  function stored(key, value) {
    let least = 0;
    let next = 2 << 20;
    const json = stringify(value, (name, member) => {
      least += typeof member === "string" ? member.length : 0;
      if (least > next && typeof key === "string") {
        valueOf(split(host.state(encode({ key, least }))), new Error().stack);
        next = 2 * least;
      }
      return plain(name, member);
    });
    need(json !== undefined || value === undefined, `this ${typeof value} cannot be stored, since it is not JSON`);
    return json;
  }

  const mostTries = 1000;

  const state = {
    get: async (key) => ask("state_get", key).value,
    set: async (key, value) => void ask(value === undefined ? "state_delete" : "state_set", key, stored(key, value)),
    delete: async (key) => void ask("state_delete", key),
    keys: async (prefix = "") => ask("state_keys", prefix).value,
    async update(key, change) {
      need(typeof change === "function", "update takes a key, and a function from the old value to the new value");
      for (let tries = 0; tries < mostTries; tries++) {
        const old = ask("state_get", key);
        const value = await change(old.value);
        if (ask("state_swap", key, stored(key, value), old.json).value) return value;
      }
      throw new Error(`the state's ${key} changed during each of ${mostTries} tries to update it; the function must not set it`);
    },
  };

  // addDefaults gives each member that is left out the default of its schema, at any depth.
  function addDefaults(value, schema) {
    if (Array.isArray(value) && isObject(schema?.items)) {
      for (const item of value) addDefaults(item, schema.items);
    } else if (isObject(value) && isObject(schema?.properties)) {
      for (const [name, member] of Object.entries(schema.properties)) {
        if (!Object.hasOwn(value, name) && member?.default !== undefined) value[name] = typeof member.default === "object" ? structuredClone(member.default) : member.default;
        if (Object.hasOwn(value, name)) addDefaults(value[name], member);
      }
    }
  }

  function serve(skill, { type, tool, arguments: args }) {
    if (type === "describe") return describe(skill);
    const settings = valueOf(split(host.ready("")));
    const operation = written(operationsOf(skill)[tool]);
    need(typeof operation?.run === "function", `the operation ${tool} was in the manifest, but is not there now`);
    addDefaults(args, operation.input);
    return operation.run(args, { settings, state });
  }

  return { serve };
}
