package launch

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// split reads a line whose words have spaces between them, and + for a space within.
func split(line string) (command string, args []string) {
	words := strings.Fields(line)
	for i := range words {
		words[i] = strings.ReplaceAll(words[i], "+", " ")
	}
	return words[0], words[1:]
}

// expect checks a predicate on lines. A line that starts with ! must not meet it.
func expect(t *testing.T, predicate func(string, []string) bool, lines string) {
	t.Helper()
	for line := range strings.Lines(strings.TrimSpace(lines)) {
		line, refused := strings.CutPrefix(strings.TrimSpace(line), "! ")
		if got := predicate(split(line)); got == refused {
			t.Errorf("%s: got %t", line, got)
		}
	}
}

func TestHoldsState(t *testing.T) {
	expect(t, HoldsState, `
		npx @playwright/mcp@latest
		npx -y @playwright/mcp@0.0.41 --headless
		npx --package=@playwright/mcp -- cli
		bunx @executeautomation/playwright-mcp-server
		pnpm dlx chrome-devtools-mcp@latest
		npx playwright run-test-mcp-server
		npx -y @modelcontextprotocol/server-puppeteer
		npx -y @modelcontextprotocol/server-sequential-thinking
		npx @browsermcp/mcp
		npx safari-mcp
		mcp-chrome-bridge
		npx tmux-mcp
		uvx mcp-python-interpreter
		npx @wonderwhy-er/desktop-commander@latest
		docker run -i --rm --name my-mcp -e MCP_MODE=stdio mcr.microsoft.com/playwright/mcp:latest
		docker run -i mcp/sequentialthinking
		uvx pdb-mcp==1.2
		uvx browser-use[cli] --mcp
		uv --directory /src/mcp run /src/mcp-python-repl/main.py
		python -m mcp_server_playwright
		/usr/local/bin/mcp-server-playwright
		playwright-mcp
		node /opt/node_modules/@playwright/mcp/cli.js
		C:\nodejs\node.exe C:\npm\node_modules\@playwright\mcp\cli.js
		cmd /c npx -y @playwright/mcp@latest
		cmd.exe /C npx+chrome-devtools-mcp
		bash -lc cd+/srv+&&+exec+npx+@playwright/mcp
		! npx -y @modelcontextprotocol/server-memory
		! npx -y @modelcontextprotocol/server-filesystem /src/playwright-mcp
		! uvx mcp-server-git --repository ./chrome-devtools-mcp
		! github-mcp-server --repo microsoft/playwright
		! docker run -v /src/playwright-mcp:/data -e BROWSER=mcp-browser mcp/filesystem
		! node /home/ada/playwright-tests/tools/server.js
		! npx replicate-mcp`)
}

func TestHasRelativePath(t *testing.T) {
	expect(t, HasRelativePath, `
		./server
		bin\server.exe
		npx server-filesystem .
		server --db=../new.db
		server --db new.sqlite
		server sqlite:///./notes.db
		docker run -v .:/data image
		sh -c exec+./server
		uv --directory=. run x
		server --dir /srv --config ./c.json
		! npx -y @scope/server.js
		! uv --directory /srv run weather.py
		! docker run image server.py
		! server https://a.example/openapi.json ~/a.db C:\a.db ${HOME}/a.db
		! python -m notes`)
}

func TestRunsRelativeCode(t *testing.T) {
	expect(t, RunsRelativeCode, `
		./server
		python -u server.py
		node .
		npx -y tsx src/index.ts
		uvx --python 3.12 --from . x
		uv --directory . run x
		uv run x
		cmd /c npm start
		sh -c ./server
		! npx -y server-filesystem .
		! uvx mcp-server-git --repository ./sub
		! mcp-server-files --dir .
		! uv run --with mcp mcp run /srv/server.py
		! docker run -v .:/data image server.py
		! node /srv/index.js ./notes.db`)
}

func TestFindsIn(t *testing.T) {
	root := t.TempDir()
	for file := range strings.FieldsSeq("pyproject.toml node_modules/.bin/tool node_modules/@a/b/cli.js sub/notes.py sub/pkg/main.py sub/dist/index.js sub/python") {
		file = filepath.Join(root, file)
		if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(file, nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	expect(t, func(command string, args []string) bool { return FindsIn(filepath.Join(root, "sub"), command, args) }, `
		python notes.py
		python -m notes
		python -mpkg.main
		python -m pkg.main
		node dist/index
		fastmcp run notes.py:app
		server --root=dist
		uv run anything
		npx tool
		npx -y @a/b
		sh -c python+notes.py
		! python -m installed
		! uvx anything
		! uv --directory /srv run notes.py
		! npx -y @a/c`)
}
