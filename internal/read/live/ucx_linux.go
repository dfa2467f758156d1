package live

import (
	"cmp"
	"debug/elf"
	"io"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/read/tree"
	"github.com/reachwire/reachwire/internal/read/ucxconf"
)

// maxLibraryBytes is far above the constants of a UCX library.
const maxLibraryBytes = 100 << 20

var (
	libraryFolders = []string{"lib64", "lib/x86_64-linux-gnu", "lib/aarch64-linux-gnu", "lib/powerpc64le-linux-gnu", "lib"}

	// The linker may store a string as the tail of another, so only its end is certain.
	versionConstant = regexp.MustCompile(`(?:^|[^0-9.])(1\.[0-9]{1,2}\.[0-9]{1,2})$`)
)

// isLibrary matches libucp.so.0, and the libucp-1a2b3c4d.so.0 of a Python wheel.
func isLibrary(name, library string) bool {
	return strings.HasPrefix(name, library+".so") || strings.HasPrefix(name, library+"-") && strings.Contains(name, ".so")
}

// readUCX describes the installation that the process has loaded, or else would load.
func (p process) readUCX(root tree.Node, ucx *host.UCX) {
	lib := p.findLibraries(root)
	core := constants(library(lib, "libucs"))
	// Older releases have the version in libucp alone.
	if ucx.Version = versionIn(core); ucx.Version.IsUnknown() {
		ucx.Version = versionIn(constants(library(lib, "libucp")))
	}
	if strings.HasSuffix(p.libucp, " (deleted)") {
		// UCX was replaced under the running process, so the files are not what it uses.
		ucx.Version = host.Fact[string]{}
	}
	ucx.Modules = modulesIn(lib.At("ucx"))

	system := "/etc/ucx"
	for _, constant := range core {
		if strings.HasPrefix(constant, "/") && strings.HasSuffix(constant, "/etc/ucx") {
			system = constant
		}
	}
	var files []tree.Node
	for _, dir := range []tree.Node{
		root.At(system), lib.At("../etc/ucx"), p.at(root, p.getenv("HOME")), p.at(root, p.getenv("UCX_CONFIG_DIR")), p.at(root, p.cwd),
	} {
		files = append(files, dir.At("ucx.conf"))
	}
	if ucx.Conf = ucxconf.Read(files...); ucx.Conf == nil && lib.Exists() {
		ucx.Conf = host.List[host.ConfSection]{}
	}
}

// findLibraries returns the directory of libucp.
func (p process) findLibraries(root tree.Node) tree.Node {
	if p.libucp != "" {
		return root.At(p.libucp[:strings.LastIndexByte(p.libucp, '/')+1])
	}
	return p.findLibrary(root, "libucp.so.0", "ucx_info").Parent()
}

// findLibrary looks where the dynamic linker does, and before the system's places beside a program on PATH, if one is named.
func (p process) findLibrary(root tree.Node, name, program string) tree.Node {
	var dirs []tree.Node
	under := func(prefix tree.Node) {
		for _, folder := range libraryFolders {
			dirs = append(dirs, prefix.At(folder))
		}
	}
	for dir := range strings.SplitSeq(p.getenv("LD_LIBRARY_PATH"), ":") {
		dirs = append(dirs, p.at(root, dir))
	}
	for dir := range strings.SplitSeq(p.getenv("PATH"), ":") {
		if bin := p.at(root, dir); program != "" && bin.At(program).Exists() {
			under(bin.At(program).Parent().Parent())
			break
		}
	}
	linker := root.At("etc/ld.so.conf.d")
	for _, name := range linker.Names() {
		for dir := range strings.FieldsSeq(linker.Text(name)) {
			if strings.HasPrefix(dir, "/") && strings.HasSuffix(name, ".conf") {
				dirs = append(dirs, root.At(dir))
			}
		}
	}
	under(root.At("usr"))
	under(root.At("usr/local"))
	for _, dir := range dirs {
		if file := dir.At(name); file.Exists() {
			return file
		}
	}
	return tree.Node{}
}

func library(dir tree.Node, name string) tree.Node {
	if usual := dir.At(name + ".so.0"); usual.Exists() {
		return usual
	}
	for _, file := range dir.Names() {
		if isLibrary(file, name) {
			return dir.At(file)
		}
	}
	return tree.Node{}
}

// constants returns the C strings of a library.
func constants(library tree.Node) []string {
	opened, err := library.Open(".")
	if err != nil {
		return nil
	}
	defer opened.Close()
	// Reading only what is needed keeps megabytes of debug information out of a process that embeds us.
	reader, ok := opened.(io.ReaderAt)
	if !ok {
		return nil
	}
	file, err := elf.NewFile(reader)
	if err != nil || file.Section(".rodata") == nil || file.Section(".rodata").Size > maxLibraryBytes {
		return nil
	}
	rodata, err := file.Section(".rodata").Data()
	if err != nil {
		return nil
	}
	return strings.FieldsFunc(string(rodata), func(r rune) bool { return r == 0 })
}

// versionIn prefers a constant that is a version and nothing else, and does not guess among several.
func versionIn(constants []string) host.Fact[string] {
	var whole, tails []string
	for _, constant := range constants {
		const longest = len("x1.22.10")
		if match := versionConstant.FindStringSubmatch(constant[max(len(constant)-longest, 0):]); match != nil {
			if tails = append(tails, match[1]); match[1] == constant {
				whole = append(whole, constant)
			}
		}
	}
	if whole == nil {
		whole = tails
	}
	if versions := slices.Compact(whole); len(versions) == 1 {
		return host.Known(versions[0])
	}
	return host.Fact[string]{}
}

// modulesIn keeps the directory's own order, in which UCX loads them.
func modulesIn(dir tree.Node) host.List[string] {
	file, err := dir.Open(".")
	if err != nil {
		return nil
	}
	defer file.Close()
	listing, ok := file.(fs.ReadDirFile)
	if !ok {
		return nil
	}
	entries, err := listing.ReadDir(-1)
	if err != nil {
		return nil
	}
	// UCX opens the name with its own extension, which is .so.0 unless it was repackaged.
	slices.SortStableFunc(entries, func(a, b fs.DirEntry) int {
		rank := func(e fs.DirEntry) int {
			if strings.HasSuffix(e.Name(), ".so.0") {
				return 0
			}
			return 1
		}
		return cmp.Compare(rank(a), rank(b))
	})
	modules := host.List[string]{}
	for _, entry := range entries {
		name, isModule := strings.CutPrefix(entry.Name(), "libuct_")
		name, _, isShared := strings.Cut(name, ".so")
		name, _, _ = strings.Cut(name, "-")
		// The rdmacm module is linked against ib, which so loads before it.
		isIB := func(e fs.DirEntry) bool { return isLibrary(e.Name(), "libuct_ib") }
		if isModule && name == "rdmacm" && !slices.Contains(modules, "ib") && slices.ContainsFunc(entries, isIB) {
			modules = append(modules, "ib")
		}
		if isModule && isShared && !slices.Contains(modules, name) {
			modules = append(modules, name)
		}
	}
	return modules
}
