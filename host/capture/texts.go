package capture

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/errs"
	"github.com/reachwire/reachwire/internal/read/paste"
	"github.com/reachwire/reachwire/internal/read/sysctl"
	"github.com/reachwire/reachwire/internal/read/tree"
)

const sosCommands, sosSysctls = "sos_commands", "sysctl_-a"

var (
	// factFolders are read by path, and never searched for text.
	factFolders = []string{"sys", "proc", "etc", "dev", sosCommands}
	// otherFolders are parts of a machine or a sosreport that say nothing about its fabric.
	otherFolders = []string{"var", "usr", "run", "boot", "lib", "lib64", "opt", "sos_logs", "sos_reports", "sos_strings"}

	// sosCommand matches the outputs in a sosreport that describe the whole host.
	// Filtered ones, such as ip_route_show_cache, and those of other namespaces would mislead.
	sosCommand = pattern(`^(` +
		`ibv_devinfo(_-v)?|ibstat|ibstatus|ibdev2netdev(_-v)?|show_gids|rdma_link(_show)?|ucx_info_-[dvc]|nvidia-smi_(topo_-m|-q)|lspci_-n*vv+|` + sosSysctls + `|` +
		`ip(_-[46dso])*_(addr|address|link|neigh|rule|route)(_show|_list)?(_table_all)?` +
		`)$`)

	snapshotStart = pattern(`(?m)^[^{"\n]*(\{)\s*"reachwire"\s*:`)
)

func isBlank(h *host.Host) bool { return reflect.ValueOf(h).Elem().IsZero() }

func (r *reader) readSosCommands(prefix string, root tree.Node) error {
	commands := root.At(sosCommands)
	for _, plugin := range commands.Names() {
		dir := commands.At(plugin)
		for _, name := range dir.Names() {
			if name == sosSysctls {
				r.readSosSysctls(dir.At(name))
			} else if sosCommand().MatchString(name) {
				if err := r.readFile(path.Join(prefix, sosCommands, plugin, name), dir.At(name)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// readSosSysctls keeps, of a thousand settings, those that a snapshot of the machine itself would have.
func (r *reader) readSosSysctls(file tree.Node) {
	if parsed, err := paste.Parse([]byte(longText(file))); err == nil {
		maps.DeleteFunc(parsed.Host.Sysctls, func(name, _ string) bool { return !sysctl.Matters(name) })
		r.views = append(r.views, &host.Host{Sysctls: parsed.Host.Sysctls})
	}
}

// readTexts reads each file once, however many links name it, and follows no link to a folder.
func (r *reader) readTexts(prefix string, root, dir tree.Node, seen map[string]bool) error {
	for _, name := range dir.Names() {
		if r.files++; r.files > maxTextFiles {
			return fmt.Errorf("it has more than the limit of %d files outside sys/ and proc/: is it one host's capture?", maxTextFiles)
		}
		node := dir.At(name)
		if isClutter(name) || !node.Exists() || seen[node.Path()] || dir == root && isReadByPath(name, node) {
			continue
		}
		var err error
		if !node.IsDir() {
			seen[node.Path()] = true
			err = r.readFile(path.Join(prefix, name), node)
		} else if dir.Link(name) == "" {
			err = r.readTexts(path.Join(prefix, name), root, node, seen)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func isReadByPath(name string, node tree.Node) bool {
	return name == confFile || name == ncclConfFile || node.IsDir() && (slices.Contains(factFolders, name) || slices.Contains(otherFolders, name))
}

// readFile reads one file of a capture. Only a broken snapshot or archive is an error.
func (r *reader) readFile(name string, file tree.Node) error {
	data, err := file.Read(maxFileBytes)
	switch {
	case errors.Is(err, tree.ErrTooLarge):
		err = textError{errFileTooLarge}
	case err != nil:
		err = textError{err}
	default:
		err = r.readStream(name, bytes.NewReader(data))
	}
	if text, ok := errs.As[textError](err); ok {
		r.ignored = append(r.ignored, Ignored{File: name, Text: text.Error()})
	} else if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// A textError is about a file that may simply be something else than a tool's output.
type textError struct{ error }

func (e textError) Unwrap() error { return e.error }

var errFileTooLarge = fmt.Errorf("it is larger than the limit of %d MiB", maxFileBytes>>20)

// readText reads a snapshot, tools' output, or a snapshot amid other text.
func (r *reader) readText(name string, data []byte) error {
	start := findSnapshot(data)
	if start < 0 {
		h, err := host.Decode(data)
		if errors.Is(err, host.ErrNotSnapshot) {
			return r.readPaste(name, data)
		}
		if err == nil {
			r.views = append(r.views, h)
		}
		return err
	}
	end := snapshotEnd(data, start)
	if findSnapshot(data[end:]) >= 0 {
		return errors.New("it holds several snapshots, where one host is wanted; reachwire matrix reads many")
	}
	// Blanks stand in for the text above, so that an error's offset is the file's.
	h, err := host.Decode(append(bytes.Repeat([]byte(" "), start), data[start:end]...))
	if err != nil {
		return err
	}
	r.views = append(r.views, h)
	gap := bytes.Repeat([]byte("\n"), bytes.Count(data[start:end], []byte("\n")))
	if rest := slices.Concat(data[:start], gap, data[end:]); len(bytes.TrimSpace(rest)) > 0 {
		if err := r.readPaste(name, rest); !errors.Is(err, paste.ErrNotUnderstood) {
			return err
		}
	}
	return nil
}

// findSnapshot returns the offset of a snapshot, or -1. A title may be above it, and srun's label before it.
func findSnapshot(data []byte) int {
	if !bytes.Contains(data, []byte(`"reachwire"`)) {
		return -1
	}
	if at := snapshotStart().FindSubmatchIndex(data); at != nil {
		return at[2]
	}
	return -1
}

// snapshotEnd returns the offset after the brace that closes the one at start.
func snapshotEnd(data []byte, start int) int {
	depth, quoted := 0, false
	for i := start; i < len(data); i++ {
		switch c := data[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case !quoted && c == '{':
			depth++
		case !quoted && c == '}':
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return len(data)
}

func (r *reader) readPaste(name string, data []byte) error {
	command := ""
	if name != "" {
		command = path.Base(name)
	}
	parsed, err := paste.ParseOutput(command, data)
	if r.keepDiagnostics(name, data) && errors.Is(err, paste.ErrNotUnderstood) {
		return nil
	}
	if _, several := errs.As[*paste.SeveralHostsError](err); several || errors.Is(err, paste.ErrStrayPKey) {
		return err
	}
	if err != nil {
		return textError{err}
	}
	r.views = append(r.views, parsed.Host)
	for _, line := range parsed.Ignored {
		r.ignored = append(r.ignored, Ignored{name, line.Number, line.Text})
	}
	for _, c := range parsed.Conflicts {
		r.conflicts = append(r.conflicts, c.In(name))
	}
	return nil
}
