package config

import "cmp"

// A Storage is the part of [gateway] that says where data is kept. Its placeholders are still in it.
type Storage struct {
	// Database is the address of a PostgreSQL database, or "" for the home.
	Database string
	// EncryptionKeys all decrypt, and the first encrypts.
	EncryptionKeys []string
}

func (s *Storage) decode(t *table) {
	s.Database = cmp.Or(t.string("database"), s.Database)
	if keys := t.strings("encryption_keys"); keys != nil {
		s.EncryptionKeys = keys
	}
}
