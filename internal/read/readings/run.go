package readings

import (
	"context"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/errs"
)

const (
	// ToolTimeout ends one tool.
	ToolTimeout = 10 * time.Second
	// ToolsTimeout ends all: Slurm kills a health check after a minute.
	ToolsTimeout = 30 * time.Second
	// MaxToolOutput is how many bytes of a tool's output are kept.
	MaxToolOutput = 1 << 20
)

// A Runner runs a command and returns what it printed, or why it could not. [Exec] is one.
type Runner func(ctx context.Context, command []string) string

// Exec runs a program from PATH, or from the sbin directories that an ordinary user's PATH lacks.
func Exec(ctx context.Context, command []string) string {
	ctx, cancel := context.WithTimeout(ctx, ToolTimeout)
	defer cancel()
	for _, dir := range []string{"", "/usr/sbin/", "/sbin/"} {
		path, err := exec.LookPath(dir + command[0])
		if err != nil {
			continue
		}
		var output cappedBuffer
		tool := exec.CommandContext(ctx, path, command[1:]...)
		tool.Stdout, tool.Stderr, tool.WaitDelay = &output, &output, time.Second
		err = tool.Run()
		if _, exited := errs.As[*exec.ExitError](err); ctx.Err() != nil {
			return "stopped for taking too long"
		} else if err != nil && !exited {
			return err.Error()
		}
		return string(output)
	}
	return "not installed"
}

type cappedBuffer []byte

func (b *cappedBuffer) Write(data []byte) (int, error) {
	*b = append(*b, data[:min(len(data), MaxToolOutput-len(*b))]...)
	return len(data), nil
}

// Queries says which tools to run.
type Queries struct {
	SM, QoS bool
}

// RunTools runs the tools for each active port of h, the ports side by side. It does not change h.
func RunTools(ctx context.Context, h *host.Host, queries Queries, run Runner) []Output {
	ctx, cancel := context.WithTimeout(ctx, ToolsTimeout)
	defer cancel()
	const atOnce = 16
	var (
		sessions []*session
		running  sync.WaitGroup
		slots    = make(chan struct{}, atOnce)
	)
	for d := range h.Devices {
		for p := range h.Devices[d].Ports {
			s := &session{run: func(command []string) string { return run(ctx, command) }, device: &h.Devices[d], port: &h.Devices[d].Ports[p]}
			if s.port.State.Is(host.PortActive) && strings.EqualFold(s.device.NodeType.Or("CA"), "CA") {
				sessions = append(sessions, s)
				slots <- struct{}{}
				running.Go(func() { s.query(queries); <-slots })
			}
		}
	}
	running.Wait()
	var outputs []Output
	for _, s := range sessions {
		outputs = append(outputs, s.outputs...)
	}
	return outputs
}

// A session asks about one port.
type session struct {
	run     func([]string) string
	device  *host.Device
	port    *host.Port
	outputs []Output
}

func (s *session) ask(command ...string) Output {
	output := Output{Command: command, Lines: strings.Split(s.run(command), "\n")}
	s.outputs = append(s.outputs, output)
	return output
}

// askIB always names the port, or the tool would take the first that is active.
func (s *session) askIB(tool string, args ...string) Output {
	return s.ask(slices.Concat([]string{tool, "-C", s.device.Name, "-P", strconv.Itoa(s.port.Number)}, args)...)
}

func (s *session) query(queries Queries) {
	infiniBand := s.port.LinkLayer.Is(ibaddr.InfiniBand)
	if infiniBand && queries.SM && len(parseSMInfo(s.askIB("sminfo").Lines)) > 0 {
		// The master's list lags, and keeps standbys that have died, so each is asked
		// itself. sminfo gets the LID and nothing more: a second argument makes it write.
		for _, manager := range parseSMRecords(s.askIB("saquery", "SMIR").Lines) {
			if manager.State != host.SMMaster {
				s.askIB("sminfo", strconv.Itoa(int(manager.LID)))
			}
		}
	}
	if infiniBand && queries.QoS {
		for _, table := range []string{"sl2vl", "vlarb", "portinfo"} {
			s.askIB("smpquery", "-D", table, "0")
		}
		if lid := s.port.LID.Or(0); lid != 0 {
			s.askIB("ibccquery", "CACongestionSetting", strconv.Itoa(int(lid)))
		}
	}
	if s.port.LinkLayer.Is(ibaddr.Ethernet) && queries.QoS {
		if netdev, ok := s.port.Netdev.Get(); ok && !parsePFC(s.ask("mlnx_qos", "-i", netdev).Lines).IsKnown() {
			s.ask("dcb", "pfc", "show", "dev", netdev)
		}
		if address, ok := s.device.PCI.Address.Get(); ok {
			s.ask("mlxreg", "-d", address, "--reg_name", "ROCE_ACCL", "--get")
		}
	}
}
