package gketest

import (
	"slices"
	"strings"
)

// A Scenario is a cluster, a workload and the right answer.
type Scenario struct {
	Name    string
	Cluster *Cluster
	// Runtime is a manifest, and Expect a shape. Either may be empty.
	Runtime, Expect string
	Status          string
	// Findings are "code subject", in order.
	Findings []string
	// Says are texts that the findings must hold.
	Says []string
	// Suggests is the corrected annotation, or empty if there must be none.
	Suggests string
}

// The usual names of GPU networks.
var (
	GPUNICs = Series("gpu-nic", 0, 8)
	vpcs    = Series("vpc", 1, 8)
	demo    = Series("demo2-gpu-nic-", 5, 8)
	rdma    = Series("rdma-", 0, 8)
)

// Healthy returns a cluster with one pool, "gpu", of a shape whose networks are all in NetDevice mode.
func Healthy(shape string, networks ...string) *Cluster {
	c := &Cluster{}
	c.AddNetworks("NetDevice", networks...)
	c.AddPool("gpu", shape, networks...)
	c.AddPool("cpu", "e2-standard-4")
	return c
}

func with(c *Cluster, changes ...func(*Cluster)) *Cluster {
	for _, change := range changes {
		change(c)
	}
	return c
}

func mega(changes ...func(*Cluster)) *Cluster { return with(Healthy(Mega, GPUNICs...), changes...) }
func roce(changes ...func(*Cluster)) *Cluster { return with(with(&Cluster{}, addRoCE), changes...) }

func addRoCE(c *Cluster) {
	c.AddNetworks("NetDevice", "gvnic-1")
	c.AddNetworks("RDMA", rdma...)
	c.AddPool("roce", A4, after("gvnic-1", rdma)...)
}

func addTCPX(c *Cluster) {
	c.AddNetworks("NetDevice", vpcs[:4]...)
	c.AddPool("tcpx", High, vpcs[:4]...)
}

func after(first string, names []string) []string { return slices.Concat([]string{first}, names) }
func runtime(networks ...string) string           { return Runtime(Interfaces(1, networks...), nil) }
func noNodes(c *Cluster)                          { c.Nodes = nil }
func noNetworks(c *Cluster)                       { c.Networks = nil }
func texts(list ...string) []string               { return list }

// rebuild gives the first two nodes these networks.
func rebuild(networks []string) func(*Cluster) {
	return func(c *Cluster) { c.Nodes[0].Networks, c.Nodes[1].Networks = networks, networks }
}

func gvnicFirst(networks []string) func(*Cluster) {
	return func(c *Cluster) {
		c.AddNetworks("NetDevice", "gvnic")
		rebuild(after("gvnic", networks))(c)
	}
}

func unready(name string) func(*Cluster) {
	return func(c *Cluster) { c.Network(name).Reason = "QuotaExceeded" }
}

func unbound(name string) func(*Cluster) {
	return func(c *Cluster) { c.Network(name).NoParamSet, c.Network(name).Reason = true, "ParamsNotReady" }
}

func mode(name, mode string) func(*Cluster) {
	return func(c *Cluster) { c.Network(name).Mode = mode }
}

func edit(name string, change func(network, paramSet Object)) func(*Cluster) {
	return func(c *Cluster) { c.Network(name).Edit = change }
}

func annotate(key string, value any, nodes ...int) func(*Cluster) {
	return func(c *Cluster) {
		for _, i := range nodes {
			c.Nodes[i].Annotations = Object{"networking.gke.io/" + key: value}
		}
	}
}

func label(labels Object) func(*Cluster) {
	return func(c *Cluster) { c.Nodes[0].Labels, c.Nodes[1].Labels = labels, labels }
}

const (
	displaced   = "nic-slot-displaced gpu-1 and 1 more"
	mismatch    = "network-name-mismatch TrainingRuntime/train"
	noSlots     = "gke-unverified slots"
	missing     = "networks-missing cluster"
	accelerator = "cloud.google.com/gke-accelerator"
)

