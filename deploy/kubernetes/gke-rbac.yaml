# All that "reachwire gke" needs: to list three kinds of cluster-scoped object.
# Run a pod as this service account, or bind the role to a person:
#   kubectl create clusterrolebinding NAME --clusterrole reachwire-gke --user USER
apiVersion: v1
kind: Namespace
metadata:
  name: reachwire
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: reachwire-gke
  namespace: reachwire
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: reachwire-gke
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
  - apiGroups: [networking.gke.io]
    resources: [networks, gkenetworkparamsets]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: reachwire-gke
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: reachwire-gke
subjects:
  - kind: ServiceAccount
    name: reachwire-gke
    namespace: reachwire
