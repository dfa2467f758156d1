// Package capture reads a [host.Host] from files: a folder or an archive with
// any of sys/, proc/, etc/, tools' output and snapshots, or one such file alone.
//
// One unreadable file costs one fact. Links resolve inside the capture only,
// and nothing is written to disk.
package capture

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/opener"
	"github.com/reachwire/reachwire/internal/read/tree"
)

// The limits on a capture.
const (
	// maxFileBytes bounds one text or snapshot file.
	maxFileBytes = host.MaxSnapshotBytes
	// maxTextFiles bounds the number of text and snapshot files, and of the folders that hold them.
	maxTextFiles = 10_000
	// maxKeptBytes bounds all that is held in memory.
	maxKeptBytes = 256 << 20
	// maxEntries bounds the entries of an archive.
	maxEntries = 2_000_000
	// maxPathBytes bounds the name of an archive's entry.
	maxPathBytes = 4096
	// maxArchiveDepth bounds archives inside each other.
	maxArchiveDepth = 4
	// maxUnpackedBytes bounds what a capture unpacks to, most of which is skipped.
	maxUnpackedBytes = 16 << 30
)

// ErrNoFacts reports input in which nothing describes a host.
var ErrNoFacts = errors.New("nothing in it describes a host")

// A Result is what a capture says about one host.
type Result struct {
	Host *host.Host
	// Conflicts holds the facts on which its parts disagree.
	Conflicts []host.Conflict
	// Ignored holds the text that was not understood.
	Ignored []Ignored
}

// An Ignored is a line that was not understood, or a whole file.
type Ignored struct {
	// File is the path inside the capture. It is empty if the input is one file.
	File string
	// Line starts at 1. It is 0 for a whole file, and Text then says why.
	Line int
	Text string
}

// Open reads a folder, or any file that [ReadFrom] reads.
func Open(path string) (Result, error) {
	file, err := os.Open(path)
	if err != nil {
		return Result{}, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.IsDir() {
		return ReadFrom(file)
	}
	root, err := os.OpenRoot(path)
	if err != nil {
		return Result{}, err
	}
	defer root.Close()
	return Read(root.FS())
}

// Read reads a capture's files, which may be under one top folder. Links need an [fs.ReadLinkFS].
func Read(fsys fs.FS) (Result, error) {
	var r reader
	return r.finish(r.readTree("", fsys))
}

// ReadFrom reads a tar archive, a snapshot or tools' output, told apart by
// content. Each may be compressed with gzip, xz, zstd or bzip2, and text may be in UTF-16.
func ReadFrom(input io.Reader) (Result, error) {
	var r reader
	return r.finish(r.readStream("", input))
}

// A reader gathers the views of one capture.
type reader struct {
	views []*host.Host
	// hints holds what a tree suggests only by lacking something. Any view overrules them.
	hints     []*host.Host
	conflicts []host.Conflict
	ignored   []Ignored

	diagnostics []diagnostics

	depth, files, entries int
	kept                  int64
	compressed            opener.Group
}

func (r *reader) finish(err error) (Result, error) {
	if err != nil {
		return Result{}, err
	}
	if len(r.views) == 0 {
		return Result{}, ErrNoFacts
	}
	lengthenNames(r.views)
	h, conflicts := r.views[0], []host.Conflict(nil)
	if len(r.views) > 1 {
		h, conflicts = host.Merge(r.views...)
	}
	for _, hint := range r.hints {
		if h.Devices.IsUnknown() {
			h.Devices = hint.Devices
		}
		if h.GPUs.IsUnknown() {
			h.GPUs = hint.GPUs
		}
	}
	r.applyDiagnostics(h)
	return Result{h, append(r.conflicts, conflicts...), r.ignored}, nil
}

// lengthenNames keeps gpu01, as a prompt shows it, from contradicting gpu01.example.org.
func lengthenNames(views []*host.Host) {
	longest := ""
	for _, view := range views {
		if name := view.Name.Or(""); len(name) > len(longest) {
			longest = name
		}
	}
	for _, view := range views {
		if name, ok := view.Name.Get(); ok && strings.HasPrefix(longest, name+".") {
			view.Name = host.Known(longest)
		}
	}
}

func (r *reader) readTree(prefix string, fsys fs.FS) error {
	root := topFolder(tree.New(fsys))
	sos := root.At(sosCommands).IsDir()
	system, hint := readSystem(root, sos)
	if !isBlank(system) {
		r.views, r.hints = append(r.views, system), append(r.hints, hint)
	}
	var err error
	if sos {
		err = r.readSosCommands(prefix, root)
	} else {
		err = r.readTexts(prefix, root, root, map[string]bool{})
	}
	if root.Exhausted() {
		return fmt.Errorf("it takes more than the limit of %d look-ups to read", tree.MaxSteps)
	}
	return err
}

// topFolder steps down through folders that hold nothing but one folder.
func topFolder(root tree.Node) tree.Node {
	for {
		names := slices.DeleteFunc(root.Names(), isClutter)
		if len(names) != 1 || marksRoot(names[0]) || root.Link(names[0]) != "" || !root.At(names[0]).IsDir() {
			return root
		}
		root = root.At(names[0]).AsRoot()
	}
}

// marksRoot reports whether a folder of that name is at a capture's root even when it is alone there.
func marksRoot(name string) bool { return name != "dev" && slices.Contains(factFolders, name) }

func isClutter(name string) bool { return strings.HasPrefix(name, ".") || name == "__MACOSX" }
