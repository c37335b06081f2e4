package importer

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/mcprt/mcprt/internal/config"
	"github.com/mcprt/mcprt/internal/config/launch"
	"github.com/mcprt/mcprt/internal/rules"
)

// accounts lists the variables by which a kind of server chooses its account or its
// target. Without these variables the server does not fail, but silently uses a default. Such a
// server has one of the words in its name or its command. The patterns match the variables and their relatives.
var accounts = []struct{ words, patterns, variables string }{
	{"aws awslabs amazon eks s3 dynamodb bedrock cloudwatch", "AWS_*", `AWS_PROFILE AWS_DEFAULT_PROFILE AWS_REGION AWS_DEFAULT_REGION AWS_CONFIG_FILE
		AWS_SHARED_CREDENTIALS_FILE AWS_ENDPOINT_URL AWS_CA_BUNDLE AWS_ROLE_ARN AWS_WEB_IDENTITY_TOKEN_FILE
		AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN`},
	{"kubernetes kube kubectl k8s eks gke aks helm openshift", "KUBECONFIG", "KUBECONFIG"},
	{"gcp gcloud gke bigquery firebase", "GOOGLE_APPLICATION_CREDENTIALS GOOGLE_CLOUD_* GCLOUD_* CLOUDSDK_*", `GOOGLE_APPLICATION_CREDENTIALS
		GOOGLE_CLOUD_PROJECT GCLOUD_PROJECT CLOUDSDK_CONFIG CLOUDSDK_CORE_PROJECT CLOUDSDK_ACTIVE_CONFIG_NAME`},
	{"azure aks", "AZURE_*", "AZURE_SUBSCRIPTION_ID AZURE_TENANT_ID AZURE_CLIENT_ID AZURE_CLIENT_SECRET AZURE_CONFIG_DIR"},
	{"docker", "DOCKER_*", "DOCKER_HOST DOCKER_CONTEXT DOCKER_CONFIG DOCKER_CERT_PATH DOCKER_TLS_VERIFY"},
}

// inherit carries over the variables that the program got from its client implicitly, if
// there is a sign that the program reads them. It adds a note for the doubtful variables.
func (t *translator) inherit() {
	if !t.client.inherits && !t.client.mayInherit {
		return
	}
	d := &t.draft
	t.file.note(t.client.title() + ` may pass all your variables to a program, and mcprt passes only HOME, PATH and a few others; ` +
		`for one that a server needs, set inherit_env = ["NAME"]`)
	t.inherited = map[string]bool{}
	var doubtful []string
	// A variable that is set now is required, so that a later call fails without it and takes no default account.
	pass := func(sure, required bool, name string) {
		switch {
		case t.isGiven(name) || t.isWithheld(name):
		case sure && t.client.inherits:
			t.inherited[name] = t.inherited[name] || required
		default:
			doubtful = append(doubtful, name)
		}
	}
	for _, name := range namedVariables(d.Command, d.Args) {
		pass(true, t.getenv(name) != "", name)
	}

	// A foreign file could choose its words to get the user's keys, so it gets no variable by a pattern or a guess.
	own := !t.file.Foreign
	line := strings.ToLower(t.name + " " + strings.Join(withoutPaths(d.Command, d.Args), " "))
	words := strings.FieldsFunc(line, func(r rune) bool { return !isWordCharacter(r) || r == '_' })
	for _, account := range accounts {
		names, patterns := strings.Fields(account.variables), strings.Fields(account.patterns)
		mentioned := slices.ContainsFunc(strings.Fields(account.words), func(word string) bool { return slices.Contains(words, word) })
		for _, name := range names {
			if t.getenv(name) != "" {
				pass(mentioned && own, true, name)
			}
		}
		if !mentioned {
			continue
		}
		if slices.ContainsFunc(slices.Concat(names, t.Variables), func(name string) bool { return rules.Match(patterns, name) && t.isWithheld(name) }) {
			patterns = names
		}
		for _, pattern := range patterns {
			pass(own, false, pattern)
		}
	}
	for _, name := range t.Variables { // as GITHUB_TOKEN is to a server named github
		first, _, found := strings.Cut(name, "_")
		if found && config.IsVariableName(name) && first != "MCP" && first == strings.ToUpper(first) && slices.Contains(words, strings.ToLower(first)) {
			// A word of the command may be there by chance, and a launcher's variables may choose what code it runs.
			pass(own && !choosesCode(name) && slices.Contains(strings.Split(upperWords(t.name), "_"), first), false, name)
		}
	}
	doubtful = slices.DeleteFunc(doubtful, func(name string) bool { return rules.Match(slices.Collect(maps.Keys(t.inherited)), name) })
	if len(doubtful) > 0 {
		slices.Sort(doubtful)
		t.note(`in %s it may have inherited %s; to pass one on, set inherit_env = [%q]`, t.client.title(), strings.Join(slices.Compact(doubtful), ", "), doubtful[0])
	}
	t.noteClaudesEnv()
}