// Scenarios returns new copies of all the scenarios.
func Scenarios() []Scenario {
	return slices.Concat(healthyScenarios(), slotScenarios(), networkScenarios(), nameScenarios(), edgeScenarios())
}

func healthyScenarios() []Scenario {
	secondFabric := func(c *Cluster) { c.AddNetworks("NetDevice", demo...); c.AddPool("other", Mega, demo...) }
	sharedTCPX := func(c *Cluster) { c.AddPool("tcpx", High, GPUNICs[:4]...) }
	stale := func(c *Cluster) { c.AddNetworks("NetDevice", "old"); unready("old")(c) }
	scenarios := []Scenario{
		{Name: "TCPXO", Cluster: mega(), Runtime: runtime(GPUNICs...), Expect: Mega},
		{Name: "TCPXO without a workload", Cluster: mega()},
		{Name: "four NICs", Cluster: Healthy(High, vpcs[:4]...), Runtime: runtime(vpcs[:4]...)},
		{Name: "vpc1 to vpc8", Cluster: Healthy(Mega, vpcs...), Runtime: runtime(vpcs...)},
		{Name: "RoCE with its gVNIC", Cluster: roce(), Runtime: runtime(after("gvnic-1", rdma)...)},
		{Name: "RoCE workload without the gVNIC", Cluster: roce(), Runtime: Runtime(Interfaces(2, rdma...), nil)},
		{Name: "mixed pools", Cluster: mega(addTCPX, addRoCE)},
		{Name: "mixed pools, TCPXO workload", Cluster: mega(addTCPX, addRoCE, secondFabric), Runtime: runtime(GPUNICs...)},
		{Name: "mixed pools, TCPX workload", Cluster: mega(addTCPX, addRoCE), Runtime: runtime(vpcs[:4]...), Expect: Mega},
		{Name: "pools that share networks, small workload", Cluster: mega(sharedTCPX), Runtime: runtime(GPUNICs[:4]...)},
		{Name: "pools that share networks, large workload", Cluster: mega(sharedTCPX), Runtime: runtime(GPUNICs...)},
		{Name: "an unused Network is unready", Cluster: mega(stale), Runtime: runtime(GPUNICs...)},
		{Name: "shape from the accelerator", Cluster: mega(label(Object{"node.kubernetes.io/instance-type": nil, accelerator: "nvidia-h100-mega-80gb"}))},
		{Name: "kind in lower case", Cluster: mega(edit("gpu-nic0", func(n, _ Object) { reference(n)["kind"] = "gkenetworkparamset" }))},
	}
	for i := range scenarios {
		scenarios[i].Status = "usable"
	}
	return scenarios
}

func reference(network Object) Object { return network["spec"].(Object)["parametersRef"].(Object) }

func unusable(scenarios ...Scenario) []Scenario {
	for i := range scenarios {
		scenarios[i].Status = "unusable"
	}
	return scenarios
}

