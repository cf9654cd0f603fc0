# A three-member etcd and 5 ranks with Muster's default settings, on two networks.
#
#   deploy/build.sh      compiles the programs, which the next command needs
#   docker compose up
#
# docs/chaos.md has more. Docker chooses the subnets, so copies can run side by side.
# `go test ./internal/tool/campaign/cluster -update` writes this file from compose.yml.tmpl, which `muster chaos` uses too.

x-container: &container
  image: ${MUSTER_IMAGE:-muster}
  pull_policy: never
  cap_drop: [ALL]
  read_only: true
  cgroup_parent: ${MUSTER_CGROUP_PARENT:-}
  # The name of a stopped container must fail at once, and never be asked of the host's resolver.
  dns: 127.0.0.1
  dns_search: .

x-etcd: &etcd
  <<: *container
  entrypoint: [/muster, chaos, __etcd]
  volumes: [/data]
  networks: [data0]

x-rank: &rank
  <<: *container
  command: ["/rank", "${MUSTER_RANK_MODE:-demo}"]
  tmpfs: [/tmp]
  networks: [data0, data1]
  depends_on: [etcd0, etcd1, etcd2]

x-job: &job
  MUSTER_JOB: demo
  MUSTER_SIZE: "5"
  MUSTER_ETCD: etcd0:2379,etcd1:2379,etcd2:2379
  MUSTER_LOG: ${MUSTER_LOG:-info}

services:
  etcd0:
    <<: *etcd
    command: [etcd0, etcd0, etcd1, etcd2]
    # This service builds the image of all, so the others come after it.
    build: ./deploy
    pull_policy: build
  etcd1:
    <<: *etcd
    command: [etcd1, etcd0, etcd1, etcd2]
    depends_on: [etcd0]
  etcd2:
    <<: *etcd
    command: [etcd2, etcd0, etcd1, etcd2]
    depends_on: [etcd0]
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
  data0: {internal: true}
  data1: {internal: true}
