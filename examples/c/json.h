// Just enough JSON for a guest. The host sends only well-formed JSON, so nothing here validates.
//
// A value is a pointer to its first byte, within text that ends with a NUL. A value that
// is not there is "", which every function takes.
#ifndef JSON_H
#define JSON_H

#include <stdbool.h>
#include <stddef.h>

// Returns an object's member. Of two with one key, the last counts. The key must be ASCII.
const char *json_get(const char *object, const char *key);

// Returns an array's first element.
const char *json_first(const char *array);

// Returns the length of a value as it was written.
size_t json_length(const char *value);

// Reports whether a value is the given string, however it was escaped. The string must be ASCII.
bool json_is(const char *value, const char *ascii);

#endif
