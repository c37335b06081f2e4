package config

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/mcprt/mcprt/internal/fault"
	"github.com/mcprt/mcprt/internal/files"
)

// A Storage is the part of [gateway] that says where data is kept. Its placeholders are still in it.
type Storage struct {
	// Database is the address of a PostgreSQL database, or "" for the home.
	Database string
	// EncryptionKeys all decrypt, and the first encrypts.
	EncryptionKeys []string
	// AuditRetention is how long the database keeps the audit log's entries, or 0 for the default.
	AuditRetention time.Duration
}

func (s *Storage) decode(t *table) {
	s.Database = cmp.Or(t.string("database"), s.Database)
	if keys := t.strings("encryption_keys"); keys != nil {
		s.EncryptionKeys = keys
	}
	const mostDays = 100 * 365
	if days := t.count("audit_days"); days > 0 && t.require(days <= mostDays, "audit_days", "over a hundred years", "a smaller number") {
		s.AuditRetention = time.Duration(days) * 24 * time.Hour
	}
}

func namesDatabase(root *table) bool {
	gateway, _ := root.values["gateway"].(map[string]any)
	address, _ := gateway["database"].(string)
	return address != ""
}

// LoadStorage is [LoadGateway] for the storage alone. Every command calls it, so it parses no
// file unless one of them may name a database.
func LoadStorage(home, extra string) (s Storage, _ error) {
	paths := GatewayFiles(home, extra)
	if !slices.ContainsFunc(paths, mayNameDatabase) {
		return s, nil
	}
	for _, path := range paths {
		doc, err := readDocument(files.Read, path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return Storage{}, err
		}
		root := doc.table()
		s.decode(root.table("gateway"))
		if err := root.err(); err != nil {
			return Storage{}, err
		}
	}
	return s, nil
}

// mayNameDatabase allows for a key with an escape, and for UTF-16. Whoever loads the config reports a file that cannot be read.
func mayNameDatabase(path string) bool {
	data, _ := files.Read(path, maxFileSize)
	return bytes.Contains(data, []byte("database")) || bytes.ContainsAny(data, "\\\x00")
}

// Resolve returns the settings with their placeholders expanded. Its errors quote no value.
func (s Storage) Resolve(lookupEnv func(string) (string, bool)) (_ Storage, err error) {
	expand := func(key, text, advice string) string {
		return strings.TrimSpace(placeholder.ReplaceAllStringFunc(text, func(written string) string {
			if written == "$${" {
				return "${"
			}
			parts := placeholder.FindStringSubmatch(written)
			value, _ := lookupEnv(parts[1])
			value = cmp.Or(value, strings.TrimPrefix(parts[2], ":-"))
			if value == "" && err == nil {
				err = fault.New(fault.Config, "gateway.%s: the variable %s is not set", key, parts[1]).WithHint("set %s%s", parts[1], advice)
			}
			return value
		}))
	}
	s.Database, s.EncryptionKeys = expand("database", s.Database, " to the database's address"), slices.Clone(s.EncryptionKeys)
	for i, key := range s.EncryptionKeys {
		s.EncryptionKeys[i] = expand("encryption_keys", key, " to the database's key; for a new database, make a key with: openssl rand -base64 32")
	}
	return s, err
}

// Variables returns, in order, the NAME=VALUE pairs of environ that the settings or PostgreSQL's driver read.
func (s Storage) Variables(environ []string) (read []string) {
	if s.Database == "" {
		return nil
	}
	names := s.placeholders()
	for _, pair := range environ {
		if name, _, _ := strings.Cut(pair, "="); slices.Contains(names, name) || strings.HasPrefix(name, "PG") {
			read = append(read, pair)
		}
	}
	slices.Sort(read)
	return slices.Compact(read)
}

func (s Storage) placeholders() []string {
	return placeholdersIn(s.Database + " " + strings.Join(s.EncryptionKeys, " "))
}

// placeholdersIn returns the names of the variables that text reads.
func placeholdersIn(text string) (names []string) {
	for _, match := range placeholder.FindAllStringSubmatch(text, -1) {
		names = append(names, match[1])
	}
	return names
}
