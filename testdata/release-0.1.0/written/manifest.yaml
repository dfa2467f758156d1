# What gpu01 has. Use it with: reachwire health --manifest FILE
version: 1
devices:
  - match: [mlx5_0, mlx5_1]
    count: 2
    link_layer: infiniband
    rate_gbps: 400
    firmware: [28.41.1000]
    pcie: {speed_gts: 32, width: 16}
