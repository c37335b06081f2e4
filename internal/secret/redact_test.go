package secret

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/mcprt/mcprt/internal/secret/credential"
)

func TestIsCredentialName(t *testing.T) {
	for name, want := range map[string]bool{
		"Authorization": true, "X-Api-Key": true, "GITHUB_TOKEN": true, "PGPASSWORD": true, "apiKey": true, "Cookie": true,
		"X-Team": false, "TOKEN_FILE": false, "MAX_TOKENS": false, "PATH": false, "MONKEY": false, "AUTHOR": false, "": false,
	} {
		if got := credential.IsName(name); got != want {
			t.Errorf("IsCredentialName(%q) = %v", name, got)
		}
	}
}

func TestRedactorJSON(t *testing.T) {
	r := NewRedactor([]string{"n0t/a+real=token", "12345678", "1234f678"}, "short")
	for in, want := range map[string]string{
		`{"a":"Bearer n0t/a+real=token.","n":1.10}`:      `{"a":"Bearer [REDACTED].","n":1.10}`,
		`["\u006e0t\/a+real=token"]`:                     `["[REDACTED]"]`,
		`"{\"t\":\"n0t\\/a+real=token\"}"`:               `"{\"t\":\"[REDACTED]\"}"`,
		`"` + url.QueryEscape("n0t/a+real=token") + `"`:  `"[REDACTED]"`,
		`{"pin":12345678}`:                               `{"pin":12345678}`,
		`"\n0t/a+real=token"`:                            `"[REDACTED]"`,
		`"C:\\n0t\u002fa+real=token"`:                    `"C:\\[REDACTED]"`,
		`"{\"t\":\"a\\n0t/a+real=token b\"}"`:            `"{\"t\":\"a[REDACTED] b\"}"`,
		`"[\"a\\u1234f678 b\"]"`:                         `"[\"a[REDACTED] b\"]"`,
		`{"n0t/a+real=token":"12345678"}`:                `{"[REDACTED]":"[REDACTED]"}`,
		`"{\"pin\": 12345678}"`:                          `"{\"pin\": 12345678}"`,
		`{"next_page_token": "short \u00e9 abcdefghij"}`: `{"next_page_token": "short \u00e9 abcdefghij"}`,
	} {
		if got := string(r.Result([]byte(in))); got != want {
			t.Errorf("Result(%s) = %s, want %s", in, got, want)
		}
	}
}

func TestRedactorLeavesNamesKeysAndNumbers(t *testing.T) {
	r := NewRedactor([]string{"acme_prod", "text", "4242"})
	for in, want := range map[string]string{
		`{"acme_prod":"in acme_prod","n":4242,"s":"4242"}`:             `{"acme_prod":"in [REDACTED]","n":4242,"s":"[REDACTED]"}`,
		`{"type":"text","text":"a text, a context, 14242 and 1.4242"}`: `{"type":"text","text":"a [REDACTED], a context, 14242 and 1.4242"}`,
		`"[4242]"`: `"[4242]"`,
		`"[x] acme_prod:\n{\"acme_prod\":4242}\n{\"text\":\"text\"} 4242"`: `"[x] [REDACTED]:\n{\"acme_prod\":4242}\n{\"text\":\"[REDACTED]\"} [REDACTED]"`,
	} {
		if got := string(r.Result([]byte(in))); got != want {
			t.Errorf("Result(%s) = %s, want %s", in, got, want)
		}
	}
	const tool = `{"name":"acme_prod","description":"%s","inputSchema":{"properties":{"text":{"enum":["a","acme_prod"]}},"required":["text"]}}`
	if got := r.Definition(fmt.Appendf(nil, tool, "acme_prod")); string(got) != fmt.Sprintf(tool, redacted) {
		t.Errorf("the definition became %s", got)
	}
}

func TestRedactorLeavesWhatACallerSendsBack(t *testing.T) {
	const tool = `{"name":"query_X","inputSchema":{"properties":{"X":{"default":"X","title":"Y"},"a":{"default":{"db":["X"]},"enum":[{"title":"X"},"X"]},` +
		`"default":{"description":"Y"},"dsn":{"default":"pg://app:Y@db"}},"dependentRequired":{"a":["X"]}},"description":"Y"}`
	for _, secret := range []string{"neo4j_db", "my_company_database", "lightstream"} {
		sent, want := strings.NewReplacer("X", secret, "Y", secret).Replace(tool), strings.NewReplacer("X", secret, "Y", redacted).Replace(tool)
		if got := NewRedactor([]string{secret}).Definition([]byte(sent)); string(got) != want {
			t.Errorf("the definition became %s", got)
		}
	}
}

func TestRedactorKeepsNumbersOnlyInValidJSON(t *testing.T) {
	r := NewRedactor([]string{"4242", "12345678901234567890"})
	for in, want := range map[string]string{
		`{"a":4242,"b":12345678901234567890}`: `{"a":4242,"b":12345678901234567890}`,
		`"got {\"a\":4242}"`:                  `"got {\"a\":4242}"`,
		`"{\"a\":4242,"`:                      `"{\"a\":[REDACTED],"`,
		`"{a: 4242}"`:                         `"{a: [REDACTED]}"`,
		`"got [4242]"`:                        `"got [[REDACTED]]"`,
		`"4242"`:                              `"[REDACTED]"`,
	} {
		if got := string(r.Result([]byte(in))); got != want {
			t.Errorf("Result(%s) = %s, want %s", in, got, want)
		}
	}
}

