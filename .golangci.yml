version: "2"

run:
  build-tags: [interop, install, limits]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - gocritic
    - misspell
    - modernize
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  exclusions:
    presets: [std-error-handling]
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      # Imports point one way: cmd, then runtime, then the rest.
      rules:
        below-runtime:
          files: ["!**/cmd/**", "!**/runtime/**", "!**/tests/**", "!**/examples/**", "!**/internal/daemon/**", "!**/internal/gateway/**"]
          deny:
            - { pkg: github.com/mcprt/mcprt/runtime, desc: only programs and tests sit above the runtime }
        through-runtime:
          files: ["**/cmd/**"]
          deny:
            - { pkg: github.com/mcprt/mcprt/hostfuncs, desc: calls go through the runtime }
            - { pkg: github.com/mcprt/mcprt/internal/guests$, desc: calls go through the runtime }
            - { pkg: github.com/mcprt/mcprt/internal/sandbox, desc: calls go through the runtime }
            - { pkg: github.com/mcprt/mcprt/internal/upstream$, desc: calls go through the runtime }
        gateway:
          files: ["**/internal/gateway/**"]
          deny:
            - { pkg: github.com/mcprt/mcprt/hostfuncs, desc: calls go through the runtime }
            - { pkg: github.com/mcprt/mcprt/internal/guests$, desc: calls go through the runtime }
            - { pkg: github.com/mcprt/mcprt/internal/sandbox, desc: calls go through the runtime }
        sandbox:
          files: ["**/internal/sandbox/**"]
          deny:
            - { pkg: github.com/modelcontextprotocol, desc: the sandbox knows no MCP }
            - { pkg: github.com/mcprt/mcprt/hostfuncs, desc: the sandbox knows no MCP }
            - { pkg: github.com/mcprt/mcprt/internal/upstream, desc: the sandbox knows no MCP }
            - { pkg: github.com/mcprt/mcprt/internal/config, desc: the sandbox knows no credentials }
            - { pkg: github.com/mcprt/mcprt/auth, desc: the sandbox knows no credentials }
        upstream:
          files: ["**/internal/upstream/**", "**/hostfuncs/**"]
          deny:
            - { pkg: github.com/tetratelabs, desc: this side knows no WebAssembly }
            - { pkg: github.com/extism, desc: this side knows no WebAssembly }
            - { pkg: github.com/mcprt/mcprt/internal/sandbox, desc: this side knows no WebAssembly }
        auth:
          files: ["**/auth/**", "**/internal/oauth/**"]
          deny:
            - { pkg: github.com/mcprt/mcprt/internal/config, desc: config and upstream build on auth }
            - { pkg: github.com/mcprt/mcprt/internal/upstream, desc: config and upstream build on auth }
        policies:
          files: ["**/policies/**"]
          deny:
            - { pkg: os, desc: policies do no I/O }
            - { pkg: io, desc: policies do no I/O }
            - { pkg: net/http, desc: policies do no I/O }
        guests:
          files: ["**/guest-sdk/**", "**/integrations/*/**", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/mcprt/mcprt/guest-sdk
            - github.com/mcprt/mcprt/integrations/
        small-guests:
          files: ["**/guest-sdk/**", "**/integrations/*/**", "!**/typed/**", "!**/guesttest/**", "!$test"]
          deny:
            - { pkg: encoding/json, desc: it makes every guest larger and slower to load }
            - { pkg: fmt, desc: it makes every guest larger and slower to load }
