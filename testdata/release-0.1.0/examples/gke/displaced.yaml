# Made up, in the form of: kubectl get nodes,networks,gkenetworkparamsets -o yaml
apiVersion: v1
items:
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      networking.gke.io/nic-info: '[{"birthIP":"10.0.0.4","pciAddress":"0000:00:0c.0","birthName":"eth0"},{"birthIP":"10.0.16.4","pciAddress":"0000:06:00.0","birthName":"eth1"},{"birthIP":"10.0.32.4","pciAddress":"0000:07:00.0","birthName":"eth2"},{"birthIP":"10.0.48.4","pciAddress":"0000:0d:00.0","birthName":"eth3"},{"birthIP":"10.0.64.4","pciAddress":"0000:0e:00.0","birthName":"eth4"},{"birthIP":"10.0.80.4","pciAddress":"0000:86:00.0","birthName":"eth5"},{"birthIP":"10.0.96.4","pciAddress":"0000:87:00.0","birthName":"eth6"},{"birthIP":"10.0.112.4","pciAddress":"0000:8d:00.0","birthName":"eth7"},{"birthIP":"10.0.128.4","pciAddress":"0000:8e:00.0","birthName":"eth8"}]'
      networking.gke.io/north-interfaces: '[{"network":"demo-gpu-nic-0","ipAddress":"10.0.16.4"},{"network":"demo-gpu-nic-1","ipAddress":"10.0.32.4"},{"network":"demo-gpu-nic-2","ipAddress":"10.0.48.4"},{"network":"demo-gpu-nic-3","ipAddress":"10.0.64.4"},{"network":"demo-gpu-nic-4","ipAddress":"10.0.80.4"},{"network":"demo-gpu-nic-5","ipAddress":"10.0.96.4"},{"network":"demo-gpu-nic-6","ipAddress":"10.0.112.4"},{"network":"demo-gpu-nic-7","ipAddress":"10.0.128.4"}]'
    labels:
      cloud.google.com/gke-nodepool: a3
      node.kubernetes.io/instance-type: a3-megagpu-8g
    name: gke-demo-a3-5f1c-k2vq
  status:
    addresses: [{address: 10.0.0.4, type: InternalIP}]
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      networking.gke.io/nic-info: '[{"birthIP":"10.0.0.5","pciAddress":"0000:00:0c.0","birthName":"eth0"},{"birthIP":"10.0.16.5","pciAddress":"0000:06:00.0","birthName":"eth1"},{"birthIP":"10.0.32.5","pciAddress":"0000:07:00.0","birthName":"eth2"},{"birthIP":"10.0.48.5","pciAddress":"0000:0d:00.0","birthName":"eth3"},{"birthIP":"10.0.64.5","pciAddress":"0000:0e:00.0","birthName":"eth4"},{"birthIP":"10.0.80.5","pciAddress":"0000:86:00.0","birthName":"eth5"},{"birthIP":"10.0.96.5","pciAddress":"0000:87:00.0","birthName":"eth6"},{"birthIP":"10.0.112.5","pciAddress":"0000:8d:00.0","birthName":"eth7"},{"birthIP":"10.0.128.5","pciAddress":"0000:8e:00.0","birthName":"eth8"},{"birthIP":"10.0.144.5","pciAddress":"0000:00:0d.0","birthName":"eth9"}]'
      networking.gke.io/north-interfaces: '[{"network":"storage","ipAddress":"10.0.16.5"},{"network":"demo-gpu-nic-0","ipAddress":"10.0.32.5"},{"network":"demo-gpu-nic-1","ipAddress":"10.0.48.5"},{"network":"demo-gpu-nic-2","ipAddress":"10.0.64.5"},{"network":"demo-gpu-nic-3","ipAddress":"10.0.80.5"},{"network":"demo-gpu-nic-4","ipAddress":"10.0.96.5"},{"network":"demo-gpu-nic-5","ipAddress":"10.0.112.5"},{"network":"demo-gpu-nic-6","ipAddress":"10.0.128.5"},{"network":"demo-gpu-nic-7","ipAddress":"10.0.144.5"}]'
    labels:
      cloud.google.com/gke-nodepool: a3-new
      node.kubernetes.io/instance-type: a3-megagpu-8g
    name: gke-demo-a3-new-90be-x7ht
  status:
    addresses: [{address: 10.0.0.5, type: InternalIP}]
- apiVersion: networking.gke.io/v1
  kind: Network
  metadata: {name: demo-gpu-nic-0}
  spec:
    parametersRef: {group: networking.gke.io, kind: GKENetworkParamSet, name: demo-gpu-nic-0}
    type: Device
  status:
    conditions: [{status: "True", type: ParamsReady}, {status: "True", type: Ready}]
- apiVersion: networking.gke.io/v1
  kind: Network
  metadata: {name: demo-gpu-nic-1}
  spec:
    parametersRef: {group: networking.gke.io, kind: GKENetworkParamSet, name: demo-gpu-nic-1}
    type: Device
  status:
    conditions: [{status: "True", type: ParamsReady}, {status: "True", type: Ready}]
- apiVersion: networking.gke.io/v1
  kind: Network
  metadata: {name: demo-gpu-nic-2}
  spec:
    parametersRef: {group: networking.gke.io, kind: GKENetworkParamSet, name: demo-gpu-nic-2}
    type: Device
  status:
    conditions: [{status: "True", type: ParamsReady}, {status: "True", type: Ready}]
