package wireuptest

import "github.com/reachwire/reachwire/internal/testkit/hostgen"

// A Shape is a machine as its vendor builds it, with its PCI tree and the ports that are no rails.
type Shape string

const (
	// DGXH100 has 8 GPUs and rails, two InfiniBand ports for storage, and two bonded Ethernet ports for management.
	DGXH100 = Shape(hostgen.DGXH100)
	// HGXB200 has 8 GPUs and rails, four InfiniBand functions that manage its NVSwitches, and two
	// BlueField-3 with one port in use on each: storage and management.
	HGXB200 = Shape(hostgen.HGXB200)
	// GB200 is a compute tray with 4 GPUs and rails, and two BlueField-3 for storage and management.
	// Each 18 trays share an NVLink domain.
	GB200 = Shape(hostgen.GB200)
	// EFAInstance is AWS's p5.48xlarge: 8 GPUs with four EFA devices each. It ignores the Network.
	EFAInstance = Shape(hostgen.EFAInstance)
	// PodWithVFs has 4 GPUs of a DGX H100, and a virtual function of each one's rail.
	PodWithVFs = Shape(hostgen.PodWithVFs)
	// DualPortCPU has no GPU, and one ConnectX-6 whose second port has no cable.
	DualPortCPU = Shape(hostgen.DualPortCPU)
)

func (c Cluster) generator() hostgen.Cluster {
	return hostgen.Cluster{Network: hostgen.Network(c.Network), Rails: c.Rails, GPUs: c.GPUs, Shape: hostgen.Shape(c.Shape)}
}

// ComputePorts returns each host's rails, as UCX names them: mlx5_0:1.
func (c Cluster) ComputePorts() []string { return c.generator().Ports(hostgen.Compute) }

// StoragePorts returns each host's ports to the storage network.
func (c Cluster) StoragePorts() []string { return c.generator().Ports(hostgen.Storage) }

// ManagementPorts returns each host's RDMA ports that carry its default route.
func (c Cluster) ManagementPorts() []string { return c.generator().Ports(hostgen.Management) }
