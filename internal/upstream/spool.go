package upstream

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"io"
	"os"
)

// A spool reads a response ahead into a file while there is no memory for it. A server that
// answers one request at a time would otherwise be stuck on this response. It could then never
// answer the call that has to finish before memory is freed.
type spool struct {
	source io.ReadCloser
	file   *os.File
	named  bool  // the file has yet to be removed, since Windows removes only a closed file
	offset int64 // of the next Read
	// The response has not been scrubbed, so the file is encrypted with a key that is kept nowhere.
	encrypt, decrypt cipher.Stream

	grown chan struct{}
	ended chan struct{} // closed when nothing more goes into the file
	// unwritten is what a full disk did not take. It comes between the file and the source.
	unwritten bytes.Reader
}

// newSpool reads up to limit bytes ahead. It returns source itself if no file can be made.
func newSpool(source io.ReadCloser, limit int64) io.ReadCloser {
	file, err := os.CreateTemp("", "mcprt-result-")
	if err != nil {
		return source
	}
	s := &spool{source: source, file: file, grown: make(chan struct{}, 1), ended: make(chan struct{})}
	key, iv := make([]byte, aes.BlockSize), make([]byte, aes.BlockSize)
	rand.Read(key)
	block, _ := aes.NewCipher(key) // the key's size is valid
	s.encrypt, s.decrypt = cipher.NewCTR(block, iv), cipher.NewCTR(block, iv)
	s.named = os.Remove(file.Name()) != nil
	go func() {
		defer close(s.ended)
		_, _ = io.CopyN(s, source, limit) // Read gets the same error from the source
	}()
	return s
}

// Write appends to the file.
func (s *spool) Write(p []byte) (int, error) {
	sealed := make([]byte, len(p))
	s.encrypt.XORKeyStream(sealed, p)
	n, err := s.file.Write(sealed)
	s.unwritten.Reset(p[n:])
	select {
	case s.grown <- struct{}{}:
	default:
	}
	return n, err
}

func (s *spool) Read(p []byte) (int, error) {
	for len(p) > 0 {
		ended := isClosed(s.ended)
		n, err := s.file.ReadAt(p, s.offset)
		s.offset += int64(n)
		switch {
		case n > 0:
			s.decrypt.XORKeyStream(p[:n], p[:n])
			return n, nil
		case err != io.EOF:
			return 0, err
		case ended:
			return io.MultiReader(&s.unwritten, s.source).Read(p)
		}
		select {
		case <-s.grown:
		case <-s.ended:
		}
	}
	return 0, nil
}

func (s *spool) Close() error {
	_ = s.file.Close() // nothing in it is wanted any more
	if s.named {
		_ = os.Remove(s.file.Name())
	}
	return s.source.Close()
}
