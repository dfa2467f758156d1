package redact

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/reachwire/reachwire/internal/atomicfile"
)

// MaxKeyBytes bounds a key file.
const MaxKeyBytes = 64 << 10

// KeyFile returns where the user's own key is kept.
func KeyFile() (string, error) {
	folder, err := os.UserConfigDir()
	if err != nil {
		return "", err
	}
	return filepath.Join(folder, "reachwire", "redact-key"), nil
}

// UserKey returns the user's own key. The first call makes a random one, and says so in created.
func UserKey() (key string, created bool, err error) {
	path, err := KeyFile()
	if err != nil {
		return "", false, err
	}
	if key, err = ReadKey(path); !errors.Is(err, fs.ErrNotExist) {
		return key, false, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", false, err
	}
	// Hosts that share a home folder may all get here at once. They take the key of the first.
	err = atomicfile.Create(path, []byte(rand.Text()+"\n"))
	if created = err == nil; !created && !errors.Is(err, fs.ErrExist) {
		return "", false, err
	}
	key, err = ReadKey(path)
	return key, created, err
}

// ReadKey returns the key in a file, without the space around it.
func ReadKey(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, MaxKeyBytes+1))
	key := strings.TrimSpace(string(content))
	switch {
	case err != nil:
		return "", err
	case len(content) > MaxKeyBytes:
		return "", fmt.Errorf("%s is larger than the limit of %d KiB", path, MaxKeyBytes>>10)
	case key == "":
		return "", fmt.Errorf("%s is empty", path)
	}
	return key, nil
}
