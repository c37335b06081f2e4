package render

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/mcprt/mcprt/internal/text/rawjson"
)

// maxMediaDepth is how deep in a value data is looked for. Each level may cost a pass.
const maxMediaDepth = 8

// JSON with neither mark holds no data. The second is in a REST server's binary response.
const blockMark, responseMark = `"mimeType"`, `"encoding":"base64"`

// Attachments are blocks with images, sounds and binary resources. Equal blocks are kept once.
type Attachments struct {
	Blocks  []json.RawMessage
	numbers map[[sha256.Size]byte]int // by a block's digest, its place from 1
}

func (a *Attachments) add(block json.RawMessage) (number int) {
	if a.numbers == nil {
		a.numbers = map[[sha256.Size]byte]int{}
	}
	digest := sha256.Sum256(block)
	if a.numbers[digest] == 0 {
		a.Blocks = append(a.Blocks, block)
		a.numbers[digest] = len(a.Blocks)
	}
	return a.numbers[digest]
}

// TakeFromText is [Attachments.Take] for each JSON object in a text. The rest of the text stays.
func (a *Attachments) TakeFromText(text string) string {
	const mostFalseStarts = 16 // each may cost a pass
	if !strings.Contains(text, blockMark) && !strings.Contains(text, responseMark) {
		return text
	}
	var kept strings.Builder
	for falseStarts := 0; falseStarts < mostFalseStarts; {
		start := strings.IndexByte(text, '{')
		if start < 0 {
			break
		}
		kept.WriteString(text[:start])
		text = text[start:]
		var object json.RawMessage
		if json.NewDecoder(strings.NewReader(text)).Decode(&object) != nil {
			falseStarts++
			kept.WriteByte('{')
			text = text[1:]
			continue
		}
		kept.Write(a.take(object, 0, isComplete))
		text = text[len(object):]
	}
	return kept.String() + text
}

// Take adds the blocks in a JSON value. It returns the value with a reference in place of each block's data.
func (a *Attachments) Take(value json.RawMessage) json.RawMessage {
	return a.take(value, 0, func(json.RawMessage) bool { return true })
}

// isComplete is false of data that a script has cut short to print it. A model API would refuse such an image.
func isComplete(encoded json.RawMessage) bool {
	var data []byte
	switch err := json.Unmarshal(encoded, &data); {
	case err != nil || len(data) == 0:
		return false
	case bytes.HasPrefix(data, []byte("\x89PNG")):
		return bytes.Contains(data, []byte("IEND"))
	case bytes.HasPrefix(data, []byte("\xFF\xD8\xFF")):
		return bytes.Contains(data, []byte("\xFF\xD9"))
	}
	return true
}

func (a *Attachments) take(value json.RawMessage, depth int, isWanted func(data json.RawMessage) bool) json.RawMessage {
	if depth > maxMediaDepth || isString(value) || !bytes.Contains(value, []byte(blockMark)) && !bytes.Contains(value, []byte(responseMark)) {
		return value
	}
	if value[0] == '[' {
		var elements []json.RawMessage
		for element := range rawjson.Elements(value) {
			elements = append(elements, a.take(element, depth+1, isWanted))
		}
		return rawjson.Array(elements)
	}
	members, _ := rawjson.Parse(value)
	if block, dataKey := mediaBlock(members); block != nil && isWanted(members.Get(dataKey)) {
		return members.With(dataKey, rawjson.String("[attachment "+strconv.Itoa(a.add(block.JSON()))+"]")).JSON()
	}
	for i := range members {
		members[i].Value = a.take(members[i].Value, depth+1, isWanted)
	}
	return members.JSON()
}

// mediaBlock returns the block for an object that holds data, and the member that has the data.
func mediaBlock(object rawjson.Object) (_ rawjson.Object, dataKey string) {
	switch kind := rawjson.Text(object.Get("type")); {
	case !isString(object.Get("mimeType")):
		return responseImage(object), "body"
	case (kind == "image" || kind == "audio") && isString(object.Get("data")):
		return object, "data"
	case isString(object.Get("uri")) && isString(object.Get("blob")):
		return asContent(object), "blob"
	}
	return nil, ""
}

// responseImage returns the block for a REST server's response whose body is a whole image, or nil. The
// bytes give the type, since a model API refuses an image that is mislabelled, or in a rarer format.
func responseImage(response rawjson.Object) rawjson.Object {
	const signature = 24 // characters of base64
	body, status := response.Get("body"), string(response.Get("status"))
	if rawjson.Text(response.Get("encoding")) != "base64" || status != "200" && status != "201" || len(body) <= signature || !isString(body) {
		return nil
	}
	start, _ := base64.StdEncoding.AppendDecode(nil, body[1:1+signature]) // other text is no image
	mimeType := http.DetectContentType(start)
	if !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, mimeType) {
		return nil
	}
	return rawjson.Object{{Name: "type", Value: rawjson.String("image")}, {Name: "data", Value: body}, {Name: "mimeType", Value: rawjson.String(mimeType)}}
}

// asContent returns a binary resource as a block of a tool's content. More clients show
// a model an image than a resource that holds one.
func asContent(resource rawjson.Object) rawjson.Object {
	kind, _, _ := strings.Cut(rawjson.Text(resource.Get("mimeType")), "/")
	if kind == "image" || kind == "audio" {
		return rawjson.Object{{Name: "type", Value: rawjson.String(kind)}, {Name: "data", Value: resource.Get("blob")}, {Name: "mimeType", Value: resource.Get("mimeType")}}
	}
	return rawjson.Object{{Name: "type", Value: rawjson.String("resource")}, {Name: "resource", Value: resource.JSON()}}
}

// WithBlocks returns an MCP result with more blocks at the end of its content.
func WithBlocks(result json.RawMessage, blocks []json.RawMessage) json.RawMessage {
	members, _ := rawjson.Parse(result)
	var content []json.RawMessage
	for block := range rawjson.Elements(members.Get("content")) {
		content = append(content, block)
	}
	return members.With("content", rawjson.Array(slices.Concat(content, blocks))).JSON()
}

// A Block is one piece of content, decoded. runtime.Block has the same fields, and documents them.
type Block struct {
	Type, Text    string
	Data          []byte
	MIMEType, URI string
}

// ReadBlock decodes a block of MCP content. A block that it cannot decode becomes text that holds its JSON.
func ReadBlock(content json.RawMessage) Block {
	type fields struct {
		Type, Text, MIMEType, URI string
		Data, Blob                []byte
	}
	var sent struct {
		fields
		Resource *fields
	}
	if json.Unmarshal(content, &sent) != nil || !slices.Contains([]string{"text", "image", "audio", "resource", "resource_link"}, sent.Type) {
		return Block{Type: "text", Text: string(content)}
	}
	if inner := sent.Resource; inner != nil {
		return Block{sent.Type, inner.Text, inner.Blob, inner.MIMEType, inner.URI}
	}
	return Block{sent.Type, sent.Text, sent.Data, sent.MIMEType, sent.URI}
}
