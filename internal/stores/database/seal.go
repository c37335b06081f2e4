package database

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/mcprt/mcprt/internal/fault"
)

// A sealed value is the version of its format in one byte, the key's id, a random salt, and then
// the value in AES-256-GCM. Each value has its own AES key, derived from the salt, so there is no
// limit to how many values a key may seal. The table's name and the row's id are authenticated too.
const (
	sealVersion = 1
	keySize     = 32
	prefixSize  = 1 + 8
	headerSize  = prefixSize + 24
)

// The tables that have a column of sealed values.
const (
	recordsTable = "mcprt_records"
	chunksTable  = "mcprt_chunks"
	auditTable   = "mcprt_audit"
)

// A keyID names a key, and gives nothing of it away.
type keyID int64

func (id keyID) String() string { return fmt.Sprintf("%016x", uint64(id)) }

type key struct {
	id     keyID
	secret [keySize]byte
}

// A keyRing's first key seals, and all of its keys open.
type keyRing []*key

const makeKey = "make a key with: openssl rand -base64 32"

func parseKeys(texts []string) (ring keyRing, _ error) {
	if len(texts) == 0 {
		return nil, fault.New(fault.Config, "the database needs an encryption key").WithFix(fault.Fix{
			Advice: makeKey + `, keep it in MCPRT_KEY, and set encryption_keys = ["${MCPRT_KEY}"] under [gateway]`,
		})
	}
	for i, text := range texts {
		secret, err := base64.StdEncoding.DecodeString(strings.TrimSpace(text))
		if err != nil || len(secret) != keySize {
			return nil, fault.New(fault.Config, "encryption key %d is not %d bytes in base64", i+1, keySize).WithHint(makeKey)
		}
		k := &key{secret: [keySize]byte(secret)}
		k.id = keyID(binary.BigEndian.Uint64(k.derive("id")))
		ring = append(ring, k)
	}
	return ring, nil
}

func (k *key) derive(purpose string) []byte {
	derived, _ := hkdf.Expand(sha256.New, k.secret[:], "mcprt "+purpose, keySize) // the size is right
	return derived
}

func (k *key) cipher(header []byte) cipher.AEAD {
	block, _ := aes.NewCipher(k.derive(string(header))) // the size is right
	aead, _ := cipher.NewGCM(block)
	return aead
}

// prefix starts each value that the key seals.
func (k *key) prefix() []byte {
	return binary.BigEndian.AppendUint64([]byte{sealVersion}, uint64(k.id))
}

func (r keyRing) index(id keyID) int {
	return slices.IndexFunc(r, func(k *key) bool { return k.id == id })
}

// nonce is constant, since no AES key seals two values.
var nonce [12]byte

func (r keyRing) seal(table string, id, value []byte) []byte {
	header := make([]byte, headerSize)
	copy(header, r[0].prefix())
	_, _ = rand.Read(header[prefixSize:]) // it never fails
	return r[0].cipher(header).Seal(header, nonce[:], value, append([]byte(table), id...))
}

// open never returns nil without an error.
func (r keyRing) open(table string, id, sealed []byte) ([]byte, error) {
	for _, k := range r {
		if len(sealed) < headerSize || !bytes.HasPrefix(sealed, k.prefix()) {
			continue
		}
		if value, err := k.cipher(sealed[:headerSize]).Open([]byte{}, nonce[:], sealed[headerSize:], append([]byte(table), id...)); err == nil {
			return value, nil
		}
	}
	if len(sealed) >= headerSize && sealed[0] == sealVersion {
		if named := keyID(binary.BigEndian.Uint64(sealed[1:])); r.index(named) < 0 {
			return nil, missingKey(named)
		}
	}
	return nil, fault.New(fault.Config, "a row of the database is damaged or was made for another owner, and was left as it is").
		WithHint(`restore or delete the row of %s whose id is '\x%x'`, table, id)
}

func missingKey(id keyID) error {
	return fault.New(fault.Config, "the database is encrypted with a key that is not among the encryption keys (its id is %s)", id).
		WithHint("add the key that the database was written with; nothing has been changed")
}
