# A three-member etcd and five ranks, on one control network and two data networks.
#
#   go run ./cmd/muster chaos      builds it, runs faults against it and removes it
#
# docs/chaos.md shows how to run it by hand. Docker chooses the subnets, so copies can run side by side.

x-container: &container
  pull_policy: never
  cap_drop: [ALL]
  read_only: true
  cgroup_parent: ${MUSTER_CGROUP_PARENT:-}
  # The name of a stopped container must fail at once, and never be asked of the host's resolver.
  dns: 127.0.0.1
  dns_search: .

x-etcd: &etcd
  <<: *container
  image: ${MUSTER_IMAGE:-muster}-etcd
  build:
    context: ${MUSTER_BUILD_DIR:-./deploy/bin}
    args: {PROGRAM: etcd}
  entrypoint:
    - /etcd
    - --data-dir=/data
    - --listen-client-urls=http://0.0.0.0:2379
    - --listen-peer-urls=http://0.0.0.0:2380
    - --initial-cluster=etcd0=http://etcd0:2380,etcd1=http://etcd1:2380,etcd2=http://etcd2:2380
    - --log-level=warn
  volumes: [/data]
  networks: [control]

x-rank: &rank
  <<: *container
  image: ${MUSTER_IMAGE:-muster}-rank
  build:
    context: ${MUSTER_BUILD_DIR:-./deploy/bin}
    args: {PROGRAM: rank}
  entrypoint: [/rank]
  command: ["${MUSTER_RANK_MODE:-demo}"]
  networks: [control, data0, data1]
  depends_on: [etcd0, etcd1, etcd2]

x-job: &job
  MUSTER_JOB: demo
  MUSTER_SIZE: "5"
  MUSTER_ETCD: etcd0:2379,etcd1:2379,etcd2:2379
  MUSTER_LOG: ${MUSTER_LOG:-info}

services:
  etcd0:
    <<: *etcd
    command: --name=etcd0 --advertise-client-urls=http://etcd0:2379 --initial-advertise-peer-urls=http://etcd0:2380
  etcd1:
    <<: *etcd
    command: --name=etcd1 --advertise-client-urls=http://etcd1:2379 --initial-advertise-peer-urls=http://etcd1:2380
  etcd2:
    <<: *etcd
    command: --name=etcd2 --advertise-client-urls=http://etcd2:2379 --initial-advertise-peer-urls=http://etcd2:2380
  rank0:
    <<: *rank
    environment: {<<: *job, MUSTER_RANK: "0"}
  rank1:
    <<: *rank
    environment: {<<: *job, MUSTER_RANK: "1"}
  rank2:
    <<: *rank
    environment: {<<: *job, MUSTER_RANK: "2"}
  rank3:
    <<: *rank
    environment: {<<: *job, MUSTER_RANK: "3"}
  rank4:
    <<: *rank
    environment: {<<: *job, MUSTER_RANK: "4"}

networks:
  control: {internal: true}
  data0: {internal: true}
  data1: {internal: true}
