# Fields that an entry leaves out keep their built-in values.
- name: a3-highgpu-8g
  slots: []                # check the number and mode of the NICs only
- name: my-gpu-4g
  accelerator: my-gpu
  transport: RoCE
  deviceMode: RDMA
  nics: 4
  firstInterface: 2        # a pod's GPU interfaces start at eth2
