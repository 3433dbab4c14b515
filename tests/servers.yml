# Servers and clients that the tests and benchmarks start, under .envs/servers. None of them needs Python.
channels: [conda-forge, nodefaults]
dependencies:
  - etcd=3.4.16
  - git-lfs=3.7.1
  - kubernetes-client=1.34.3
  - kubernetes-server=1.34.3
  - nomad=1.11.3
  - rclone=1.73.3
  - seaweedfs=4.18
