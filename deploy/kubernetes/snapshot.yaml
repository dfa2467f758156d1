# Takes one snapshot of every node, into its pod's log. Add a nodeSelector if only
# some nodes have RDMA adapters.
#
#   kubectl apply -f snapshot.yaml
#   kubectl -n reachwire rollout status daemonset/reachwire-snapshot
#   kubectl -n reachwire logs --prefix --tail=-1 -l app.kubernetes.io/name=reachwire-snapshot > fleet.jsonl
#   kubectl -n reachwire delete daemonset/reachwire-snapshot
apiVersion: v1
kind: Namespace
metadata:
  name: reachwire
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: reachwire-snapshot
  namespace: reachwire
spec:
  # An adapter has 10 s to answer, so by then the snapshot is in the log.
  minReadySeconds: 15
  selector:
    matchLabels:
      app.kubernetes.io/name: reachwire-snapshot
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 100%
  template:
    metadata:
      labels:
        app.kubernetes.io/name: reachwire-snapshot
    spec:
      # A pod's own namespaces hide the node's GIDs and routes.
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 1
      tolerations:
        - operator: Exists
      containers:
        - name: snapshot
          image: reachwire:latest
          imagePullPolicy: IfNotPresent
          command: [/usr/bin/reachwire, snapshot, --name=$(NODE_NAME), --wait]
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          resources:
            requests:
              cpu: 10m
              memory: 32Mi
            limits:
              memory: 128Mi
          securityContext:
            # Only so can a container open /dev/infiniband without taking adapters from
            # jobs. Otherwise the snapshot would say that UCX can open none of them.
            privileged: true
            runAsNonRoot: true
            runAsUser: 65534
            readOnlyRootFilesystem: true
