{{- $gateway := include "provingfleet.gateway" . | fromYaml }}
{{- if $gateway.enabled }}
{{- $seen := dict }}
{{- range $gateway.backends }}
{{- range $field, $value := pick . "name" "address" }}
{{- if hasKey $seen $value }}
{{- fail (printf "gateway.backends has the %s %s twice: list each daemon once, under a name of its own" $field $value) }}
{{- end }}
{{- $_ := set $seen $value true }}
{{- end }}
{{- end }}
{{- /* The kubelet evicts a pod whose volume overflows, so the volume is a tenth above the spool. */}}
{{- $spool := regexFind "^[0-9]+" $gateway.spool.size }}
{{- $volume := print (add $spool (div $spool 10) 1) (trimPrefix $spool $gateway.spool.size) -}}
apiVersion: apps/v1
kind: Deployment
{{ include "provingfleet.metadata" (list . "provingfleet-gateway" .Release.Namespace) }}
spec:
  # One process owns the queue. A second runs only while the first finishes its calls.
  replicas: 1
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  minReadySeconds: 10
  selector:
    matchLabels:
      {{- include "provingfleet.selector" "gateway" | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "provingfleet.selector" "gateway" | nindent 8 }}
      {{- with $gateway.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: provingfleet-gateway
      terminationGracePeriodSeconds: {{ add (include "provingfleet.seconds" $gateway.drainTimeout) 120 }}
      {{- include "provingfleet.pod" (list . $gateway) | nindent 6 }}
      containers:
        - name: gateway
          args: [gateway]
          {{- include "provingfleet.container" (list . $gateway) | nindent 10 }}
          # It takes calls until every node has heard that the Service leads elsewhere.
          lifecycle:
            preStop:
              sleep: {seconds: 15}
          ports:
            - {name: grpc, containerPort: 9820}
            - {name: http, containerPort: 9821}
          env:
            {{- include "provingfleet.env" (dict
              "PROVINGFLEET_NAMESPACE" .Values.watchNamespace
              "PROVINGFLEET_OPERATOR_NAMESPACE" .Release.Namespace
              "PROVINGFLEET_LOG_FORMAT" .Values.logFormat
              "PROVINGFLEET_BIND_ADDRESS" .Values.bindAddress
              "PROVINGFLEET_GATEWAY_SPOOL_DIR" "/var/spool/provingfleet"
              "PROVINGFLEET_GATEWAY_SPOOL_SIZE" $gateway.spool.size
              "PROVINGFLEET_GATEWAY_MAX_CALLS" (int64 $gateway.maxCalls)
              "PROVINGFLEET_GATEWAY_DRAIN_TIMEOUT" $gateway.drainTimeout
              "PROVINGFLEET_GATEWAY_BACKENDS" (and $gateway.backends (toJson $gateway.backends))
            ) | trim | nindent 12 }}
            {{- with $gateway.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          volumeMounts:
            - {name: spool, mountPath: /var/spool/provingfleet}
            - {name: tmp, mountPath: /tmp}
      volumes:
        # Each pod has its own, and it goes with the pod: a call does not outlive its process.
        - name: spool
          {{- with $gateway.spool.storageClassName }}
          ephemeral:
            volumeClaimTemplate:
              spec:
                accessModes: [ReadWriteOnce]
                storageClassName: {{ quote . }}
                resources:
                  requests: {storage: {{ $volume }}}
          {{- else }}
          emptyDir: {sizeLimit: {{ $volume }}}
          {{- end }}
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 16Mi}
{{- end }}
