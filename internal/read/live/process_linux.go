package live

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/read/tree"
)

// A process is the one whose view of the machine is wanted.
type process struct {
	// dir is its directory in /proc, and root the directory that is / to it.
	dir, root string
	isSelf    bool
	environ   []string
	// These are paths from root. The libraries are those that it has loaded, if any.
	cwd, libucp, libnccl string
}

func findProcess(options Options) (process, error) {
	p := process{dir: "/proc/self", root: "/", isSelf: true, environ: options.Environ}
	if options.PID != 0 {
		dir := "/proc/" + strconv.Itoa(options.PID)
		environ, err := os.ReadFile(dir + "/environ")
		if err == nil {
			_, err = os.Stat(dir + "/root")
		}
		switch {
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, unix.ESRCH):
			return p, fmt.Errorf("no process %d is running here", options.PID)
		case err != nil:
			return p, fmt.Errorf("process %d can be read only by its own user and by root: %w", options.PID, err)
		}
		p = process{dir: dir, root: dir + "/root", environ: strings.Split(string(environ), "\x00")}
	}
	// The kernel gives these paths from our root, if it can.
	root, _ := os.Readlink(p.dir + "/root")
	cwd, _ := os.Readlink(p.dir + "/cwd")
	maps, _ := os.ReadFile(p.dir + "/maps")
	root = strings.TrimSuffix(root, "/")
	p.cwd, p.libucp = strings.TrimPrefix(cwd, root), strings.TrimPrefix(mappedLibucp(string(maps)), root)
	p.libnccl = strings.TrimPrefix(mapped(string(maps), func(name string) bool { return strings.HasPrefix(name, "libnccl.so") }), root)
	return p, nil
}

func mappedLibucp(maps string) string {
	// A process that uses UCT alone has only libuct, from the same directory.
	return mapped(maps, func(name string) bool { return isLibrary(name, "libucp") || isLibrary(name, "libuct") })
}

// mapped returns the path of the first mapped file with such a name.
func mapped(maps string, wanted func(name string) bool) string {
	for line := range strings.Lines(maps) {
		if at := strings.IndexByte(line, '/'); at >= 0 {
			if file := strings.TrimSuffix(line[at:], "\n"); wanted(path.Base(file)) {
				return file
			}
		}
	}
	return ""
}

func (p process) getenv(names ...string) string {
	for _, name := range names {
		for _, variable := range p.environ {
			if value, ok := strings.CutPrefix(variable, name+"="); ok && value != "" {
				return value
			}
		}
	}
	return ""
}

// at resolves a path as the process would.
func (p process) at(root tree.Node, name string) tree.Node {
	if name == "" {
		return tree.Node{}
	}
	if !path.IsAbs(name) {
		root = root.At(p.cwd)
	}
	return root.At(name)
}

// pod goes by what the kubelet gives every container, and by the usual names for the downward API's values.
func (p process) pod(root tree.Node, hostname string) host.Fact[host.Pod] {
	name := cmp.Or(p.getenv("POD_NAME", "MY_POD_NAME", "K8S_POD_NAME"), hostname)
	if p.getenv("KUBERNETES_SERVICE_HOST") == "" || name == "" {
		return host.Fact[host.Pod]{}
	}
	return host.Known(host.Pod{
		Name: name,
		Namespace: cmp.Or(p.getenv("POD_NAMESPACE", "MY_POD_NAMESPACE", "K8S_POD_NAMESPACE"),
			root.Text("var/run/secrets/kubernetes.io/serviceaccount/namespace")),
		Node: p.getenv("NODE_NAME", "MY_NODE_NAME", "K8S_NODE_NAME"),
	})
}

// inNamespace runs f on a thread that is in the process's namespace of one kind.
func (p process) inNamespace(kind string, f func()) error {
	theirs := p.dir + "/ns/" + kind
	ours := "/proc/thread-self/ns/" + kind
	theirID, _ := os.Readlink(theirs)
	if ourID, _ := os.Readlink(ours); p.isSelf || theirID == ourID {
		f()
		return nil
	}
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		home, err := os.Open(ours)
		if err == nil {
			defer home.Close()
			err = enter(theirs)
		}
		if err == nil {
			f()
		}
		// A thread that cannot get home stays locked, and so ends with its goroutine.
		if err != nil || unix.Setns(int(home.Fd()), 0) == nil {
			runtime.UnlockOSThread()
		}
		done <- err
	}()
	return <-done
}

func enter(namespace string) error {
	file, err := os.Open(namespace)
	if err != nil {
		return err
	}
	defer file.Close()
	return unix.Setns(int(file.Fd()), 0)
}
