# Runs "reachwire monitor" on every node, and serves metrics on port 9464 of the
# node's address. Add a nodeSelector if only some nodes have RDMA adapters.
apiVersion: v1
kind: Namespace
metadata:
  name: reachwire
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: reachwire-monitor
  namespace: reachwire
data:
  # Replace this with the output of "reachwire health --init" on a good node.
  manifest.yaml: |
    version: 1
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: reachwire-monitor
  namespace: reachwire
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: reachwire-monitor
  template:
    metadata:
      labels:
        app.kubernetes.io/name: reachwire-monitor
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      # A pod's own namespaces hide the node's GIDs, and the queue pairs of other pods.
      hostNetwork: true
      hostPID: true
      dnsPolicy: ClusterFirstWithHostNet
      automountServiceAccountToken: false
      tolerations:
        - operator: Exists
      containers:
        - name: monitor
          image: reachwire:latest
          imagePullPolicy: IfNotPresent
          command: [/usr/bin/reachwire, monitor]
          args:
            - --listen=[$(NODE_IP)]:9464
            - --host-name=$(NODE_NAME)
            - --manifest=/etc/reachwire/manifest.yaml
          env:
            - name: NODE_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.hostIP
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          ports:
            - name: metrics
              containerPort: 9464
          readinessProbe:
            httpGet:
              path: /metrics
              port: metrics
          resources:
            requests:
              cpu: 10m
              memory: 48Mi
            limits:
              memory: 128Mi
          securityContext:
            runAsNonRoot: true
            runAsUser: 65534
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            - name: manifest
              mountPath: /etc/reachwire
              readOnly: true
      volumes:
        - name: manifest
          configMap:
            name: reachwire-monitor
