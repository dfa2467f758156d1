package paste

import (
	"maps"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/host"
)

// gpuMatrix gathers the output of nvidia-smi topo -m, whose legend comes last.
type gpuMatrix struct {
	columns []string
	// rows names the rows in order, which is that of the columns too.
	rows   []string
	cells  map[int][]string
	legend map[string]string
	gpus   map[int]*host.GPU
}

var proximities = map[string]host.Proximity{
	"PIX": host.OneBridge, "PXB": host.SomeBridges, "PHB": host.HostBridge, "NODE": host.SameNUMANode,
	"SYS": host.AcrossNUMA, "SOC": host.AcrossNUMA,
}

func isMatrixCell(word string) bool {
	_, nvlink := number(strings.TrimPrefix(word, "NV"), 8)
	return word == "X" || word == "C2C" || proximities[word] != "" || nvlink && strings.HasPrefix(word, "NV")
}

func indexAfter(word, prefix string) (int, bool) {
	digits, found := strings.CutPrefix(word, prefix)
	index, ok := number(digits, 10)
	return index, ok && found
}

func (m *gpuMatrix) gpu(index int) *host.GPU {
	if m.gpus[index] == nil {
		put(&m.gpus, index, &host.GPU{Index: index, Vendor: host.Known("nvidia")})
	}
	return m.gpus[index]
}

func (p *parser) readGPU(words []string) bool {
	m := &p.gpus
	index, isGPU := indexAfter(words[0], "GPU")
	_, isLegend := indexAfter(strings.TrimSuffix(words[0], ":"), "NIC")
	switch {
	case isLegend && len(words) == 2 && strings.HasSuffix(words[0], ":") && isName(words[1]):
		p.open(nvidiaSMI)
		p.hold(words[1], false, func(whole bool) {
			if whole {
				put(&m.legend, strings.TrimSuffix(words[0], ":"), words[1])
			}
		})
	case len(words) > 1 && isMatrixCell(words[1]) && (isGPU || p.in(nvidiaSMI) != nil):
		p.open(nvidiaSMI)
		m.rows = append(m.rows, words[0])
		if isGPU {
			m.gpu(index)
			put(&m.cells, index, words[1:])
		}
	case words[0] == "GPU0" && len(words) > 1 && (slices.Contains(words, "Affinity") || words[1] == "GPU1" || words[1] == "NIC0"):
		p.open(nvidiaSMI)
		m.columns, m.rows = words, nil
		if end := slices.Index(words, "CPU"); end > 0 {
			m.columns = words[:end]
		}
	case words[0] == "GPU" && len(words) > 3 && slices.Contains(words, "(UUID:"):
		return p.readGPUName(words)
	case p.in(nvidiaSMI) != nil && (last(words) == "Legend:" || len(words) > 2 && words[1] == "="):
		p.open(nvidiaSMI)
	default:
		return false
	}
	return true
}

// readGPUName reads "GPU 0: NVIDIA H100 80GB HBM3 (UUID: ...)" of nvidia-smi -L.
func (p *parser) readGPUName(words []string) bool {
	index, ok := indexAfter(strings.TrimSuffix(words[1], ":"), "")
	if ok {
		p.open(nvidiaSMI)
		p.gpus.gpu(index).Model = host.Known(strings.Join(words[2:slices.Index(words, "(UUID:")], " "))
	}
	return ok
}

func (p *parser) finishGPUs() {
	m := &p.gpus
	for _, column := range m.columns {
		if index, ok := indexAfter(column, "GPU"); ok {
			m.gpu(index)
		}
	}
	columns := m.columns
	for _, index := range slices.Sorted(maps.Keys(m.gpus)) {
		gpu, cells := m.gpus[index], m.cells[index]
		width := len(cells)
		if end := slices.IndexFunc(cells, func(word string) bool { return !isMatrixCell(word) }); end >= 0 {
			width = end
		}
		if m.columns == nil && width == len(m.rows) {
			columns = m.rows
		}
		for i, column := range columns[:min(width, len(columns))] {
			if name := m.deviceOf(column); name != "" && proximities[cells[i]] != "" {
				put(&gpu.Proximity, name, proximities[cells[i]])
			}
		}
		// The CPU affinity comes between the cells and the NUMA node.
		if width == len(columns) && width+1 < len(cells) {
			if node, ok := number(cells[width+1], 10); ok {
				gpu.PCI.NUMANode = host.Known(node)
			}
		}
		p.host.GPUs = append(p.host.GPUs, *gpu)
	}
}

// deviceOf returns the RDMA device of a column. Older drivers name it there, newer ones in the legend.
func (m *gpuMatrix) deviceOf(column string) string {
	if strings.HasPrefix(column, "GPU") || strings.HasPrefix(column, "NIC") {
		return m.legend[column]
	}
	return column
}