func TestRedactorRemovesPlainSecretsFromErrorsAsWholeWords(t *testing.T) {
	r := NewRedactor(nil, "postgres", "pw", "12", "a&b").Fork()
	for in, want := range map[string]string{
		"postgres_query: app:postgres@db":   "postgres_query: app:*@db",
		"pw is not in pwd, upward or pw_2.": "* is not in pwd, upward or pw_2.",
		"12 of 120 at 10.0.12.1, pin 12.":   "* of 120 at 10.0.12.1, pin *.",
		`app%3Apw%40db a\npw a%26b cHc=`:    `app%3A*%40db a\n* * *`,
		"\x1b[31mpw\x1b[0m 密码pw错误":          "\x1b[31m*\x1b[0m 密码*错误",
		`{"pin":12,"p":"a\u0026b"}`:         `{"pin":*,"p":"*"}`,
	} {
		if got := strings.ReplaceAll(r.Text(in), redacted, "*"); got != want {
			t.Errorf("Text(%s) = %s, want %s", in, got, want)
		}
		if data, _ := json.Marshal(in); string(r.Result(data)) != string(data) {
			t.Errorf("the result %s became %s", data, r.Result(data))
		}
	}
}

func TestRedactorFindsBase64AtEveryAlignment(t *testing.T) {
	const secret = "n0t/a+real=token"
	for _, prefix := range []string{"", "u", "u:", "us:"} {
		encoded := base64.StdEncoding.EncodeToString([]byte(prefix + secret + "!"))
		got := NewRedactor([]string{secret}).Text(encoded)
		if rest := strings.Replace(got, redacted, "", 1); len(rest) > 8 {
			t.Errorf("prefix %q: %s became %s", prefix, encoded, got)
		}
	}
}

func TestRedactorSeesThroughEscapesOfEscapes(t *testing.T) {
	r := NewRedactor([]string{"n0t/a>real🔑token"})
	for _, spelling := range []string{
		`n0t\/a\u003ereal\ud83d\udd11token`,
		`n0t\\\/a\\u003ereal\\ud83d\\udd11token`,
		`n0t%2Fa%5Cu003ereal%F0%9F%94%91token`,
		`n0t\u00252Fa%253Ereal🔑token`,
	} {
		if got := r.Text("100% a\\ " + spelling + `\"`); got != "100% a\\ "+redacted+`\"` {
			t.Errorf("%s became %s", spelling, got)
		}
	}
}

func TestRedactorKeepsTheTokensInUse(t *testing.T) {
	r := NewRedactor([]string{"fixed-secret"})
	for i := range 100 {
		r.Add("lasting-refresh-token")
		r.Add(fmt.Sprintf("access-token-%03d", i))
	}
	if got := r.Text("fixed-secret lasting-refresh-token access-token-099 access-token-098 access-token-000"); got != strings.Repeat(redacted+" ", 4)+"access-token-000" {
		t.Errorf("got %s", got)
	}
}

// FuzzRedactor puts a secret among other text, in JSON that is the text of other
// JSON. At each depth the result must still be JSON, and must not hold the secret.
func FuzzRedactor(f *testing.F) {
	secrets := []string{"n0t/a&real=token", "1234f678", "u0041<bcdefgh", `pass"word\`}
	for i := range secrets {
		for _, before := range []string{"", `\`, `\\`, `\u`, "%", `["`} {
			f.Add(before, `"]`, uint8(i), uint8(i))
		}
	}
	f.Add("\n0t/a&real=token \u1234f678", "", uint8(0), uint8(2))
	r := NewRedactor(secrets)
	f.Fuzz(func(t *testing.T, before, after string, which, depth uint8) {
		if clean := r.JSON([]byte(before)); json.Valid([]byte(before)) && !json.Valid(clean) {
			t.Fatalf("%s became %s", before, clean)
		}
		secret, levels := secrets[int(which)%len(secrets)], 1+int(depth)%3
		text := before + secret + after
		for range levels {
			data, _ := json.Marshal([]string{text})
			text = string(data)
		}
		clean := string(r.JSON([]byte(text)))
		for range levels {
			var inner []string
			if json.Unmarshal([]byte(clean), &inner) != nil || len(inner) != 1 || strings.Contains(inner[0], secret) {
				t.Fatalf("%s became, at some depth, %s", text, clean)
			}
			if clean = inner[0]; clean == redacted {
				break
			}
		}
	})
}

func TestASecretAfterAFaultInJSONIsScrubbed(t *testing.T) {
	const secret = "n0t/a&real=token"
	r := NewRedactor([]string{secret})
	for _, before := range []string{`{"a":1,,"b":"`, `{"cut":"`, strings.Repeat("[", 10_001) + `"`} {
		if clean := string(r.JSON([]byte(before + secret))); clean != before+redacted {
			t.Errorf("got %.80q", clean)
		}
	}
}
