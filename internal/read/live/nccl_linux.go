package live

import (
	"path"
	"regexp"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/read/environ"
	"github.com/reachwire/reachwire/internal/read/tree"
)

var ncclVersion = regexp.MustCompile(`(?:^libnccl\.so\.|NCCL version )(\d+\.\d+\.\d+)`)

// readNCCL describes the library that the process has loaded, or else the one that the dynamic linker would find.
func (p process) readNCCL(root tree.Node, nccl *host.NCCL) {
	const maxConfBytes = 1 << 20
	own := p.at(root, p.getenv("HOME")).At(".nccl.conf")
	if file := p.getenv("NCCL_CONF_FILE"); file != "" {
		own = p.at(root, file)
	}
	ownText, _ := own.Read(maxConfBytes)
	systemText, _ := root.At("etc/nccl.conf").Read(maxConfBytes)
	nccl.Conf = environ.NCCLConf(string(ownText), string(systemText))

	library := p.findLibrary(root, "libnccl.so.2", "")
	if p.libnccl != "" {
		library = root.At(p.libnccl)
	}
	if match := ncclVersion.FindStringSubmatch(path.Base(library.Path())); match != nil {
		nccl.Version = host.Known(match[1])
		return
	}
	// The library of a Python wheel has no version in its name.
	for _, constant := range constants(library) {
		if !strings.Contains(constant, "NCCL version ") {
			continue
		}
		if match := ncclVersion.FindStringSubmatch(constant); match != nil {
			nccl.Version = host.Known(match[1])
		}
	}
}
