// An mcprt guest on the native ABI, for a server that has a read_text_file tool.
//
// Strings stay as JSON wrote them, so none is decoded or escaped again. Nothing is freed,
// since every call starts from clean memory.
#define _GNU_SOURCE  // for vasprintf

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "json.h"

#define HOST(name) __attribute__((import_module("mcprt.v1"), import_name(#name))) name

void HOST(read_message)(char *ptr);
size_t HOST(call_tool)(const char *ptr, size_t len);
size_t HOST(output_json)(const char *ptr, size_t len);
size_t HOST(output_error)(const char *ptr, size_t len);
size_t HOST(output_result)(const char *ptr, size_t len);

static const char manifest[] =
    "{\"description\":\"An example guest in C.\",\"operations\":["
    "{\"name\":\"hello\",\"description\":\"Greets someone.\",\"input_schema\":"
    "{\"type\":\"object\",\"properties\":{\"name\":{\"type\":\"string\"}},\"required\":[\"name\"]}},"
    "{\"name\":\"first_line\",\"description\":\"Returns the first line of a file.\",\"input_schema\":"
    "{\"type\":\"object\",\"properties\":{\"path\":{\"type\":\"string\"}},\"required\":[\"path\"]}}]}";

// Takes the message that the host holds, and ends it with a NUL.
static const char *receive(size_t len) {
  char *message = malloc(len + 1);
  if (!message) abort();
  read_message(message);
  message[len] = '\0';
  return message;
}

// Formats a request for a host function, and returns the length of the reply.
__attribute__((format(printf, 2, 3)))
static size_t send(size_t (*function)(const char *, size_t), const char *format, ...) {
  char *request;
  va_list args;
  va_start(args, format);
  int len = vasprintf(&request, format, args);
  va_end(args);
  if (len < 0) abort();
  return function(request, len);
}

// The message must need no escaping.
static void fail(const char *kind, const char *message) {
  send(output_error, "{\"kind\":\"%s\",\"message\":\"%s\"}", kind, message);
}

static void hello(const char *arguments) {
  // A caller can skip the schema's check, so check again.
  const char *name = json_get(arguments, "name");
  if (*name != '"') {
    fail("invalid_arguments", "name must be a string");
    return;
  }
  send(output_json, "{\"greeting\":\"Hello, %.*s!\"}", (int)json_length(name) - 2, name + 1);
}

static void first_line(const char *arguments) {
  const char *path = json_get(arguments, "path");
  if (*path != '"') {
    fail("invalid_arguments", "path must be a string");
    return;
  }
  const char *reply = receive(send(
      call_tool, "{\"tool\":\"read_text_file\",\"arguments\":{\"path\":%.*s,\"head\":1}}",
      (int)json_length(path), path));

  // The host's error is passed on whole, so it keeps its kind.
  const char *error = json_get(reply, "error");
  if (*error) {
    output_error(error, json_length(error));
    return;
  }

  // A tool that ran and failed is a result, not an error of the host's.
  const char *result = json_get(reply, "result");
  const char *text = json_get(json_first(json_get(result, "content")), "text");
  if (*json_get(result, "isError") == 't') {
    if (*text != '"') text = "\"read_text_file failed\"";
    output_result(result, json_length(result));
    send(output_error, "{\"kind\":\"tool_error\",\"message\":%.*s}", (int)json_length(text), text);
  } else if (*text != '"') {
    fail("tool_error", "read_text_file returned no text");
  } else {
    send(output_json, "{\"line\":%.*s}", (int)json_length(text), text);
  }
}

__attribute__((export_name("handle")))
void handle(size_t request_len) {
  const char *request = receive(request_len);
  const char *type = json_get(request, "type");
  const char *tool = json_get(request, "tool");
  if (json_is(type, "describe")) {
    output_json(manifest, strlen(manifest));
  } else if (!json_is(type, "call")) {
    fail("guest_fault", "unknown type of request");
  } else if (json_is(tool, "hello")) {
    hello(json_get(request, "arguments"));
  } else if (json_is(tool, "first_line")) {
    first_line(json_get(request, "arguments"));
  } else {
    fail("not_found", "no such operation");
  }
}
