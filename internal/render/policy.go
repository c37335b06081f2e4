package render

import (
	"fmt"
	"unicode/utf8"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/policies"
)

// minTextChars is enough for a response that says only why the full result is missing.
const minTextChars = 128

// A PolicyError is the cause of an error from [Check].
type PolicyError struct {
	// Keys are the keys of [results] that cannot be honoured together.
	Keys    []string
	problem string
}

func (e *PolicyError) Error() string { return e.problem }

func badPolicy(problem string, keys ...string) *fault.Error {
	return fault.New(fault.Config, "%w", &PolicyError{keys, problem})
}

// Check returns an error of kind Config if policy cannot be honoured.
func Check(policy policies.Results) error {
	for _, limit := range Limits(&policy) {
		if *limit.Value < 0 {
			return badPolicy(fmt.Sprintf("%s is negative: %d", limit.Key, *limit.Value), limit.Key).
				WithHint("give a positive number, or leave it out for the default")
		}
	}
	policy = policy.WithDefaults()
	switch {
	case policy.MaxTextChars < minTextChars:
		return badPolicy(fmt.Sprintf("max_text_chars is %d, too few for a response", policy.MaxTextChars), "max_text_chars").
			WithHint("set it to at least %d", minTextChars)
	case policy.OmitStructured && policy.StructuredOnly:
		return badPolicy("structured_only = true contradicts include_structured_content = false", "structured_only", "include_structured_content").
			WithHint("remove one of them")
	case policy.Directory != "":
		return checkDirectory(policy)
	}
	return nil
}

func checkDirectory(policy policies.Results) error {
	if !utf8.ValidString(policy.Directory) {
		return badPolicy(fmt.Sprintf("directory %q is not UTF-8, so no response can name it", policy.Directory), "directory").
			WithHint("use another directory")
	}
	longest := response{
		blocks:    []block{{text: reference(newID().path(policy.Directory))}},
		truncated: true,
		omitted:   99_999_999, // more blocks than 32 MiB can hold
	}
	if need := longest.size(); need > policy.MaxTextChars {
		problem := fmt.Sprintf("a reference to a file in directory %q needs %d characters, and max_text_chars is %d", policy.Directory, need, policy.MaxTextChars)
		return badPolicy(problem, "directory", "max_text_chars").WithHint("use a shorter directory, or raise max_text_chars")
	}
	return nil
}

// A Limit is a numeric field of a policy, with its key in [results].
type Limit struct {
	Key   string
	Value *int
}

// Limits returns the numeric fields of p.
func Limits(p *policies.Results) []Limit {
	return []Limit{
		{"max_content_blocks", &p.MaxContentBlocks}, {"max_text_chars", &p.MaxTextChars},
		{"max_depth", &p.MaxDepth}, {"max_nodes", &p.MaxNodes},
		{"max_processed_chars", &p.MaxProcessedChars}, {"max_saved_chars", &p.MaxSavedChars},
	}
}

// usable repairs a policy that was never checked, so that it can still give a response.
func usable(policy policies.Results) policies.Results {
	for _, limit := range Limits(&policy) {
		*limit.Value = max(*limit.Value, 0)
	}
	policy = policy.WithDefaults()
	policy.MaxTextChars = max(policy.MaxTextChars, minTextChars)
	return policy
}
