package schema

import (
	"encoding/json"
	"errors"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// Property returns the schema of a top-level property as it was written, or nil.
func (s *Schema) Property(name string) rawjson.Object {
	property, _ := rawjson.Parse(s.properties().Get(name))
	return property
}

func (s *Schema) properties() rawjson.Object {
	top, _ := rawjson.Parse(s.raw)
	properties, _ := rawjson.Parse(top.Get("properties"))
	return properties
}

// Complete fills each field that was left out of a form with the field's default, and validates
// the form. A nil form counts as empty.
func (s *Schema) Complete(form json.RawMessage) (json.RawMessage, error) {
	fields, err := rawjson.Parse(form)
	if len(form) > 0 && err != nil {
		return nil, err
	}
	given := len(fields)
	for _, property := range s.properties() {
		keywords, _ := rawjson.Parse(property.Value)
		if value := keywords.Get("default"); value != nil && string(value) != "null" && fields[:given].Get(property.Name) == nil {
			fields = append(fields, rawjson.Member{Name: property.Name, Value: value})
		}
	}
	form = fields.JSON()
	if err := s.Validate(form); err != nil && !errors.Is(err, ErrUnusable) {
		return nil, err
	}
	return form, nil
}
