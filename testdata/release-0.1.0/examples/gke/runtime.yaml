# A workload that suits cluster.yaml.
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainingRuntime
metadata:
  name: train
spec:
  template:
    spec:
      replicatedJobs:
        - name: node
          template:
            spec:
              template:
                metadata:
                  annotations:
                    networking.gke.io/default-interface: eth0
                    networking.gke.io/interfaces: |
                      [
                        {"interfaceName":"eth0","network":"default"},
                        {"interfaceName":"eth1","network":"demo-gpu-nic-0"},
                        {"interfaceName":"eth2","network":"demo-gpu-nic-1"},
                        {"interfaceName":"eth3","network":"demo-gpu-nic-2"},
                        {"interfaceName":"eth4","network":"demo-gpu-nic-3"},
                        {"interfaceName":"eth5","network":"demo-gpu-nic-4"},
                        {"interfaceName":"eth6","network":"demo-gpu-nic-5"},
                        {"interfaceName":"eth7","network":"demo-gpu-nic-6"},
                        {"interfaceName":"eth8","network":"demo-gpu-nic-7"}
                      ]
                spec:
                  containers:
                    - name: node
                      image: trainer
