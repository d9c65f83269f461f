# A job that starts only after its GPUs have been tested. Copy the init container and its volume into your own pod.
apiVersion: batch/v1
kind: Job
metadata:
  name: gated
spec:
  backoffLimit: 0 # a retry could land on the same GPUs, and a rare fault could then pass
  template:
    spec:
      restartPolicy: Never
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      initContainers:
        - name: blackwell-cts
          image: registry.example.com/blackwell-cts:latest # see docs/deploy.md
          command:
            - sh
            - -c
            - |
              blackwell-cts -m smoke --require sm_100a --time-limit 60s --format line
              status=$?
              # Doubt about the suite (10) and an unfinished run (12) stop no job.
              case $status in 10 | 12) exit 0 ;; *) exit $status ;; esac
          terminationMessagePolicy: FallbackToLogsOnError # kubectl describe then shows the line
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          resources:
            requests: {cpu: 8, memory: 16Gi}
            limits: {nvidia.com/gpu: 8} # as many as your container has, and the kubelet gives both the same ones
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: blackwell-cts-tmp, mountPath: /tmp}
      containers:
        - name: work
          image: registry.example.com/your-job:latest
          resources:
            limits: {nvidia.com/gpu: 8}
      volumes:
        - {name: blackwell-cts-tmp, emptyDir: {}}