func slotScenarios() []Scenario {
	oneBad := func(c *Cluster) { c.AddNetworks("NetDevice", "gvnic"); c.Nodes[1].Networks = after("gvnic", GPUNICs) }
	story := texts("7 of 8", "0000:06:00.0 holds gvnic", "0000:00:0d.0", "gpu-nic7", "Pool gpu", "node-pools describe gpu")
	return unusable(
		Scenario{Name: "displaced", Cluster: mega(gvnicFirst(GPUNICs)), Runtime: runtime(GPUNICs...), Findings: texts(displaced), Says: story},
		Scenario{Name: "displaced, no workload", Cluster: mega(gvnicFirst(GPUNICs)), Findings: texts(displaced), Says: story},
		Scenario{Name: "displaced, workload names the gVNIC too", Cluster: mega(gvnicFirst(GPUNICs)), Runtime: runtime(after("gvnic", GPUNICs)...), Findings: texts(displaced), Says: story},
		Scenario{Name: "one node displaced", Cluster: mega(oneBad, addTCPX), Findings: texts("nic-slot-displaced gpu-2"), Says: story},
		Scenario{Name: "gVNIC and seven", Cluster: mega(gvnicFirst(GPUNICs[:7])), Runtime: runtime(GPUNICs...), Findings: texts(displaced), Says: texts("7 of 8", "holds gvnic", "gpu-nic7")},
		Scenario{Name: "empty slot", Cluster: mega(rebuild(GPUNICs[:7])), Runtime: runtime(GPUNICs...), Findings: texts(displaced), Says: texts("7 of 8", "0000:8e:00.0 has no NIC")},
		Scenario{Name: "TCPX displaced", Cluster: with(Healthy(High, vpcs[:4]...), gvnicFirst(vpcs[:4])), Findings: texts(displaced), Says: texts("3 of 4")},
		Scenario{Name: "RoCE with seven", Cluster: roce(rebuild(after("gvnic-1", rdma[:7]))), Findings: texts("nic-slot-displaced roce-1 and 1 more"), Says: texts("7 of 8")},
		Scenario{Name: "a NIC in a subnet with no Network", Cluster: mega(rebuild(after("unknown", GPUNICs[:7]))), Runtime: runtime(GPUNICs...), Findings: texts("network-not-attached gpu-1 and 1 more"), Says: texts("gpu-nic7")},
		Scenario{
			Name: "all three", Cluster: with(Healthy(Mega, demo...), gvnicFirst(demo), unbound(demo[2]), unready(demo[4])), Runtime: runtime(GPUNICs...),
			Findings: texts(displaced, mismatch, "paramset-binding-broken "+demo[2], "network-not-ready "+demo[4]), Suggests: Interfaces(1, demo...),
		},
	)
}

func networkScenarios() []Scenario {
	broken := func(name, says string, change func(*Cluster)) Scenario {
		return Scenario{Name: name, Cluster: mega(change), Runtime: runtime(GPUNICs...), Findings: texts("paramset-binding-broken gpu-nic3"), Says: texts(says)}
	}
	edited := func(name, says string, change func(network, paramSet Object)) Scenario {
		return broken(name, says, edit("gpu-nic3", change))
	}
	notReady := texts("network-not-ready gpu-nic3")
	return unusable(
		Scenario{Name: "unready", Cluster: mega(unready("gpu-nic3")), Runtime: runtime(GPUNICs...), Findings: notReady, Says: texts("QuotaExceeded", "kubectl describe network gpu-nic3")},
		Scenario{Name: "unready, no workload", Cluster: mega(unready("gpu-nic3")), Expect: Mega, Findings: notReady},
		Scenario{Name: "unready in another pool", Cluster: mega(unready("gpu-nic3"), addTCPX), Runtime: runtime(vpcs[:4]...), Findings: notReady},
		Scenario{Name: "no status", Cluster: mega(edit("gpu-nic3", func(n, _ Object) { delete(n, "status") })), Findings: notReady, Says: texts("no Ready condition")},
		broken("missing ParamSet", "gpu-nic3-params, which does not exist", unbound("gpu-nic3")),
		broken("missing ParamSet, stale True", "does not exist", func(c *Cluster) { c.Network("gpu-nic3").NoParamSet = true }),
		broken("no deviceMode", "no deviceMode", mode("gpu-nic3", "")),
		broken("wrong deviceMode", "needs NetDevice", mode("gpu-nic3", "RDMA")),
		edited("no parametersRef", "no parametersRef", func(n, _ Object) { n["spec"] = Object{"type": "Device"} }),
		edited("wrong group", "example.com", func(n, _ Object) { reference(n)["group"] = "example.com" }),
		edited("ParamSet not ready", "SubnetNotFound", func(_, p Object) { p["status"] = Status(Condition("Ready", "False", "SubnetNotFound")) }),
		edited("ParamsReady False", "GNPDeleted", func(n, _ Object) { n["status"] = Status(Condition("ParamsReady", "False", "GNPDeleted")) }),
		Scenario{Name: "RoCE wrong mode", Cluster: roce(mode("rdma-0", "NetDevice")), Findings: texts("paramset-binding-broken rdma-0"), Says: texts("needs RDMA")},
		Scenario{Name: "RoCE wrong mode, workload", Cluster: roce(mode("rdma-7", "NetDevice")), Runtime: runtime(after("gvnic-1", rdma)...), Findings: texts("paramset-binding-broken rdma-7")},
		Scenario{Name: "RoCE unready", Cluster: roce(unready("rdma-2")), Runtime: Runtime(Interfaces(2, rdma...), nil), Findings: texts("network-not-ready rdma-2")},
		Scenario{Name: "GPU nodes and no Networks", Cluster: mega(noNetworks), Findings: texts(missing), Says: texts("--enable-multi-networking")},
		Scenario{Name: "seven Networks", Cluster: mega(func(c *Cluster) { c.Network("gpu-nic3").NoObject = true }), Findings: texts(missing), Says: texts("1 of the 8")},
		Scenario{Name: "expected, and too few", Cluster: with(Healthy(High, vpcs[:4]...), noNodes), Expect: Mega, Findings: texts(missing, noSlots)},
		Scenario{Name: "expected, and empty", Cluster: &Cluster{}, Expect: High, Findings: texts(missing, noSlots)},
	)
}

