# Where the hosts of scan.txt should be. One leaf stands for all the rails of a rack.
groups:
  - hosts: gpu[01-04]
    fabric: [leaf1-0, spine1]
  - hosts: gpu[05-08]
    fabric: [leaf2-0, spine1]
  - hosts: gpu[09-13]
    fabric: [leaf3-0, spine1]