- apiVersion: networking.gke.io/v1
  kind: Network
  metadata: {name: demo-gpu-nic-3}
  spec:
    parametersRef: {group: networking.gke.io, kind: GKENetworkParamSet, name: demo-gpu-nic-3}
    type: Device
  status:
    conditions: [{status: "True", type: ParamsReady}, {status: "True", type: Ready}]
- apiVersion: networking.gke.io/v1
  kind: Network
  metadata: {name: demo-gpu-nic-4}
  spec:
    parametersRef: {group: networking.gke.io, kind: GKENetworkParamSet, name: demo-gpu-nic-4}
    type: Device
  status:
    conditions: [{status: "True", type: ParamsReady}, {status: "True", type: Ready}]
- apiVersion: networking.gke.io/v1
  kind: Network
  metadata: {name: demo-gpu-nic-5}
  spec:
    parametersRef: {group: networking.gke.io, kind: GKENetworkParamSet, name: demo-gpu-nic-5}
    type: Device
  status:
    conditions: [{status: "True", type: ParamsReady}, {status: "True", type: Ready}]
- apiVersion: networking.gke.io/v1
  kind: Network
  metadata: {name: demo-gpu-nic-6}
  spec:
    parametersRef: {group: networking.gke.io, kind: GKENetworkParamSet, name: demo-gpu-nic-6}
    type: Device
  status:
    conditions: [{status: "True", type: ParamsReady}, {status: "True", type: Ready}]
- apiVersion: networking.gke.io/v1
  kind: Network
  metadata: {name: demo-gpu-nic-7}
  spec:
    parametersRef: {group: networking.gke.io, kind: GKENetworkParamSet, name: demo-gpu-nic-7}
    type: Device
  status:
    conditions: [{status: "True", type: ParamsReady}, {status: "True", type: Ready}]
- apiVersion: networking.gke.io/v1
  kind: Network
  metadata: {name: storage}
  spec:
    parametersRef: {group: networking.gke.io, kind: GKENetworkParamSet, name: storage}
    type: Device
  status:
    conditions: [{status: "True", type: ParamsReady}, {status: "True", type: Ready}]
- apiVersion: networking.gke.io/v1
  kind: GKENetworkParamSet
  metadata: {name: demo-gpu-nic-0}
  spec: {deviceMode: NetDevice, vpc: demo-gpu-nic-0-net, vpcSubnet: demo-gpu-nic-0-sub}
  status:
    conditions: [{status: "True", type: Ready}]
- apiVersion: networking.gke.io/v1
  kind: GKENetworkParamSet
  metadata: {name: demo-gpu-nic-1}
  spec: {deviceMode: NetDevice, vpc: demo-gpu-nic-1-net, vpcSubnet: demo-gpu-nic-1-sub}
  status:
    conditions: [{status: "True", type: Ready}]
- apiVersion: networking.gke.io/v1
  kind: GKENetworkParamSet
  metadata: {name: demo-gpu-nic-2}
  spec: {deviceMode: NetDevice, vpc: demo-gpu-nic-2-net, vpcSubnet: demo-gpu-nic-2-sub}
  status:
    conditions: [{status: "True", type: Ready}]
- apiVersion: networking.gke.io/v1
  kind: GKENetworkParamSet
  metadata: {name: demo-gpu-nic-3}
  spec: {deviceMode: NetDevice, vpc: demo-gpu-nic-3-net, vpcSubnet: demo-gpu-nic-3-sub}
  status:
    conditions: [{status: "True", type: Ready}]
- apiVersion: networking.gke.io/v1
  kind: GKENetworkParamSet
  metadata: {name: demo-gpu-nic-4}
  spec: {deviceMode: NetDevice, vpc: demo-gpu-nic-4-net, vpcSubnet: demo-gpu-nic-4-sub}
  status:
    conditions: [{status: "True", type: Ready}]
- apiVersion: networking.gke.io/v1
  kind: GKENetworkParamSet
  metadata: {name: demo-gpu-nic-5}
  spec: {deviceMode: NetDevice, vpc: demo-gpu-nic-5-net, vpcSubnet: demo-gpu-nic-5-sub}
  status:
    conditions: [{status: "True", type: Ready}]
- apiVersion: networking.gke.io/v1
  kind: GKENetworkParamSet
  metadata: {name: demo-gpu-nic-6}
  spec: {deviceMode: NetDevice, vpc: demo-gpu-nic-6-net, vpcSubnet: demo-gpu-nic-6-sub}
  status:
    conditions: [{status: "True", type: Ready}]
- apiVersion: networking.gke.io/v1
  kind: GKENetworkParamSet
  metadata: {name: demo-gpu-nic-7}
  spec: {deviceMode: NetDevice, vpc: demo-gpu-nic-7-net, vpcSubnet: demo-gpu-nic-7-sub}
  status:
    conditions: [{status: "True", type: Ready}]
- apiVersion: networking.gke.io/v1
  kind: GKENetworkParamSet
  metadata: {name: storage}
  spec: {deviceMode: NetDevice, vpc: storage-net, vpcSubnet: storage-sub}
  status:
    conditions: [{status: "True", type: Ready}]
kind: List