func nameScenarios() []Scenario {
	backwards := slices.Clone(demo)
	slices.Reverse(backwards)
	right := Interfaces(1, GPUNICs...)
	return unusable(
		Scenario{Name: "other names, in slot order", Cluster: Healthy(Mega, backwards...), Runtime: runtime(GPUNICs...), Findings: texts(mismatch), Says: texts("gpu-nic0", demo[0]), Suggests: Interfaces(1, backwards...)},
		Scenario{Name: "other names, no nodes", Cluster: with(Healthy(Mega, backwards...), gvnicFirst(demo), noNodes), Runtime: runtime(GPUNICs...), Findings: texts(mismatch, noSlots), Suggests: Interfaces(1, demo...)},
		Scenario{Name: "other names, mixed pools", Cluster: with(Healthy(Mega, demo...), addTCPX, addRoCE), Runtime: runtime(GPUNICs[:4]...), Findings: texts(mismatch), Suggests: Interfaces(1, vpcs[:4]...)},
		Scenario{Name: "one typo", Cluster: mega(), Runtime: runtime(after("gpu-nic00", GPUNICs[1:])...), Findings: texts(mismatch), Suggests: right},
		Scenario{Name: "a name twice", Cluster: mega(), Runtime: runtime(after("gpu-nic1", GPUNICs[1:])...), Findings: texts(mismatch), Says: texts("twice: gpu-nic1"), Suggests: right},
		Scenario{Name: "too few", Cluster: mega(), Runtime: runtime(GPUNICs[:7]...), Findings: texts(mismatch), Says: texts("7 of 8"), Suggests: right},
		Scenario{Name: "too few for the nodeSelector", Cluster: mega(noNodes), Runtime: Runtime(Interfaces(1, GPUNICs[:4]...), Object{accelerator: "nvidia-h100-mega-80gb"}), Findings: texts(mismatch, noSlots), Suggests: right},
		Scenario{Name: "RoCE, other names", Cluster: roce(), Runtime: runtime(after("nic", vpcs)...), Findings: texts(mismatch), Suggests: Interfaces(1, after("gvnic-1", rdma)...)},
		Scenario{Name: "RoCE, other names, no nodes", Cluster: roce(noNodes), Runtime: Runtime(Interfaces(2, vpcs...), nil), Findings: texts(mismatch, noSlots), Suggests: Interfaces(2, rdma...)},
		Scenario{Name: "RoCE, gVNIC and seven", Cluster: roce(), Runtime: runtime(after("gvnic-1", rdma[:7])...), Findings: texts(mismatch), Says: texts("7 of 8"), Suggests: Interfaces(1, after("gvnic-1", rdma)...)},
		Scenario{Name: "names and no Networks", Cluster: mega(noNetworks), Runtime: runtime(GPUNICs...), Expect: Mega, Findings: texts(mismatch), Says: texts("--enable-multi-networking")},
	)
}

