# All that "reachwire topology" needs. Keep the bindings for what you use:
#   reachwire-topology-read    the source "cluster", and any --dry-run or --apply
#   reachwire-topology-labels  --format labels --apply
#   reachwire-topology-nfd     --format nfd, with --dry-run or --apply
apiVersion: v1
kind: Namespace
metadata:
  name: reachwire
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: reachwire-topology
  namespace: reachwire
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: reachwire-topology-read
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: reachwire-topology-read
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reachwire-topology-read}
subjects:
  - {kind: ServiceAccount, name: reachwire-topology, namespace: reachwire}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: reachwire-topology-labels
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: reachwire-topology-labels
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reachwire-topology-labels}
subjects:
  - {kind: ServiceAccount, name: reachwire-topology, namespace: reachwire}
---
# These two go in nfd-master's namespace. Leave them out if NFD is not installed.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: reachwire-topology-nfd
  namespace: node-feature-discovery
rules:
  - apiGroups: [nfd.k8s-sigs.io]
    resources: [nodefeatures, nodefeaturegroups]
    verbs: [list, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: reachwire-topology-nfd
  namespace: node-feature-discovery
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reachwire-topology-nfd}
subjects:
  - {kind: ServiceAccount, name: reachwire-topology, namespace: reachwire}
