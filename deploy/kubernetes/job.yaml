# Heat as an Indexed Job: a pod's completion index is its rank. A pod that fails is started again,
# and comes back as a spare. docs/clusters.md says how to make the two secrets.
apiVersion: batch/v1
kind: Job
metadata:
  name: heat
spec:
  completionMode: Indexed
  completions: 4 # these two and MUSTER_SIZE are equal
  parallelism: 4
  backoffLimitPerIndex: 3
  # Job.Close is collective, so one rank that succeeds speaks for all, the lost ones too.
  successPolicy:
    rules:
      - succeededCount: 1
  template:
    metadata:
      labels: {app: heat-job}
    spec:
      restartPolicy: Never
      topologySpreadConstraints: # so that the loss of a node costs few ranks
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app: heat-job}}
      containers:
        - name: rank
          image: registry.example/heat:1 # a static binary at /heat
          command: [/heat]
          # A pod that retires must not exit 0, or it would speak for all.
          args: [-width=61, -height=47, -steps=300, -checkpoint=100, -out=/out/heat.png, -retired-status=143]
          env:
            - name: NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - {name: MUSTER_JOB, value: $(NAMESPACE).job.heat}
            - {name: MUSTER_SIZE, value: "4"}
            # Copies of a checkpoint go to other nodes. docs/clusters.md says how to name zones.
            - name: MUSTER_FAILURE_DOMAIN
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: MUSTER_ETCD
              valueFrom: {secretKeyRef: {name: muster-etcd, key: endpoints}}
            - name: ETCDCTL_USER
              valueFrom: {secretKeyRef: {name: muster-etcd, key: user}}
            - name: ETCDCTL_PASSWORD
              valueFrom: {secretKeyRef: {name: muster-etcd, key: password}}
            - {name: ETCDCTL_CACERT, value: /etc/muster/ca.crt}
            - {name: ETCDCTL_CERT, value: /etc/muster/tls.crt}
            - {name: ETCDCTL_KEY, value: /etc/muster/tls.key}
            - {name: MUSTER_TLS_CACERT, value: /etc/muster/ca.crt}
            - {name: MUSTER_TLS_CERT, value: /etc/muster/tls.crt}
            - {name: MUSTER_TLS_KEY, value: /etc/muster/tls.key}
            - {name: MUSTER_TRANSPORTS, value: tcp} # pods share no memory
          resources:
            requests: {cpu: "1", memory: 128Mi}
          volumeMounts:
            - {name: tls, mountPath: /etc/muster, readOnly: true}
            - {name: out, mountPath: /out}
      volumes:
        - {name: tls, secret: {secretName: muster-tls}}
        - {name: out, emptyDir: {}}