func edgeScenarios() []Scenario {
	unwired := Runtime(Interfaces(1), nil)
	notWired := "runtime-not-wired runtime.json"
	opaque := Runtime(strings.Replace(Interfaces(1, GPUNICs...), `"network":"gpu-nic7"`, `"interface":"last"`, 1), nil)
	small := label(Object{"node.kubernetes.io/instance-type": "a3-highgpu-2g", accelerator: "nvidia-h100-80gb"})
	skip := texts("not-applicable cluster")
	return []Scenario{
		{Name: "no GPUs", Cluster: Healthy("n2-standard-8"), Runtime: unwired, Status: "skipped", Findings: skip},
		{Name: "a small A3", Cluster: with(Healthy(High), small), Status: "skipped", Findings: skip, Says: texts("a3-highgpu-2g")},
		{Name: "managed RDMA", Cluster: with(Healthy(A4), label(Object{"cloud.google.com/gke-networking-dra-driver": "true"})), Status: "skipped", Findings: skip, Says: texts("out of scope")},
		{Name: "unknown shape", Cluster: mega(small), Runtime: runtime(GPUNICs...), Status: "blocked", Findings: texts("gke-blocked cluster", noSlots, "gke-unverified gpu-1 and 1 more")},
		{Name: "one node of an unknown shape", Cluster: mega(func(c *Cluster) { c.Nodes[1].Shape = "a9" }), Status: "usable", Findings: texts("gke-unverified gpu-2"), Says: texts("a9")},
		{Name: "not wired", Cluster: mega(), Runtime: unwired, Status: "usable", Findings: texts(notWired), Suggests: Interfaces(1, GPUNICs...)},
		{Name: "not wired, and faulty", Cluster: mega(gvnicFirst(GPUNICs), unready("gpu-nic3")), Runtime: unwired, Status: "unusable", Findings: texts(displaced, "network-not-ready gpu-nic3", notWired), Suggests: Interfaces(1, GPUNICs...)},
		{Name: "scaled to zero", Cluster: mega(noNodes), Runtime: runtime(GPUNICs...), Status: "usable", Findings: texts(noSlots)},
		{Name: "scaled to zero beside another pool", Cluster: mega(noNodes, addTCPX), Runtime: runtime(GPUNICs...), Status: "usable", Findings: texts(noSlots)},
		{Name: "one node lacks nic-info", Cluster: mega(annotate("nic-info", nil, 1)), Runtime: runtime(GPUNICs...), Status: "usable", Findings: texts("gke-unverified gpu-2")},
		{Name: "a network is not up", Cluster: mega(annotate("network-status", "[]", 1)), Status: "usable", Findings: texts("gke-unverified gpu-2")},
		{Name: "all lack nic-info", Cluster: mega(annotate("nic-info", nil, 0, 1)), Status: "blocked", Findings: texts("gke-blocked cluster", "gke-unverified gpu-1 and 1 more")},
		{Name: "malformed annotation", Cluster: mega(annotate("nic-info", "[{", 1)), Status: "blocked", Findings: texts("gke-blocked gpu-2")},
		{Name: "a NetworkInterface entry", Cluster: mega(), Runtime: opaque, Status: "usable", Findings: texts("gke-unverified TrainingRuntime/train"), Says: texts("last")},
	}
}
