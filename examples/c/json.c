#include "json.h"

#include <stdlib.h>
#include <string.h>

static const char *skip_space(const char *p) { return p + strspn(p, " \t\r\n"); }

static const char *inside(const char *value, char bracket) {
  return *value == bracket ? skip_space(value + 1) : "";
}

// Returns what follows a value and its comma or colon.
static const char *next(const char *value) {
  const char *p = skip_space(value + json_length(value));
  return *p == ',' || *p == ':' ? skip_space(p + 1) : "";
}

const char *json_get(const char *object, const char *key) {
  const char *found = "";
  for (const char *name = inside(object, '{'); *name == '"';) {
    const char *value = next(name);
    if (json_is(name, key)) found = value;
    name = next(value);
  }
  return found;
}

const char *json_first(const char *array) { return inside(array, '['); }

size_t json_length(const char *value) {
  size_t depth = 0;
  const char *p = value;
  for (; *p && (depth > 0 || !strchr(",:]} \t\r\n", *p)); p++) {
    if (*p == '{' || *p == '[') depth++;
    if (*p == '}' || *p == ']') depth--;
    if (*p == '"') {
      for (p++; *p != '"'; p++) {
        if (*p == '\\') p++;
      }
    }
  }
  return p - value;
}

// Returns the byte or the UTF-16 code unit at *p in a string, and moves past it.
static long unescape(const char **p) {
  char c = *(*p)++;
  if (c != '\\') return (unsigned char)c;
  switch (c = *(*p)++) {
    case 'b': return '\b';
    case 'f': return '\f';
    case 'n': return '\n';
    case 'r': return '\r';
    case 't': return '\t';
    case 'u': {
      char hex[5] = {0};
      memcpy(hex, *p, 4);
      *p += 4;
      return strtol(hex, NULL, 16);
    }
    default: return c;
  }
}

bool json_is(const char *value, const char *ascii) {
  if (*value++ != '"') return false;
  while (*value != '"') {
    if (!*ascii || unescape(&value) != *ascii++) return false;
  }
  return !*ascii;
}
