version: "2"

run:
  build-tags: [interop, install, limits, wine]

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
    rules:
      # MCP has deprecated these two, and real clients and servers still use them.
      - { linters: [staticcheck], text: "SA1019: .* the (roots|sampling) feature is deprecated" }
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      # Imports point one way: the front ends, then the core, then the rest.
      rules:
        below-runtime:
          files: ["!**/runtime/**", "!**/postgres/**", "!**/tests/**", "!**/examples/**"]
          deny:
            - { pkg: github.com/mcprt/mcprt/runtime, desc: only other programs and tests use the public face }
        below-core:
          files: ["!**/cmd/**", "!**/runtime/**", "!**/tests/**", "!**/internal/daemon/**", "!**/internal/gateway/**", "!**/internal/pipe/**", "!**/internal/manage/**"]
          deny:
            - { pkg: github.com/mcprt/mcprt/internal/core, desc: only the front ends sit above the core }
        through-core:
          files: ["**/cmd/**", "**/runtime/**", "**/internal/daemon/**", "**/internal/gateway/**", "**/internal/pipe/**"]
          deny:
            - { pkg: github.com/mcprt/mcprt/hostfuncs, desc: calls go through the core }
            - { pkg: github.com/mcprt/mcprt/internal/guests$, desc: calls go through the core }
            - { pkg: github.com/mcprt/mcprt/internal/sandbox, desc: calls go through the core }
            - { pkg: github.com/mcprt/mcprt/internal/upstream$, desc: calls go through the core }
        driver:
          files: ["!**/internal/stores/database/**", "!**/postgres/**", "!**/pgtest/**", "!**/tests/**", "!**/examples/**", "!$test"]
          deny:
            - { pkg: github.com/jackc, desc: only package database speaks SQL }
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
            - { pkg: github.com/mcprt/mcprt/internal/upstream$, desc: config and upstream build on auth }
        policies:
          files: ["**/policies/**", "**/internal/rules/**"]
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
