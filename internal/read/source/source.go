// Package source turns a HOST argument into a host.
package source

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/host/capture"
	"github.com/reachwire/reachwire/internal/errs"
	"github.com/reachwire/reachwire/internal/packed"
	"github.com/reachwire/reachwire/internal/read/live"
	"github.com/reachwire/reachwire/internal/read/paste"
	"github.com/reachwire/reachwire/internal/words"
)

// The arguments that are not paths. A file of such a name is ./local.
const (
	Local = "local"
	Stdin = "-"
)

// A Loaded is a host, and what was amiss in its source.
type Loaded struct {
	Host *host.Host
	// Label is what to call it: its host name, or else Origin.
	Label string
	// Origin is the argument, or "standard input".
	Origin    string
	Conflicts []host.Conflict
	Ignored   []capture.Ignored
	// Warnings says what could not be read from this machine.
	Warnings []string
}

// Load reads this machine, standard input, or a path: a snapshot, tools' output
// or a capture, told apart by content. Its errors name the argument.
func Load(arg string, stdin io.Reader) (Loaded, error) {
	var (
		result capture.Result
		err    error
	)
	switch arg {
	case Local:
		return LoadLocal(live.Options{Environ: os.Environ()})
	case Stdin:
		arg = "standard input"
		result, err = capture.ReadFrom(stdin)
	default:
		result, err = capture.Open(arg)
	}
	if err != nil {
		return Loaded{}, explain(arg, err)
	}
	return Loaded{Host: result.Host, Label: label(result.Host, arg), Origin: arg, Conflicts: result.Conflicts, Ignored: result.Ignored}, nil
}

// LoadLocal reads this machine.
func LoadLocal(options live.Options) (Loaded, error) {
	result, err := live.Read(options)
	if err != nil {
		return Loaded{}, fmt.Errorf("%s: %w", Local, err)
	}
	return Loaded{Host: result.Host, Label: label(result.Host, Local), Origin: Local, Warnings: result.Warnings}, nil
}

var hostCodec = packed.For[host.Host]()

// label returns what to call a host that has just been read. It also takes the line breaks out of the host's names.
func label(h *host.Host, origin string) string {
	hostCodec.EditStrings(h, words.OneLine)
	return cmp.Or(h.Name.Or(""), words.OneLine(origin))
}

func explain(arg string, err error) error {
	if pathErr, ok := errs.As[*fs.PathError](err); ok && pathErr.Path == arg {
		err = pathErr.Err
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s: %w\nA HOST is local, - or a path. For another machine, run: ssh NAME reachwire snapshot > NAME.json", arg, err)
	case errors.Is(err, paste.ErrNotUnderstood), errors.Is(err, capture.ErrNoFacts):
		return fmt.Errorf("%s: %w\nGive a snapshot (reachwire snapshot), a sosreport, or the output of: ibv_devinfo -v; ip addr; ip route", arg, err)
	}
	return fmt.Errorf("%s: %w", arg, err)
}
