package live

import (
	"errors"
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/host/capture"
	"github.com/reachwire/reachwire/internal/read/readings"
	"github.com/reachwire/reachwire/internal/sysread"
)

// ownFiles outlives a Read, so that a program that calls it again and again leaves no more blocked reads behind.
var ownFiles = sync.OnceValue(func() *sysread.Guard { return sysread.NewGuard(os.DirFS("/"), sysread.DefaultTimeout) })

// readSystem is capture.ReadSystem with a deadline on each file, and with what only the running kernel knows.
func (m *machine) readSystem(files fs.FS) {
	guard := ownFiles()
	if m.process.root != "/" {
		guard = sysread.NewGuard(files, sysread.DefaultTimeout)
	}
	type reading struct {
		host      *host.Host
		outOfTime bool
	}
	read := sysread.Run(guard, func(files fs.FS) reading {
		h := capture.ReadSystem(files)
		// Once the guard's time is up, every read is refused.
		_, err := fs.ReadDir(files, ".")
		return reading{h, errors.Is(err, sysread.ErrBlocked)}
	})
	if m.Host = read.host; read.outOfTime {
		m.warnf("sysfs is too slow to read to the end, so some facts are unknown")
	}
	for _, name := range guard.Blocked() {
		m.warnf("reading /%s blocks", name)
	}
	if len(m.Host.Devices) == 0 {
		return
	}
	if m.Host.Health == nil {
		m.Host.Health = &host.Health{}
	}
	m.Host.Health.Time = time.Now().UTC().Truncate(time.Millisecond)
	_ = m.process.inNamespace("net", func() { readings.AddQueuePairs(m.Host, readings.KernelQueuePairs) })
}
