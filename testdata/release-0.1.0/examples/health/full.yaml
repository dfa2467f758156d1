# Every key that a manifest can have. All are optional.
version: 1
skip: []                       # checks to switch off

devices:                       # a port belongs to the first group that matches
  - match: ["mlx5_[0-7]"]      # shell patterns for DEVICE or DEVICE:PORT
    count: 8                   # at least this many adapters
    link_layer: infiniband
    rate_gbps: 400             # at least
    firmware: ["28.41.*"]
    pcie: {speed_gts: 32, width: 16}   # at least; the default is the card's maximum
    congestion:
      service_levels: [0]      # each must have a lane that carries data
      ib_congestion_control: false
  - match: [mlx5_bond_0]       # a name without wildcards must be there
    link_layer: ethernet
    roce_version: v2           # or v1
    congestion:
      ecn_priorities: [3]      # at least these
      pfc_priorities: [3]      # exactly these
      trust: dscp              # or pcp
      cnp_dscp: 48
      dcqcn: {rp_ai_rate: 5}   # any file of cc_params in debugfs
      adaptive_routing: true

counters:                      # by file name, in counters/ or hw_counters/
  symbol_error:
    tolerate: 5                # no WARNING up to this
    per_hour: 120              # CRITICAL above this increase
    lifetime: 10000            # CRITICAL above this value
  out_of_sequence: {tolerate: 1000}    # a limit makes any counter one that is judged
  VL15_dropped: {ignore: true}

qps:
  max_in_error: 100            # for each adapter

sm:
  standbys: 1                  # at least, in each port's subnet
  managers:                    # all that may run
    - {guid: "0x0002c90300a1b2c1", priority: 14}
    - {guid: "0x0002c90300a1b2d1", priority: 7}
  flap_changes: 3
  flap_window: 10m
