package source

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/internal/errs"
	"github.com/reachwire/reachwire/internal/hostlist"
)

// An input is a file to look into, or if whole is set something that [Load] reads.
type input struct {
	path  string
	size  int64
	whole bool
	// once is set for a pipe, which cannot be opened again.
	once bool
	// parts holds the files of a folder that is either one host or one in each file.
	parts []string
	err   error
}

// load takes a small folder of tools' output for one host, unless its files contradict each other.
func (in input) load() []Entry {
	loaded, err := Load(in.path, nil)
	if len(in.parts) < 2 || (err == nil && len(loaded.Conflicts) == 0) {
		return []Entry{wholeEntry(in.path, loaded, err)}
	}
	var entries []Entry
	for _, part := range in.parts {
		loaded, err := Load(part, nil)
		entries = append(entries, wholeEntry(part, loaded, err))
	}
	return entries
}

type expansion struct {
	inputs []input
	// folders holds those that are being walked, so that a link to one of them is not followed.
	folders []fs.FileInfo
	seen    int
}

// expand turns sources into inputs. total is their size, or 0 if that of any is not known.
func expand(sources []string) (inputs []input, total int64, err error) {
	var e expansion
	for _, source := range sources {
		if err := e.addSource(source); err != nil {
			return nil, 0, err
		}
	}
	for _, in := range e.inputs {
		if in.once {
			return e.inputs, 0, nil
		}
		total += in.size
	}
	return e.inputs, total, nil
}

func (e *expansion) addSource(source string) error {
	switch source {
	case Local:
		e.inputs = append(e.inputs, input{path: Local, whole: true})
		return nil
	case Stdin:
		if slices.ContainsFunc(e.inputs, func(in input) bool { return in.path == Stdin }) {
			return errors.New("standard input can be read only once")
		}
		e.inputs = append(e.inputs, input{path: Stdin, once: true})
		return nil
	}
	paths := []string{source}
	if _, err := os.Stat(source); err != nil {
		if paths, _ = filepath.Glob(source); len(paths) == 0 {
			return explain(source, err)
		}
		slices.SortFunc(paths, hostlist.Compare)
	}
	before := len(e.inputs)
	for _, path := range paths {
		if err := e.addPath(path); err != nil {
			return err
		}
	}
	if len(e.inputs) == before {
		return fmt.Errorf("%s: the folder has no files", source)
	}
	return nil
}

func (e *expansion) addPath(path string) error {
	if e.seen++; e.seen > MaxFleetEntries {
		return fmt.Errorf("%s: the input has more than the limit of %d files", path, MaxFleetEntries)
	}
	if path == Local || path == Stdin {
		path = "./" + path
	}
	switch info, err := os.Stat(path); {
	case err != nil:
		e.inputs = append(e.inputs, input{path: path, err: withoutPath(err)})
	case info.IsDir():
		return e.addFolder(path, info)
	case info.Mode().IsRegular():
		e.inputs = append(e.inputs, input{path: path, size: info.Size()})
	case len(e.folders) == 0:
		e.inputs = append(e.inputs, input{path: path, once: true})
	default:
		e.inputs = append(e.inputs, input{path: path, err: errors.New("not a regular file")})
	}
	return nil
}

func withoutPath(err error) error {
	if pathErr, ok := errs.As[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

func (e *expansion) addFolder(path string, info fs.FileInfo) error {
	if slices.ContainsFunc(e.folders, func(above fs.FileInfo) bool { return os.SameFile(above, info) }) {
		return nil
	}
	if len(e.folders) == MaxFolderDepth {
		return fmt.Errorf("%s: folders are nested deeper than the limit of %d", path, MaxFolderDepth)
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		e.inputs = append(e.inputs, input{path: path, err: withoutPath(err)})
		return nil
	}
	var members []string
	for _, entry := range entries {
		name := entry.Name()
		if slices.Contains([]string{"sys", "proc", "etc", "sos_commands"}, name) && !entry.Type().IsRegular() {
			e.inputs = append(e.inputs, input{path: path, whole: true})
			return nil
		}
		if !strings.HasPrefix(name, ".") && name != "__MACOSX" {
			members = append(members, filepath.Join(path, name))
		}
	}
	slices.SortFunc(members, hostlist.Compare)
	if mayBeOneHost(members) {
		e.inputs = append(e.inputs, input{path: path, whole: true, parts: members})
		return nil
	}
	e.folders = append(e.folders, info)
	defer func() { e.folders = e.folders[:len(e.folders)-1] }()
	for _, member := range members {
		if err := e.addPath(member); err != nil {
			return err
		}
	}
	return nil
}

// mayBeOneHost reports whether these are a few files of tools' output, with at most one snapshot or archive.
func mayBeOneHost(paths []string) bool {
	const most = 32
	if len(paths) > most {
		return false
	}
	texts := 0
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			return false
		}
		switch kindOfFile(path) {
		case toolsOutput:
			texts++
		case outputOfMany, manySnapshots, brokenSnapshot:
			return false
		}
	}
	return texts > 0 && len(paths)-texts <= 1
}
