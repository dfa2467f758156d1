package gke

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/reachwire/reachwire/internal/opener"
)

// A DeviceMode is how a GKENetworkParamSet hands its NIC to a pod.
type DeviceMode string

// The modes of GPU NICs.
const (
	NetDevice DeviceMode = "NetDevice"
	RDMA      DeviceMode = "RDMA"
)

// A Slot is a PCI address in lower case, as "0000:06:00.0".
type Slot string

var slotForm = regexp.MustCompile(`^([0-9a-f]{4}:)?[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]$`)

func parseSlot(text string) (Slot, error) {
	lower := strings.ToLower(text)
	switch {
	case !slotForm.MatchString(lower):
		return "", fmt.Errorf("%.40q is not a PCI address such as 0000:06:00.0", text)
	case strings.Count(lower, ":") == 1:
		return Slot("0000:" + lower), nil
	}
	return Slot(lower), nil
}

// A Shape is a machine type with GPU NICs.
type Shape struct {
	// Name is the value of the node label node.kubernetes.io/instance-type.
	Name string
	// Accelerator is the value of cloud.google.com/gke-accelerator.
	Accelerator string
	Transport   string
	Mode        DeviceMode
	// NICs is the number of GPU NICs.
	NICs int
	// FirstInterface is the N of a pod's first GPU interface, ethN. Those
	// between it and eth0 are for ordinary networks.
	FirstInterface int
	// Slots are where the GPU NICs sit, in interface order, or empty if that is not known.
	Slots []Slot
}

// isSpare reports whether the shape leaves that interface to an ordinary network.
func (s Shape) isSpare(interfaceName string) bool {
	n, err := strconv.Atoi(strings.TrimPrefix(interfaceName, "eth"))
	return err == nil && n < s.FirstInterface
}

// Shapes is a table of machine types.
type Shapes []Shape

// DefaultShapes returns the built-in table. Google promises no slot to be stable.
func DefaultShapes() Shapes {
	buses := func(numbers ...string) (slots []Slot) {
		for _, bus := range numbers {
			slots = append(slots, Slot("0000:"+bus+":00.0"))
		}
		return slots
	}
	return Shapes{
		{"a3-megagpu-8g", "nvidia-h100-mega-80gb", "TCPXO", NetDevice, 8, 1, buses("06", "07", "0d", "0e", "86", "87", "8d", "8e")},
		{"a3-highgpu-8g", "nvidia-h100-80gb", "TCPX", NetDevice, 4, 1, buses("06", "0c", "86", "8c")},
		{"a3-ultragpu-8g", "nvidia-h200-141gb", "RoCE", RDMA, 8, 2, nil},
		{"a4-highgpu-8g", "nvidia-b200", "RoCE", RDMA, 8, 2, nil},
		{"a4x-highgpu-4g", "nvidia-gb200", "RoCE", RDMA, 4, 2, nil},
	}
}

// of returns the shape of a machine, or nil. The instance type wins, since
// smaller sizes with no GPU NICs carry the same accelerator label.
func (s Shapes) of(m machine) *Shape {
	for i, shape := range s {
		if shape.Name == m.InstanceType ||
			(m.InstanceType == "" && m.Accelerator != "" && shape.Accelerator == m.Accelerator) {
			return &s[i]
		}
	}
	return nil
}

func (s Shapes) names() (names []string) {
	for _, shape := range s {
		names = append(names, shape.Name)
	}
	return names
}

const maxShapeFileBytes = 256 << 10

// A shapeEntry is a shape as users write it: what it leaves out stays as it was.
type shapeEntry struct {
	Name           string
	Accelerator    *string
	Transport      *string
	Mode           *DeviceMode `yaml:"deviceMode"`
	NICs           *int        `yaml:"nics"`
	FirstInterface *int        `yaml:"firstInterface"`
	Slots          *[]string
}

// Override returns the table with the entries of a YAML or JSON list added, or
// laid over the shapes of the same name. The name of the input is for errors.
func (s Shapes) Override(input io.Reader, name string) (Shapes, error) {
	entries, err := readShapeEntries(input)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	table := slices.Clone(s)
	for n, entry := range entries {
		i := slices.IndexFunc(table, func(shape Shape) bool { return shape.Name == entry.Name })
		if i < 0 {
			i, table = len(table), append(table, Shape{Name: entry.Name, Transport: "GPUDirect", FirstInterface: 1})
		}
		if err := entry.applyTo(&table[i]); err != nil {
			return nil, fmt.Errorf("%s: entry %d (%s): %w", name, n+1, entry.Name, err)
		}
	}
	return table, nil
}

func readShapeEntries(input io.Reader) ([]shapeEntry, error) {
	text, err := io.ReadAll(io.LimitReader(opener.Open(input), maxShapeFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxShapeFileBytes {
		return nil, fmt.Errorf("larger than %d KiB", maxShapeFileBytes>>10)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	var entries []shapeEntry
	for {
		var more []shapeEntry
		switch err := decoder.Decode(&more); {
		case errors.Is(err, io.EOF) && len(entries) > 0:
			return entries, nil
		case errors.Is(err, io.EOF):
			return nil, errors.New("holds no shapes")
		case err != nil:
			plain := strings.NewReplacer("yaml: unmarshal errors:\n  ", "", "yaml: ", "", " in type gke.shapeEntry", "", "[]gke.shapeEntry", "a list of shapes", "gke.shapeEntry", "a shape")
			return nil, errors.New(plain.Replace(err.Error()))
		}
		entries = append(entries, more...)
	}
}

func overlay[T any](field, value *T) {
	if value != nil {
		*field = *value
	}
}

func (e shapeEntry) applyTo(shape *Shape) error {
	overlay(&shape.Accelerator, e.Accelerator)
	overlay(&shape.Transport, e.Transport)
	overlay(&shape.Mode, e.Mode)
	overlay(&shape.NICs, e.NICs)
	overlay(&shape.FirstInterface, e.FirstInterface)
	if e.Slots != nil {
		shape.Slots = nil
		for _, text := range *e.Slots {
			slot, err := parseSlot(text)
			if err != nil {
				return err
			}
			shape.Slots = append(shape.Slots, slot)
		}
	}
	return shape.validate()
}

func (s Shape) validate() error {
	switch {
	case s.Name == "":
		return errors.New("name is missing")
	case s.Mode != NetDevice && s.Mode != RDMA:
		return fmt.Errorf("deviceMode is %q; it must be NetDevice or RDMA", s.Mode)
	case s.NICs < 1 || s.NICs > maxNICs:
		return fmt.Errorf("nics must be from 1 to %d", maxNICs)
	case s.FirstInterface < 1 || s.FirstInterface > maxNICs:
		return fmt.Errorf("firstInterface must be from 1 to %d", maxNICs)
	case len(s.Slots) > 0 && len(s.Slots) != s.NICs:
		return fmt.Errorf("%d slots for %d NICs; give one each, or 'slots: []'", len(s.Slots), s.NICs)
	case len(repeated(s.Slots)) > 0:
		return fmt.Errorf("slot %s is listed twice", repeated(s.Slots)[0])
	}
	return nil
}
