# Soaks one node for ten minutes, as soon as all its GPUs are free. The Job succeeds only on PASS. For every node:
#
#   for node in $(kubectl get nodes -l nvidia.com/gpu.present=true -o jsonpath='{.items[*].metadata.name}'); do
#     sed "s/my-node/$node/" soak.yaml | kubectl create -f -
#   done
#
# One Job with many completions could soak one node twice, and miss another.
apiVersion: batch/v1
kind: Job
metadata:
  name: soak-my-node
  labels: {app.kubernetes.io/name: blackwell-cts}
spec:
  backoffLimit: 0 # a later pass must not hide a failure
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchFields: [{key: metadata.name, operator: In, values: [my-node]}]
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
        - {key: node.kubernetes.io/unschedulable, operator: Exists, effect: NoSchedule} # a suspect is cordoned
      containers:
        - name: blackwell-cts
          image: registry.example.com/blackwell-cts:latest # see docs/deploy.md
          args:
            - --soak=10m
            - --time-limit=20m
            - --require=sm_100a
            - --expect-gpus=8 # a GB200 tray has 4: change the limit below too
            - --report=/reports/$(POD_NAME)
            - --metrics=/metrics/blackwell-cts.prom
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          resources:
            requests: {cpu: 32, memory: 48Gi}
            limits: {nvidia.com/gpu: 8}
          securityContext:
            runAsUser: 0 # only to write the node's two folders. Remove it if you give them to user 10001
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: reports, mountPath: /reports}
            - {name: metrics, mountPath: /metrics}
      volumes:
        - {name: tmp, emptyDir: {}}
        - name: reports
          hostPath: {path: /var/lib/blackwell-cts, type: DirectoryOrCreate}
        - name: metrics # node_exporter's --collector.textfile.directory
          hostPath: {path: /var/lib/node_exporter, type: DirectoryOrCreate}
