package runtime

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/mcprt/mcprt/internal/core"
	"github.com/mcprt/mcprt/internal/render"
	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// A Resource is something that a server offers to be read, or a template for many. All of it is untrusted.
type Resource struct {
	// URI is what [Runtime.Read] takes. In a template it has variables, such as notes://{id}.
	URI                         string
	Name, Description, MIMEType string
	// Definition is the resource or the template as the server sent it.
	Definition json.RawMessage
}

// Resources asks an integration's server for the resources that may be read.
func (r *Runtime) Resources(ctx context.Context, integration string) ([]Resource, error) {
	return r.resources(ctx, core.ListResources, integration)
}

// Templates asks an integration's server for its resource templates.
func (r *Runtime) Templates(ctx context.Context, integration string) ([]Resource, error) {
	return r.resources(ctx, core.ListTemplates, integration)
}

func (r *Runtime) resources(ctx context.Context, method core.Method, integration string) (found []Resource, _ error) {
	listed, err := r.session.Do(ctx, core.Request{Method: method, Integration: integration})
	for _, item := range listed.Page.Items {
		var resource Resource
		_ = json.Unmarshal(item.Definition, &resource) // a field of the wrong type counts as absent
		resource.URI, resource.Definition = item.Key, item.Definition
		found = append(found, resource)
	}
	return found, public(err)
}

// Read reads a resource from an integration's server. The result's value is
// the resource's text, or the array of its contents if any is binary.
func (r *Runtime) Read(ctx context.Context, integration, uri string) (*Result, error) {
	return publicResult(r.session.Do(ctx, core.Request{Method: core.ReadResource, Integration: integration, Name: uri}))
}

// Subscribe returns once an integration's server has agreed to report changes to a resource.
// Until ctx ends, updated then gets the URI of the resource, or of a part of it that has changed.
// It must not block. If the connection ends, the subscription is made again, and updated is called.
func (r *Runtime) Subscribe(ctx context.Context, integration, uri string, updated func(uri string)) error {
	return public(core.Subscription(ctx, func() *core.Session { return r.session }, integration, uri, updated))
}

// A Prompt is a server's template for messages to a model. All of it is untrusted.
type Prompt struct {
	Name, Description string
	Arguments         []PromptArgument
	// Definition is the prompt as the server sent it.
	Definition json.RawMessage
}

// A PromptArgument is a text that a [Prompt] takes.
type PromptArgument struct {
	Name, Description string
	Required          bool
}

// Prompts asks an integration's server for the prompts that may be used.
func (r *Runtime) Prompts(ctx context.Context, integration string) (found []Prompt, _ error) {
	listed, err := r.session.Do(ctx, core.Request{Method: core.ListPrompts, Integration: integration})
	for _, item := range listed.Page.Items {
		var prompt Prompt
		_ = json.Unmarshal(item.Definition, &prompt) // a field of the wrong type counts as absent
		prompt.Name, prompt.Definition = item.Key, item.Definition
		found = append(found, prompt)
	}
	return found, public(err)
}

// A Message is a part of a prompt that has been filled in.
type Message struct {
	// Role is "user" or "assistant".
	Role    string
	Content Block
}

// A Block is one piece of content. All of it is untrusted.
type Block struct {
	// Type is "text", "image", "audio", "resource" or "resource_link".
	Type string
	// Text is that of a text, or of a resource that is text.
	Text string
	// Data is that of an image, a sound or a binary resource.
	Data     []byte
	MIMEType string
	// URI is that of a resource or a link.
	URI string
}

// Prompt has an integration's server fill in a prompt. arguments may be nil.
func (r *Runtime) Prompt(ctx context.Context, integration, prompt string, arguments map[string]string) (messages []Message, _ error) {
	req := core.Request{Method: core.GetPrompt, Integration: integration, Name: prompt}
	if arguments != nil {
		req.Arguments, _ = rawjson.Marshal(arguments) // strings always encode
	}
	result, err := r.session.Do(ctx, req)
	for message := range rawjson.Elements(rawjson.At(result.Whole, "messages")) {
		messages = append(messages, Message{rawjson.Text(rawjson.At(message, "role")), Block(render.ReadBlock(rawjson.At(message, "content")))})
	}
	return messages, public(err)
}

// A Completion asks for values of an argument that a user has begun to type.
type Completion struct {
	Integration string
	// Prompt is a prompt's name. If it is "", Template is a resource template's URI.
	Prompt, Template string
	// Value is what has been typed of the argument.
	Argument, Value string
	// Others holds the arguments that have their values already.
	Others map[string]string
}

// Complete returns the server's suggestions, which are untrusted. A server that offers no completion has none.
func (r *Runtime) Complete(ctx context.Context, c Completion) (values []string, _ error) {
	req := core.Request{Method: core.CompletePrompt, Integration: c.Integration, Name: cmp.Or(c.Prompt, c.Template)}
	if c.Prompt == "" {
		req.Method = core.CompleteTemplate
	}
	req.Arguments = core.CompletionArguments(c.Argument, c.Value, c.Others)
	result, err := r.session.Do(ctx, req)
	for value := range rawjson.Elements(rawjson.At(result.Whole, "completion", "values")) {
		values = append(values, rawjson.Text(value))
	}
	return values, public(err)
}