// withoutPaths returns the parts of a command line that may say what the server is. A folder
// named aws does not, but a package such as @aws/server or an image such as mcp/aws does.
func withoutPaths(command string, args []string) []string {
	parts := []string{command[strings.LastIndexAny(command, `/\`)+1:]}
	for i, arg := range args {
		if launch.IsShellLine(command, args[:i]) {
			parts = append(parts, strings.Fields(arg)...)
		} else {
			parts = append(parts, arg)
		}
	}
	hasImage := slices.ContainsFunc(parts, func(part string) bool { return !strings.ContainsAny(part, `/\`) && runsContainers(part) })
	return slices.DeleteFunc(parts, func(part string) bool {
		if !strings.ContainsAny(part, `/\`) || part[0] == '@' {
			return false
		}
		return !hasImage || strings.ContainsAny(part[:1], "/.~$") || strings.ContainsAny(part, `=\`) || strings.Contains(part, ":/")
	})
}

func runsContainers(command string) bool {
	return strings.Contains(command, "docker") || strings.Contains(command, "podman")
}

// noteClaudesEnv names the variables that Claude Code's settings give to every program.
func (t *translator) noteClaudesEnv() {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(t.rules.env)), func(name string) bool {
		first, _, found := strings.Cut(name, "_")
		isClaudes := found && slices.Contains(strings.Fields("MCP MAX CLAUDE ANTHROPIC DISABLE OTEL BASH"), first)
		return isClaudes || !config.IsVariableName(name) || t.isGiven(name)
	})
	if len(names) > 0 {
		t.note("%s's settings gave it %s; if it needs one, write the value in env", t.client.title(), strings.Join(names, ", "))
	}
}

func (t *translator) isGiven(name string) bool {
	_, given := t.draft.Env[name]
	return given
}

// isWithheld reports whether the program did not get the user's value of a variable: the entry
// removes it with a null, the client's settings replace it, or Gemini CLI takes it for a secret.
func (t *translator) isWithheld(name string) bool {
	if _, replaced := t.rules.env[name]; replaced || string(object(t.from.peek("env")).Get(name)) == "null" {
		return true
	}
	return t.client == gemini && (geminiSecret().MatchString(name) ||
		slices.ContainsFunc(t.rules.withheld, func(withheld string) bool { return strings.EqualFold(withheld, name) }))
}

// geminiSecret matches the names of the variables that Gemini CLI keeps from every program.
var geminiSecret = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)TOKEN|SECRET|PASSW|KEY|AUTH|CRED|PRIVATE|CERT|CLIENT_ID|TENANT_ID|ACCOUNT|DB_URI|DATABASE_URL|CONNECTION_STRING|WEBHOOK|` +
		`AWS_DEFAULT_REGION|GOOGLE_CLOUD_PROJECT|FIREBASE_PROJECT_ID`)
})

// shellVariable matches $NAME, %NAME% and the $${NAME} that mcprt leaves for the shell.
var shellVariable = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:\$(?:env:|\$\{)?|%)([A-Z][A-Z0-9_]+)`)
})

// namedVariables returns the variables that a command line takes from its environment: by a shell,
// or by docker's -e NAME.
func namedVariables(command string, args []string) (names []string) {
	isContainer := runsContainers(command)
	for i, arg := range args {
		if name, joined := strings.CutPrefix(arg, "--env="); isContainer && config.IsVariableName(name) && (joined || i > 0 && (args[i-1] == "-e" || args[i-1] == "--env")) {
			names = append(names, name)
		} else if launch.IsShellLine(command, args[:i]) {
			for _, match := range shellVariable().FindAllStringSubmatch(arg, -1) {
				names = append(names, match[1])
			}
		}
	}
	return slices.DeleteFunc(names, isAlwaysPassed)
}

// isAlwaysPassed reports whether every client, and mcprt, gives a program the variable.
func isAlwaysPassed(name string) bool {
	return slices.Contains(strings.Fields("HOME LOGNAME PATH PWD SHELL TERM USER APPDATA LOCALAPPDATA USERPROFILE TEMP"), name)
}
